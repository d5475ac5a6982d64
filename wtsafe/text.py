"""Amounts and durations, as people read and write them."""

import re
from collections.abc import Sequence

from wtsafe.errors import UsageError


def count(number: int, noun: str) -> str:
    """Such as "1 file" or "1,200 files"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most} more"


def size(number: float) -> str:
    """A number of bytes, such as "1.5 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if number < 999.5:
            decimals = 1 if number < 10 and unit != "B" else 0
            return f"{number:.{decimals}f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"


_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST_TEXT = 100
_LONGEST_LIMIT = 7 * 86400


def parse_duration(duration: str, what: str = "The duration") -> float:
    """Read a duration such as `90s`, `5m` or `1h30m`."""
    part = r"(\d{1,9}(?:\.\d+)?) ?([smhdw]) ?"
    if len(duration) > _LONGEST_TEXT or not re.fullmatch(f"(?:{part})+", duration):
        raise UsageError(
            "bad_duration",
            f"{what} is {duration[:_LONGEST_TEXT]!r}, which is no duration.",
            "Write it like 90s, 5m, 12h or 30d.",
        )
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, duration))


def parse_time_limit(duration: str, what: str) -> float | None:
    """Read a duration that limits a wait. An empty one is no limit."""
    if not duration:
        return None
    seconds = parse_duration(duration, what)
    if not 0 < seconds <= _LONGEST_LIMIT:
        raise UsageError(
            "bad_duration", f"{what} is {duration}.", 'Give a time of up to 7d, or "" for no limit.'
        )
    return seconds


def span(elapsed: float) -> str:
    """A duration in its largest unit, for people."""
    unit = next((unit for unit in "dhm" if elapsed >= _UNITS[unit]), "s")
    return f"{max(0, int(elapsed // _UNITS[unit]))}{unit}"
