"""Which worktrees exist, read from git's admin folders.

`git worktree list` doesn't name those folders, and fails outright beside a half-made one.
"""

import os
from pathlib import Path

from wtsafe import layout
from wtsafe.git.gateway import Git
from wtsafe.model import Worktree
from wtsafe.system import files

_OPERATIONS = (
    ("rebase-apply/applying", "am"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_LOG", "bisect"),
)
_REFTABLE_HEAD = "ref: refs/heads/.invalid"


def linked(common_dir: Path) -> list[Worktree]:
    """Every linked worktree, whoever made it."""
    return [found for admin in files.children(common_dir / "worktrees") if (found := read_linked(admin))]


def read_linked(admin: Path) -> Worktree | None:
    dot_git = layout.read_pointer(admin / "gitdir")
    return describe(dot_git.parent, admin) if dot_git else None


def describe(path: Path, git_dir: Path) -> Worktree:
    checkout = layout.checkout_at(path)
    return Worktree(
        path=path,
        git_dir=git_dir,
        branch=head_branch(git_dir) or _branch_to_return_to(git_dir),
        operation=operation(git_dir),
        locked=lock_reason(git_dir),
        missing=checkout is None or checkout.git_dir != git_dir,
    )


def lock_reason(git_dir: Path) -> str | None:
    return _line(git_dir / "locked")


def head_branch(git_dir: Path) -> str | None:
    """The branch that HEAD names, or None if it is detached."""
    head = _line(git_dir / "HEAD") or ""
    if head == _REFTABLE_HEAD:
        head = f"ref: {_in(git_dir).maybe('symbolic-ref', '-q', 'HEAD')}"
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def head_commit(git_dir: Path) -> str | None:
    return _in(git_dir).maybe("rev-parse", "-q", "--verify", "HEAD")


def operation(git_dir: Path) -> str | None:
    """The merge, rebase or the like that is in progress."""
    for marker, name in _OPERATIONS:
        if os.path.lexists(f"{git_dir}/{marker}"):
            return name
    # With reftable, these two are refs rather than files. Both leave a MERGE_MSG.
    if os.path.exists(f"{git_dir}/MERGE_MSG") and _line(git_dir / "HEAD") == _REFTABLE_HEAD:
        for ref, name in (("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")):
            if _in(git_dir).maybe("rev-parse", "-q", "--verify", ref):
                return name
    return None


def _branch_to_return_to(git_dir: Path) -> str | None:
    for marker in ("rebase-merge/head-name", "rebase-apply/head-name"):
        if (name := _line(git_dir / marker)) and name.startswith("refs/heads/"):
            return name.removeprefix("refs/heads/")
    start = _line(git_dir / "BISECT_START")
    detached = start and len(start) in (40, 64) and not start.strip("0123456789abcdef")
    return None if detached else start


def _in(git_dir: Path) -> Git:
    return Git(git_dir, {"GIT_DIR": str(git_dir)})


def _line(path: Path) -> str | None:
    try:
        with open(path, "rb") as stream:
            return os.fsdecode(stream.readline()).rstrip("\r\n")
    except OSError:
        return None
