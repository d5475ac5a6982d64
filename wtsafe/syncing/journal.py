"""The record of a sync under way, from which the next one undoes or finishes it. It is in the tree's git folder."""

import json
from pathlib import Path
from typing import Literal

import msgspec

from wtsafe import parsing
from wtsafe.errors import WtsafeError
from wtsafe.git.plumbing import Entries
from wtsafe.layout import SYNC_JOURNAL
from wtsafe.project import Project
from wtsafe.state import formats
from wtsafe.system import disk, files

VERSION = 1


class SyncJournal(msgspec.Struct, kw_only=True):
    version: int = VERSION
    stage: Literal["out", "in", "submodules"] = "out"  # see `steps`
    rescue: str  # the ID of the state before
    on: str  # the branch that HEAD names, if any
    old: str  # HEAD's commit before...
    new: str  # ...and after
    reflog: str  # the words for that move
    merge_head: str = ""  # for a merge that is left to resolve: the parent's commit...
    merge_message: str = ""  # ...and the message to offer
    outgoing: dict[str, str] = {}  # each file to take out, with the ID of its bytes
    incoming: list[str] = []
    before: Entries = {}  # the index entries that change
    after: Entries = {}
    flags: dict[str, str] = {}  # of those that git was told to overlook: their letters in `ls-files -v`
    entry: dict[str, str] = {}  # the fields of the registry's entry that change


def pending(project: Project, git_dir: Path) -> SyncJournal | None:
    path = git_dir / SYNC_JOURNAL
    try:
        return formats.convert(parsing.json(path.read_bytes()), SyncJournal, known=VERSION, source=path)
    except FileNotFoundError:
        return None
    except ValueError:
        raise WtsafeError(
            "bad_journal",
            f"{path} is damaged, so an interrupted sync can't be finished.",
            f"Delete it. The tree's state before is in its latest rescue:  {project.command('restore')}",
        ) from None


def write(git_dir: Path, journal: SyncJournal) -> None:
    files.write_atomic(git_dir / SYNC_JOURNAL, json.dumps(msgspec.to_builtins(journal)), durable=True)


def close(git_dir: Path) -> None:
    (git_dir / SYNC_JOURNAL).unlink()
    # If it came back after a power cut, the sync would be finished again over later work.
    disk.sync_entries(git_dir)
