"""The record of when wtsafe's installs and set-up commands ran in a tree.

Every write, chmod, link or rename gives a file a new change time, and no program can set one. So a file
whose change time lies in a recorded span is still as that install left it. A span has two ends, so that
an edit under a clock that was set back lies outside it too.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from wtsafe.errors import WtsafeError
from wtsafe.state import formats
from wtsafe.system import files

VERSION = 1
# In a worktree's git folder, and beside a spare's dependencies.
FILE = "wtsafe-installs.json"
_TICK_SECONDS = 0.02
_CLOCK_JUMP_SECONDS = 2


class Span(msgspec.Struct, frozen=True):
    """Nanoseconds by the filesystem's clock. Both ends are left out."""

    after: int
    before: int
    folders: tuple[str, ...] = ()  # where it counts, relative to the tree; anywhere if empty


class _StoredSpans(msgspec.Struct):
    version: int
    spans: list[Span]


def read(home: Path) -> list[Span]:
    """The spans recorded in the folder `home`. A record that can't be read vouches for nothing."""
    try:
        data = msgspec.json.decode((home / FILE).read_bytes())
        return formats.convert(data, _StoredSpans, known=VERSION, source=home / FILE).spans
    except (OSError, msgspec.MsgspecError, formats.DamagedData, WtsafeError):
        return []


def covering(spans: Sequence[Span], name: str) -> list[Span]:
    """The spans that count in this folder of the tree."""
    found = []
    for span in spans:
        if not span.folders or any(f"{name}/".startswith(f"{folder}/") for folder in span.folders):
            found.append(span)
    return found


def includes(spans: Sequence[Span], changed_at: int) -> bool:
    for span in spans:  # noqa: SIM110 (it runs for every file, and `any` takes three times as long)
        if span.after < changed_at < span.before:
            return True
    return False


@contextlib.contextmanager
def recording(
    home: Path, place: Path, folders: tuple[str, ...] = (), spare: Path | None = None
) -> Iterator[None]:
    """Record in `home` that what is written meanwhile in `place` is a tool's, unless that fails.

    The span replaces earlier ones for the same `folders`. `spare` holds copies that will be renamed there.
    """
    started = time.monotonic()
    after = _end_of_tick(place)[0]
    yield
    before = _end_of_tick(place)[1]
    if (before - after) / 1e9 > time.monotonic() - started + _CLOCK_JUMP_SECONDS:
        return
    spans = [span for span in read(home) if not folders or span.folders != folders]
    spans.append(Span(after, before, folders))
    if spare:
        spans += [Span(span.after, span.before, folders) for span in read(spare)]
    # It is synced with the tree or the spare that it describes.
    files.write_atomic(home / FILE, msgspec.json.encode(_StoredSpans(VERSION, spans)), durable=False)


def _end_of_tick(place: Path) -> tuple[int, int]:
    """The filesystem's time now, and once its clock has ticked, if that is soon."""
    with tempfile.TemporaryFile(dir=place) as probe:
        now = later = os.fstat(probe.fileno()).st_ctime_ns
        give_up = time.monotonic() + _TICK_SECONDS
        while later == now and time.monotonic() < give_up:
            time.sleep(0.0005)
            os.utime(probe.fileno())
            later = os.fstat(probe.fileno()).st_ctime_ns
    return now, later
