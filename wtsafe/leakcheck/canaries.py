"""Canaries: files that wtsafe itself changes during a run. If it misses one, it may miss the command's too."""

import contextlib
from collections.abc import Container, Iterable
from pathlib import Path

from wtsafe.system import files

FOLDER = ".wtsafe-canary"
EDITED, REPLACED, CREATED, ORIGIN = "edited", "replaced", "created", "origin"


class CanaryCounts:
    """How many canaries were planted, and which of them went unnoticed."""

    def __init__(self) -> None:
        self.planted = 0
        self.missed: list[str] = []

    def expect(self, what: str, *, found: bool) -> None:
        self.planted += 1
        if not found:
            self.missed.append(what)

    def expect_changes(self, folder: str, changed: Container[str], shown: str) -> None:
        for name in (EDITED, REPLACED, CREATED):
            self.expect(f"a file {name} in {shown}", found=f"{folder}/{name}" in changed)


def plant(folder: Path, token: str) -> None:
    """Put canaries in `folder` before a run. An `origin` file is kept: it names the first tree to have them."""
    folder.mkdir(exist_ok=True)
    for name in (EDITED, REPLACED, CREATED):
        files.delete(folder / name)
    for name in (EDITED, REPLACED):
        (folder / name).write_text("before")
    if not (folder / ORIGIN).exists():
        (folder / ORIGIN).write_text(token)


def change(folder: Path) -> None:
    """Edit, replace and create the canaries after a run. A folder that the command deleted stays deleted."""
    with contextlib.suppress(OSError):
        with open(folder / EDITED, "r+") as stream:
            stream.write("after!")
        files.write_atomic(folder / REPLACED, "after!", durable=False)
        (folder / CREATED).write_text("after!")


def origin(folder: Path) -> str:
    """The token of the tree where this canary folder was first planted; empty if it has none."""
    try:
        return (folder / ORIGIN).read_text()
    except (OSError, ValueError):
        return ""


def without(paths: Iterable[str]) -> list[str]:
    """These paths, less the canaries."""
    return [path for path in paths if f"/{FOLDER}/" not in f"/{path}"]
