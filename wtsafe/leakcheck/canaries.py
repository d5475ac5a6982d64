"""Changes of our own, made while the detector watches. If it misses one, it may have missed the command's."""

import contextlib
from collections.abc import Container, Iterable
from pathlib import Path

from wtsafe.system import files

FOLDER = ".wtsafe-canary"
EDITED, REPLACED, CREATED, ORIGIN = "edited", "replaced", "created", "origin"


class Tally:
    def __init__(self) -> None:
        self.planted = 0
        self.missed: list[str] = []

    def expect(self, found: bool, what: str) -> None:
        self.planted += 1
        if not found:
            self.missed.append(what)

    def expect_changes(self, nest: str, changed: Container[str], shown: str) -> None:
        for name in (EDITED, REPLACED, CREATED):
            self.expect(f"{nest}/{name}" in changed, f"a file {name} in {shown}")


def plant(nest: Path, token: str) -> None:
    """Before the run. Only a tree's own canaries are renewed: `origin` names the first tree that had them."""
    nest.mkdir(exist_ok=True)
    for name in (EDITED, REPLACED, CREATED):
        files.delete(nest / name)
    for name in (EDITED, REPLACED):
        (nest / name).write_text("before")
    if not (nest / ORIGIN).exists():
        (nest / ORIGIN).write_text(token)


def stir(nest: Path) -> None:
    """After the run, and before the detector looks. A nest that the command deleted is not made again."""
    with contextlib.suppress(OSError):
        with open(nest / EDITED, "r+") as stream:
            stream.write("after!")
        files.write_atomic(nest / REPLACED, "after!")
        (nest / CREATED).write_text("after!")


def origin(nest: Path) -> str:
    try:
        return (nest / ORIGIN).read_text()
    except (OSError, ValueError):
        return ""


def without(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if f"/{FOLDER}/" not in f"/{path}"]
