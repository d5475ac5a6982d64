"""What a caller asks of a sync, and what it is told."""

from typing import Literal

from wtsafe.model import Deps, Record

SyncOutcome = Literal["synced", "up_to_date", "conflict", "skipped"]


class SyncOptions(Record, frozen=True, kw_only=True):
    resolve: bool = False  # leave a conflict in the tree
    scripts: bool = True  # False runs none of the branch's code
    owner: str = ""
    takeover: bool = False
    unattended: bool = False  # the caller didn't name the tree, so someone else may be at work in it


class TreeSync(Record, frozen=True, kw_only=True):
    """What became of one tree."""

    branch: str
    outcome: SyncOutcome
    files: tuple[str, ...] = ()  # those that conflict
    parent: str = ""  # empty if the tree was skipped
    detail: str = ""  # what was done, or why not
    hint: str = ""  # the next step, if there is one
    failed: bool = False  # an error skipped the tree, or left its dependencies out of date
    rescue: str | None = None  # the ID of the state before, if it changed other than by a clean fast-forward
    restore_command: str | None = None
    deps: tuple[Deps, ...] = ()  # the projects that were installed again
