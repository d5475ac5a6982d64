"""Progress: what a command tells its caller while it works."""

from collections.abc import Callable
from typing import Literal

from wtsafe.model import Record


class Note(Record, frozen=True):
    """One piece of progress: a step begun, a fact worth knowing, a warning, or a child's line of output."""

    kind: Literal["step", "info", "warning", "output"]
    text: str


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

    def output(self, line: str) -> None:
        self._send(Note("output", line))

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self._send(Note("warning", text))

    def _send(self, note: Note) -> None:
        if self.progress:
            self.progress(note)
