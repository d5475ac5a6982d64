"""A caller's place in the queue, through which whoever is landing a batch can land its branches too.

A waiting caller has `ID.json` in the queue's folder, and holds `ID.lock` for as long as it lives.
Its results come back in `ID.done`. None of these outlives the caller's command.
"""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from wtsafe import parsing
from wtsafe.errors import WtsafeError
from wtsafe.landing.options import Landing, LandOptions
from wtsafe.layout import State
from wtsafe.progress import Reporter
from wtsafe.state import formats
from wtsafe.system import files, locks

VERSION = 1
T = TypeVar("T")


class LandRequest(msgspec.Struct):
    version: int
    branches: list[str]  # in the order in which to land them
    options: LandOptions


class Answers(msgspec.Struct):
    version: int = VERSION
    results: dict[str, Landing] = {}
    warnings: list[str] = []


class Caller:
    """One `land` command: this process's own, or one that waits in the queue."""

    def __init__(self, request: LandRequest, report: Reporter, place: Path | None = None) -> None:
        self.branches = request.branches
        self.options = request.options
        self.report = report
        self.place = place  # its files, less their endings
        self.results: dict[str, Landing] = {}

    @property
    def unanswered(self) -> list[str]:
        return [name for name in self.branches if name not in self.results]

    def is_waiting(self) -> bool:
        """False once it has been interrupted: its branches must then not land."""
        return self.place is None or locks.is_held(self.place.with_suffix(".lock"))

    def answer(self, result: Landing) -> None:
        self.results[result.branch] = result
        if self.place:
            # If this can't be written, the caller finds out by landing the branch again.
            with contextlib.suppress(OSError):
                _write(self.place.with_suffix(".done"), Answers(VERSION, self.results, self.report.warnings))

    def is_answered(self) -> bool:
        """Take in what another process has answered, and say whether that is everything."""
        answers = _read(self.place.with_suffix(".done"), Answers) if self.place else None
        if answers:
            self.results.update(answers.results)
            for warning in answers.warnings:
                self.report.warn(warning)
        return not self.unanswered


@contextlib.contextmanager
def enqueue(state: State, request: LandRequest, report: Reporter) -> Iterator[Caller]:
    place = _folder(state) / f"{time.time_ns():020}-{files.new_token()}"
    try:
        with locks.mark_alive(place.with_suffix(".lock")):
            _write(place.with_suffix(".json"), request)
            yield Caller(request, report, place)
    finally:
        _delete(place)


def waiting(state: State, options: LandOptions, known: list[Caller]) -> list[Caller]:
    """The further callers that can share a check with these options, first come first. Hold the land lock."""
    found = []
    for file in files.children(_folder(state)):
        place = file.with_suffix("")
        if file.suffix not in (".json", ".done") or any(caller.place == place for caller in known):
            continue
        if not locks.is_held(place.with_suffix(".lock")):
            _delete(place)
            continue
        request = _read(file, LandRequest) if file.suffix == ".json" else None
        if request and request.options.can_share_a_check_with(options):
            caller = Caller(request, Reporter(), place)
            if not caller.is_answered():
                found.append(caller)
    return found


def _folder(state: State) -> Path:
    return state.dir / "queue"


def _write(path: Path, record: LandRequest | Answers) -> None:
    # The standard encoder, because a file's name need not be UTF-8.
    files.write_atomic(path, json.dumps(msgspec.to_builtins(record)))


def _read(path: Path, record_type: type[T]) -> T | None:
    """None for another release's file, too: that caller lands its branches itself."""
    try:
        return formats.convert(parsing.json(path.read_bytes()), record_type, known=VERSION, source=path)
    except (OSError, ValueError, WtsafeError):
        return None


def _delete(place: Path) -> None:
    # Nobody ever waits for this lock, and its name is never used again, so its file may go.
    for ending in (".json", ".done", ".lock"):
        with contextlib.suppress(OSError):
            place.with_suffix(ending).unlink()
