"""Which worktrees exist, read from their git folders, `<common dir>/worktrees/*`.

`git worktree list` doesn't name those folders, and fails outright beside a half-made one.
"""

import os
import re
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
    found = []
    for git_dir in files.children(common_dir / "worktrees"):
        if worktree := read_linked(git_dir):
            found.append(worktree)
    return found


def linked_paths(common_dir: Path) -> list[Path]:
    """Where they are, which takes much less reading."""
    pointers = (layout.read_pointer(each / "gitdir") for each in files.children(common_dir / "worktrees"))
    return [dot_git.parent for dot_git in pointers if dot_git]


def linked_on(common_dir: Path, branch: str) -> list[Worktree]:
    """Those that are on this branch, or will return to it."""
    found = []
    for git_dir in files.children(common_dir / "worktrees"):
        if _branch(git_dir) == branch and (worktree := read_linked(git_dir)):
            found.append(worktree)
    return found


def read_linked(git_dir: Path) -> Worktree | None:
    dot_git = layout.read_pointer(git_dir / "gitdir")
    return describe(dot_git.parent, git_dir) if dot_git else None


def describe(path: Path, git_dir: Path) -> Worktree:
    checkout = layout.checkout_at(path)
    return Worktree(
        path=path,
        git_dir=git_dir,
        branch=_branch(git_dir),
        operation=operation(git_dir),
        locked=lock_reason(git_dir),
        missing=checkout is None or not layout.is_same_folder(checkout.git_dir, git_dir),
    )


def lock_reason(git_dir: Path) -> str | None:
    return _first_line(git_dir / "locked")


def head_branch(git_dir: Path) -> str | None:
    """The branch that HEAD names, or None if it is detached."""
    head = _first_line(git_dir / "HEAD") or ""
    if head == _REFTABLE_HEAD:
        head = f"ref: {_git_for(git_dir).maybe('symbolic-ref', '-q', 'HEAD')}"
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def head_commit(git_dir: Path) -> str | None:
    return _git_for(git_dir).maybe("rev-parse", "-q", "--verify", "HEAD")


def operation(git_dir: Path) -> str | None:
    """The merge, rebase or the like that is in progress."""
    for marker, name in _OPERATIONS:
        if os.path.lexists(f"{git_dir}/{marker}"):
            return name
    # With reftable, these two are refs rather than files. Both leave a MERGE_MSG.
    if os.path.exists(f"{git_dir}/MERGE_MSG") and _first_line(git_dir / "HEAD") == _REFTABLE_HEAD:
        for ref, name in (("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")):
            if _git_for(git_dir).maybe("rev-parse", "-q", "--verify", ref):
                return name
    return None


def _branch(git_dir: Path) -> str | None:
    return head_branch(git_dir) or _branch_to_return_to(git_dir)


def _branch_to_return_to(git_dir: Path) -> str | None:
    for marker in ("rebase-merge/head-name", "rebase-apply/head-name"):
        name = _first_line(git_dir / marker) or ""
        if name.startswith("refs/heads/"):
            return name.removeprefix("refs/heads/")
    start = _first_line(git_dir / "BISECT_START")
    # It holds a commit's ID if the bisect began on a detached HEAD.
    if start and re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", start):
        return None
    return start


def _git_for(git_dir: Path) -> Git:
    return Git(git_dir, {"GIT_DIR": str(git_dir)})


def _first_line(path: Path) -> str | None:
    try:
        with open(path, "rb") as stream:
            return os.fsdecode(stream.readline()).rstrip("\r\n")
    except OSError:
        return None
