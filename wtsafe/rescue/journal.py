"""The record of a carry or repair under way, from which the next caller undoes or finishes it."""

import json
from pathlib import Path
from typing import Literal

import msgspec

from wtsafe import parsing
from wtsafe.errors import WtsafeError
from wtsafe.git.plumbing import Entries
from wtsafe.project import Project
from wtsafe.state import formats
from wtsafe.system import disk, files

VERSION = 1


class Journal(msgspec.Struct, kw_only=True):
    version: int = VERSION
    stage: Literal["out", "in"] = "out"  # see `move_steps`
    reason: Literal["carry", "watchdog"]
    branch: str  # the rescue's
    rescue: str = ""  # its ID; empty if nothing needs saving
    paths: list[str] = []  # the uncommitted ones
    head: str  # the commit that was checked out...
    on: str  # ...and the branch that HEAD named, if any
    target: str  # the commit to end on...
    target_branch: str  # ...and its branch; empty to detach
    outgoing: dict[str, str] = {}  # each file to take out, with the ID of its bytes
    incoming: list[str] = []  # the target's files to put in
    before: Entries = {}  # the index entries that change
    after: Entries = {}
    ignored: list[str] = []  # what git ignored before the move


def exists(project: Project) -> bool:
    """Like `pending`, but it reads nothing, and so can't fail."""
    return _file(project).exists()


def pending(project: Project) -> Journal | None:
    """The journal of a move that is under way, or was killed."""
    path = _file(project)
    try:
        return formats.convert(parsing.json(path.read_text()), Journal, known=VERSION, source=path)
    except FileNotFoundError:
        return None
    except ValueError:
        raise WtsafeError(
            "bad_journal",
            f"{path} is damaged, so an interrupted carry or repair can't be finished.",
            f"Delete it. The work is in the latest rescue:  {project.command('restore')}",
        ) from None


def write(project: Project, journal: Journal) -> None:
    files.write_atomic(_file(project), json.dumps(msgspec.to_builtins(journal)), durable=True)


def close(project: Project) -> None:
    _file(project).unlink()
    # If it came back after a power cut, the move would be finished again over later work.
    disk.sync_entries(project.state.dir)


def _file(project: Project) -> Path:
    return project.state.dir / "evacuation.json"
