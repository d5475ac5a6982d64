"""Repairing the links between a tree and its repository, after a move or a `git worktree prune`."""

import os
from pathlib import Path

from msgspec.structs import replace

from wtsafe import layout
from wtsafe.errors import Refused
from wtsafe.git import plumbing, worktrees
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.state import events, registry
from wtsafe.system import files
from wtsafe.trees import checkout


def repair(project: Project, entry: Entry, report: Reporter) -> Entry:
    """Make the tree a worktree again, whichever of the two has happened to it. Hold the branch's lock."""
    if was_pruned(project, entry):
        return _after_prune(project, entry, report)
    return after_move(project, entry)


def moved_to(project: Project, entry: Entry) -> Path | None:
    """Where a tree is whose links broke when it, the repository, or the folder around both was moved."""
    worktree = project.worktree(entry)
    if worktree is None or not worktree.missing:
        return None
    old = worktree.path
    places = [
        old,
        Path(entry.path),
        project.root / old.name,
        project.root.parent / old.parent.name / old.name,
    ]
    # A tree that was renamed by hand is found if it stayed among the others, or the caller stands in it.
    places += [project.here.root, *files.children(project.root)]
    for place in places:
        found = layout.checkout_at(place)
        if found is None or found.git_dir.name != entry.admin or place.name.startswith(".wtsafe"):
            continue
        # A copy of a repository must not take the original's trees.
        if layout.is_same_folder(found.git_dir, worktree.git_dir) or not found.git_dir.exists():
            return place
    return None


def after_move(project: Project, entry: Entry) -> Entry:
    place = moved_to(project, entry)
    if place is None:
        return entry
    with project.repo.admin_lock():
        _link(place, registry.git_dir_of(project.state, entry))
    return registry.update(project.state, entry, path=str(place))


def was_pruned(project: Project, entry: Entry) -> bool:
    """Whether git has forgotten the tree, although its files are still there."""
    if entry.phase not in ("provisioning", "ready") or project.worktree(entry):
        return False
    place = Path(entry.path)
    git_dir = layout.read_pointer(place / ".git", "gitdir: ")
    # The second is what an interrupted repair leaves.
    return is_forgotten(project, place) or (git_dir is not None and checkout.is_ours(git_dir, entry))


def is_forgotten(project: Project, folder: Path) -> bool:
    """Whether this folder takes itself for one of the repository's worktrees, and git doesn't."""
    git_dir = layout.read_pointer(folder / ".git", "gitdir: ")
    if git_dir is None or git_dir.parent != project.repo.common_dir / "worktrees":
        return False
    # Git gives a pruned worktree's name to the next one.
    known = worktrees.read_linked(git_dir)
    return known is None or (known.path != folder and not known.missing)


def _after_prune(project: Project, entry: Entry, report: Reporter) -> Entry:
    """Give the files a new git folder, on the tree's branch. No file in the tree changes."""
    place = Path(entry.path)
    # Git adds a worktree only in an empty folder, and names the git folder after that.
    staging = place.with_name(f".wtsafe-reconnecting-{entry.token}")
    with project.repo.admin_lock():
        for git_dir in files.children(project.repo.common_dir / "worktrees"):
            if checkout.is_ours(git_dir, entry):
                checkout.forget_worktree(project, git_dir)
        files.delete(staging)
        _refuse_if_branch_is_taken(project, entry)
        exists = bool(entry.branch and project.repo.tip(entry.branch))
        blank = replace(entry, path=str(staging / place.name), base=entry.landed or entry.base)
        git_dir = checkout.add(project, blank, branch_exists=exists)
        plumbing.for_checkout(git_dir, place)("read-tree", "HEAD")
        _link(place, git_dir)
    files.delete(staging)
    # In two steps, because the registry won't tie an entry to a git folder that only has its old one's name.
    entry = registry.update(project.state, entry, admin="")
    entry = registry.update(project.state, entry, admin=git_dir.name)
    checkout.unlock(git_dir, entry)
    events.append(project.state, "reconnect", branch=entry.branch, path=place)
    report.warn(
        f"git had forgotten the tree of {label(entry)}, as `git worktree prune` does to one that is out of sight. "
        f"It is connected again, with its files as they were. See `git status` in {place}: what was staged is now "
        "unstaged, and an unfinished rebase or a submodule must be started again."
    )
    return entry


def _refuse_if_branch_is_taken(project: Project, entry: Entry) -> None:
    for worktree in project.worktrees():
        if entry.branch and worktree.branch == entry.branch:
            raise Refused(
                "branch_checked_out",
                f"git has forgotten the tree {entry.path}, whose files may hold work, and its branch "
                f"{entry.branch} is now checked out in {worktree.path}.",
                "Switch that worktree to another branch, then run the command again.",
            )


def _link(place: Path, git_dir: Path) -> None:
    # By hand: `git worktree repair` would also rewrite every other worktree.
    files.write_atomic(git_dir / "gitdir", os.fsencode(place / ".git") + b"\n")
    files.write_atomic(place / ".git", b"gitdir: " + os.fsencode(git_dir) + b"\n")
