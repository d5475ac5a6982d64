"""Progress: what a command tells its caller while it works."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Literal, NamedTuple

from wtsafe.model import Record


class Note(Record, frozen=True):
    """One piece of progress: a step begun, a fact worth knowing, a warning, or a child's line of output."""

    kind: Literal["step", "info", "warning", "output"]
    text: str
    waiting: bool = False  # it says what the command is held up by, so it is worth showing at once


Progress = Callable[[Note], None]


class Reporter:
    """Passes notes to the caller's callback, and keeps the warnings for the result."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress
        self.warnings: list[str] = []

    def step(self, text: str) -> None:
        self._send(Note("step", text))

    def info(self, text: str) -> None:
        self._send(Note("info", text))

    def waiting(self, text: str) -> None:
        self._send(Note("info", text, waiting=True))

    def output(self, line: str) -> None:
        self._send(Note("output", line))

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self._send(Note("warning", text))

    def _send(self, note: Note) -> None:
        if self.progress:
            self.progress(note)


class Activity(NamedTuple):
    """The public operation that this thread is running."""

    doing: str  # for others to read, such as "land feat/login"
    progress: Progress | None

    @property
    def report(self) -> Reporter:
        return Reporter(self.progress)


_UNNAMED = Activity("wtsafe", None)
_activity: ContextVar[Activity] = ContextVar("activity", default=_UNNAMED)


def current() -> Activity:
    """For the locks, which any layer takes, and which must say who is waiting for whom."""
    return _activity.get()


@contextlib.contextmanager
def activity(doing: str, progress: Progress | None = None) -> Iterator[None]:
    """Name what this thread is doing. Without `progress`, notes go where they went before."""
    before = _activity.set(Activity(doing[:200], progress or current().progress))
    try:
        yield
    finally:
        _activity.reset(before)
