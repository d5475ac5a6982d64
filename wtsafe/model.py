"""The frozen records that several layers share, progress reporting, and amounts in words."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import msgspec

DepsMode = Literal["auto", "install", "copy", "none"]
DepsMethod = Literal["install", "store", "spare", "copy", "kept"]
Phase = Literal["adding", "provisioning", "ready", "removing"]


class Record(msgspec.Struct, frozen=True):
    """Base of every result. `--json` prints its fields."""


class Deps(Record, frozen=True):
    """How one project in a tree got its dependencies."""

    dir: str  # relative to the tree; "." for its top
    manager: str
    method: DepsMethod
    stamp: str = ""  # digest of the manifests and lockfile at that time
    key: str = ""  # the store entry that it came from


class Entry(Record, frozen=True, kw_only=True):
    """What the registry knows about one tree, and git doesn't. Times are seconds since the epoch."""

    token: str
    branch: str  # empty for an adopted tree on a detached HEAD
    path: str
    admin: str = ""  # the folder's name under <common dir>/worktrees
    owner: str = ""
    base: str = ""
    phase: Phase = "adding"
    created_at: float = 0.0
    adopted: bool = False
    deps_mode: DepsMode = "auto"
    deps: tuple[Deps, ...] = ()
    provisioned: bool = False
    setup_done: tuple[str, ...] = ()  # digests of the set-up commands that have succeeded
    attached: bool = False  # the branch was there before the tree
    track: bool = False  # the branch came from the remote, and gets it as upstream
    rescue: str = ""  # the rescue still to be unpacked here, or, while removing, being written
    idle: bool = False  # its agent has finished
    landed: str = ""  # the tip that `land` took...
    landed_as: str = ""  # ...and the commit that it became


class Worktree(Record, frozen=True):
    """A worktree as git knows it."""

    path: Path
    git_dir: Path
    branch: str | None  # during a rebase or bisect, the branch that it will return to
    operation: str | None  # "rebase", "merge", "bisect"…
    locked: str | None  # the reason, possibly empty, of `git worktree lock`
    missing: bool  # the folder is gone, or no longer points at this repository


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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def size(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if number < 999.5:
            return f"{number:.{int(number < 10 and unit != 'B')}f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"
