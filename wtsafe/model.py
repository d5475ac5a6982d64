"""The frozen records that several layers share."""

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
    fingerprint: str = ""  # digest of the installed packages' names and the manager's own record
    conditions: str = ""  # digests of the settings, patches and interpreter that it was installed with
    problem: str = ""  # why it was not up to date even then


class Entry(Record, frozen=True, kw_only=True):
    """What the registry knows about one tree, and git doesn't. Times are seconds since the epoch."""

    token: str
    branch: str  # empty for an adopted tree on a detached HEAD
    path: str
    admin: str = ""  # the name of the worktree's git folder, under <common dir>/worktrees
    owner: str = ""
    base: str = ""
    phase: Phase = "adding"
    created_at: float = 0.0
    adopted: bool = False
    scratch: bool = False  # it was made as a scratch tree
    deps_mode: DepsMode = "auto"
    deps: tuple[Deps, ...] = ()
    index_mark: str = ""  # stands for git's index when the projects in `deps` were found
    provisioned: bool = False
    setup_done: tuple[str, ...] = ()  # digests of the set-up commands that have succeeded
    scripts_off: bool = False  # it was prepared with --no-scripts, and nobody has asked for them since
    attached: bool = False  # the branch was there before the tree
    track: bool = False  # the branch came from the remote, and gets it as upstream
    came_with: str = ""  # `A..B`: the unlanded commits that the branch had before it got this tree
    pull_request: int = 0  # the number of the request that the branch was made from
    rescue: str = ""  # the rescue still to be unpacked here, or, while removing, being written
    idle: bool = False  # its agent has finished
    landed: str = ""  # the tip that `land` took...
    landed_as: str = ""  # ...and the commit that it became
    copies: str = (
        ""  # the commits, with spaces between, that a sync took in place of the branch's landed ones
    )
    parent: str = ""  # the branch that it was created from, if that had a tree


class Worktree(Record, frozen=True):
    """A worktree as git knows it."""

    path: Path
    git_dir: Path
    branch: str | None  # during a rebase or bisect, the branch that it will return to
    operation: str | None  # "rebase", "merge", "bisect"…
    locked: str | None  # the reason, possibly empty, of `git worktree lock`
    missing: bool  # the folder is gone, or no longer points at this repository
