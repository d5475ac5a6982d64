"""From a branch's name to its tree, and the checks that come before using one."""

import contextlib
import os
import shlex
from pathlib import Path

from wtsafe import layout
from wtsafe.errors import Refused, WtsafeError
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.state import events, registry


def require(project: Project, name: str) -> tuple[Entry, Worktree]:
    """The tree that is ready for work under this name."""
    entry = project.find(name)
    worktree = project.worktree(entry) if entry else None
    if entry and entry.phase == "adding":
        raise _incomplete(project, entry, name)
    if entry is None or worktree is None:
        raise WtsafeError(
            "no_tree", f"{name} has no tree.", f"Make one:  {project.enter_command('create', name)}"
        )
    if entry.phase != "ready":
        raise _incomplete(project, entry, name)
    if worktree.missing:
        entry = reconnect(project, entry)
        worktree = project.worktree(entry) or worktree
    check_present(project, entry, worktree)
    return entry, worktree


def _incomplete(project: Project, entry: Entry, name: str) -> WtsafeError:
    again = project.command("adopt", entry.path) if entry.adopted else project.enter_command("create", name)
    return WtsafeError("tree_incomplete", f"the tree of {name} is not ready.", f"Finish it:  {again}")


def mark_used(project: Project, entry: Entry) -> None:
    """Keeps gc from taking a tree that an agent has only just been given."""
    with contextlib.suppress(OSError):
        os.utime(registry.git_dir_of(project.state, entry) / layout.ENTRY_FILE)


def owner_refusal(entry: Entry, owner: str, *, takeover: bool) -> Refused | None:
    """Why `owner` may not use this tree. One that nobody owns, or whose agent has finished, is anyone's."""
    if entry.owner in ("", owner) or entry.idle or takeover:
        return None
    return Refused(
        "other_owner",
        f"the tree of {label(entry)} belongs to {entry.owner}, and you are {owner or 'nobody'}.",
        "Use another branch. If its owner has finished, add --takeover.",
    )


def check_owner(entry: Entry, owner: str, *, takeover: bool) -> None:
    if refusal := owner_refusal(entry, owner, takeover=takeover):
        raise refusal


def hand_over(project: Project, entry: Entry, owner: str, report: Reporter) -> Entry:
    """Make the tree `owner`'s, once `check_owner` has allowed it. Hold the branch's lock."""
    if entry.owner == owner and not entry.idle:
        return entry
    if entry.owner not in ("", owner):
        report.info(f"took the tree over from {entry.owner}")
        events.append(project.state, "takeover", branch=entry.branch, owner=owner, before=entry.owner)
    return registry.update(project.state, entry, owner=owner, idle=False)


def check_present(project: Project, entry: Entry, worktree: Worktree) -> None:
    if worktree.missing:
        raise Refused(
            "tree_missing",
            f"the tree of {label(entry)} is not at {worktree.path}. It may have been moved, or be unmounted.",
            f"Put it back; or, if it is gone for good:  {project.command('remove', label(entry), '--force')}",
        )


def check_on_branch(entry: Entry, worktree: Worktree) -> None:
    if entry.branch and worktree.branch != entry.branch:
        hint = f"Switch it back:  {shlex.join(['git', '-C', str(worktree.path), 'switch', entry.branch])}"
        if worktree.branch:
            hint += f"\nOr, if that is its branch now:  {shlex.join(['wtsafe', 'adopt', str(worktree.path)])}"
        raise Refused(
            "tree_moved",
            f"the tree of {entry.branch}, {worktree.path}, has moved to {worktree.branch or 'a detached HEAD'}.",
            hint,
        )


def foreign_hint(project: Project, worktree: Worktree) -> str:
    """What can be done about a worktree that wtsafe didn't make."""
    if worktree.missing:
        forget = ["git", "-C", str(project.home), "worktree", "remove", str(worktree.path)]
        return f"If that worktree is gone for good:  {shlex.join(forget)}"
    return f"To make a tree of that worktree:  {shlex.join(['wtsafe', 'adopt', str(worktree.path)])}"


def disconnected(project: Project, entry: Entry) -> Path | None:
    """Where a tree is whose links broke when the repository, or the folder around both, was moved."""
    worktree = project.worktree(entry)
    if worktree is None or not worktree.missing:
        return None
    old = worktree.path
    for place in (old, project.root / old.name, project.root.parent / old.parent.name / old.name):
        found = layout.checkout_at(place)
        if found is None or found.git_dir.name != entry.admin:
            continue
        # A copy of a repository must not take the original's trees.
        if found.git_dir == worktree.git_dir or not found.git_dir.exists():
            return place
    return None


def reconnect(project: Project, entry: Entry) -> Entry:
    """Repair the links between a tree and its repository, if a move has broken them."""
    place = disconnected(project, entry)
    if place is None:
        return entry
    git_dir = registry.git_dir_of(project.state, entry)
    # By hand: `git worktree repair` would also rewrite every other worktree.
    with project.repo.admin_lock():
        (git_dir / "gitdir").write_bytes(os.fsencode(place / ".git") + b"\n")
        (place / ".git").write_bytes(b"gitdir: " + os.fsencode(git_dir) + b"\n")
    return registry.update(project.state, entry, path=str(place))
