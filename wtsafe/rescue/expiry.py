"""Whether a rescue has expired, when the clock may be wrong now, or may have been when the rescue was taken.

The stated time must have passed, and the rescue must also be known to be that old. Uptime proves an age
within one boot. Across a restart only the clock can tell, so it is believed for a part of the lifetime at
most. Each `gc` adds to the known ages in `rescue-ages.json`; losing that file only keeps rescues longer.
"""

import contextlib
import json
import time
from datetime import datetime
from pathlib import Path

import msgspec

from wtsafe import parsing
from wtsafe.project import Project
from wtsafe.rescue import records
from wtsafe.rescue.records import Rescue
from wtsafe.state import formats
from wtsafe.system import files, uptime
from wtsafe.system.uptime import Uptime
from wtsafe.text import span

VERSION = 1
_SHARE_PER_RESTART = 0.25
# Stated times are whole seconds, and the two clocks drift apart a little.
_SLACK_SECONDS = 60


class KnownAge(msgspec.Struct, frozen=True):
    """A rescue was at least `seconds` old when the clock and the uptime read so."""

    seconds: float
    clock: float
    uptime: Uptime


class _Stored(msgspec.Struct):
    version: int
    ages: dict[str, KnownAge]


def measure(project: Project, rescues: list[Rescue], *, remember: bool) -> dict[str, float]:
    """How old each of the rescues that can expire is known to be, by ID. Pass all the project's rescues."""
    before = _read(project)
    taken = records.uptimes(project)
    clock, now = time.time(), uptime.now()
    ages = {}
    for record in rescues:
        if record.expires_at is None:
            continue
        last = before.get(record.id)
        if last is None and record.id in taken:
            last = KnownAge(0, _seconds(record.created_at), taken[record.id])
        ages[record.id] = advance(last, clock, now, _lifetime(record))
    if remember and ages != before:
        # A full disk must not stop `gc`.
        with contextlib.suppress(OSError):
            stored = json.dumps(msgspec.to_builtins(_Stored(VERSION, ages)))
            files.write_atomic(_file(project), stored, durable=True)
    return {rescue_id: age.seconds for rescue_id, age in ages.items()}


def advance(last: KnownAge | None, clock: float, now: Uptime, lifetime: float) -> KnownAge:
    """The known age at these readings. A rescue of 0.1 has no earlier reading, so its age starts here."""
    if last is None:
        return KnownAge(0, clock, now)
    passed = now.since(last.uptime)
    if passed is None:
        passed = min(max(0, clock - last.clock), lifetime * _SHARE_PER_RESTART)
    return KnownAge(last.seconds + passed, clock, now)


def reason_to_keep(record: Rescue, ages: dict[str, float]) -> str:
    """Empty if the rescue has expired."""
    if record.expires_at is None or _seconds(record.expires_at) > time.time():
        return f"it is {record.kept}"
    unproven = _lifetime(record) - ages[record.id]
    if unproven > _SLACK_SECONDS:
        return (
            f"the clock says that it expired at {record.expires_at}, but its age can't be confirmed, "
            f"so it stays for another {span(unproven)}"
        )
    return ""


def _lifetime(record: Rescue) -> float:
    return _seconds(record.expires_at or record.created_at) - _seconds(record.created_at)


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _read(project: Project) -> dict[str, KnownAge]:
    path = _file(project)
    try:
        return formats.convert(parsing.json(path.read_bytes()), _Stored, known=VERSION, source=path).ages
    except (FileNotFoundError, ValueError):
        return {}


def _file(project: Project) -> Path:
    return project.state.dir / "rescue-ages.json"
