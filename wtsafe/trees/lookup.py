"""From a branch's name to its tree, and the checks that come before using one."""

import contextlib
import os
import shlex
from pathlib import Path

from wtsafe import layout
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import KnownTrees, Project, label
from wtsafe.state import confined, events, registry, unsynced
from wtsafe.system import files
from wtsafe.trees import hints, reconnect, rename


def current(project: KnownTrees) -> Entry | None:
    """The tree that the caller is in: the one that `repo` points into, or else the current folder's."""
    places = [project.here]
    with contextlib.suppress(FileNotFoundError):
        if around := layout.find_checkout(Path.cwd()):
            places.append(around)
    entries = project.entries()
    for place in places:
        for entry in entries:
            is_here = registry.git_dir_of(project.state, entry) == place.git_dir
            if is_here and project.worktree(entry):
                return entry
    return None


def branch_or_current(project: Project, branch: str | None) -> str:
    """`branch`, or if that was left out, the name of the tree that the caller is in.

    An empty name is not left out: it is more likely a script's unset variable.
    """
    if branch is not None:
        return branch
    if entry := current(project):
        return label(entry)
    here = project.here
    hint = f"Name a branch, or run this inside its tree. To see the trees:  {project.command('list')}"
    if here.linked and here.root != project.shared_root:
        hint = f"Name a branch, or make a tree of this worktree:  {shlex.join(['wtsafe', 'adopt', str(here.root)])}"
    elif outer := _tree_around(here):
        hint = f"It is a repository of its own. For the tree around it, add:  {shlex.join(['--repo', str(outer)])}"
    raise UsageError("not_in_tree", f"no branch was named, and {here.root} is not a tree.", hint)


def _tree_around(inner: layout.Checkout) -> Path | None:
    outer = layout.find_checkout(inner.root.parent)
    if outer and (outer.git_dir / layout.ENTRY_FILE).exists():
        return outer.root
    return None


def if_ready(trees: KnownTrees, entry: Entry | None) -> tuple[Entry, Worktree] | None:
    """The entry with its worktree, if that is ready for work and needs no repair."""
    if entry is None or entry.phase != "ready" or unsynced.is_in_doubt(trees.state, entry.token):
        return None
    worktree = trees.worktree(entry)
    if worktree is None or worktree.missing:
        return None
    unsynced.restart_sync(trees.state, entry)
    return entry, worktree


def require(project: Project, name: str) -> tuple[Entry, Worktree]:
    """The tree that is ready for work under this name."""
    entry = rename.find_by_any_name(project, name)
    if ready := if_ready(project, entry):
        return ready
    worktree = project.worktree(entry) if entry else None
    if entry and (entry.phase == "adding" or unsynced.is_in_doubt(project.state, entry.token)):
        raise _incomplete(project, entry, name)
    if entry and reconnect.was_pruned(project, entry):
        raise WtsafeError(
            "no_tree",
            f"git has forgotten the tree of {name}, whose files are still in {entry.path}.",
            f"Reconnect it:  {project.command('doctor', '--fix')}",
        )
    if entry is None or worktree is None:
        raise no_tree(project, name)
    if entry.phase != "ready":
        raise _incomplete(project, entry, name)
    if worktree.missing:
        entry = reconnect.after_move(project, entry)
        worktree = project.worktree(entry) or worktree
    check_present(project, entry, worktree)
    unsynced.restart_sync(project.state, entry)
    return entry, worktree


def no_tree(project: Project, name: str) -> WtsafeError:
    """Its hint is to create one only where `create` would."""
    holder = next((worktree for worktree in project.worktrees() if worktree.branch == name), None)
    if name == project.protected:
        message = f"{name} is the protected branch, which has no tree."
        if project.shared_root:
            message += f" The shared checkout is {project.shared_root}."
        hint = f"For a tree of your own:  {project.enter_command('create', 'my-branch')}"
    elif similar := _other_spelling(project, name):
        message = f"{name} has no tree, but {similar} has one. The two differ in case or Unicode form."
        hint = f"To see the trees:  {project.command('list')}"
    elif holder and holder.path != project.shared_root and not project.find(str(holder.path)):
        message = f"{name} has no tree, but is checked out in {holder.path}."
        hint = foreign_hint(project, holder)
    elif holder or project.git.maybe("check-ref-format", "--branch", name) != name:
        message = f"{name or 'the empty name'} has no tree."
        hint = f"To see the trees:  {project.command('list')}"
    else:
        message = f"{name} has no tree."
        hint = f"Make one:  {project.enter_command('create', name)}"
    return WtsafeError("no_tree", message, hint)


def _other_spelling(project: Project, name: str) -> str | None:
    others = (entry.branch for entry in project.entries() if entry.branch and entry.branch != name)
    return next((other for other in others if layout.fold(other) == layout.fold(name)), None)


def _incomplete(project: Project, entry: Entry, name: str) -> WtsafeError:
    again = hints.finish_command(project, entry)
    return WtsafeError("tree_incomplete", f"the tree of {name} is not ready.", f"Finish it:  {again}")


def has_unfinished_sync(project: Project, entry: Entry) -> bool:
    """A sync is changing the tree's files, or was killed while it did."""
    git_dir = registry.git_dir_of(project.state, entry)
    return (git_dir / layout.SYNC_JOURNAL).exists() and registry.owns(entry, git_dir)


def mark_used(project: Project, entry: Entry) -> None:
    """Keeps gc from taking a tree that an agent has only just been given."""
    with contextlib.suppress(OSError):
        os.utime(registry.git_dir_of(project.state, entry) / layout.ENTRY_FILE)


def last_used(git_dir: Path) -> float:
    """When the tree was last handed out, or its HEAD or index last changed."""
    signs = [
        git_dir / name for name in ("HEAD", "logs/HEAD", "index", "reftable/tables.list", layout.ENTRY_FILE)
    ]
    return files.last_modified(signs)


def owner_refusal(entry: Entry, owner: str, *, takeover: bool) -> Refused | None:
    """Why `owner` may not use this tree. One that nobody owns, or whose agent has finished, is anyone's."""
    if confined.caller and not confined.caller.owns(entry.token, entry.path):
        return confined.caller.refusal(f"the tree of {label(entry)}")
    if entry.owner in ("", owner) or entry.idle or takeover:
        return None
    hint = f"Leave it to {entry.owner}. If {entry.owner} has finished, add --takeover."
    if not owner:
        hint += f" If you are {entry.owner}, add {shlex.join(hints.as_owner(entry))}."
    you = f"you are {owner}" if owner else "you named no owner"
    return Refused("other_owner", f"the tree of {label(entry)} belongs to {entry.owner}, and {you}.", hint)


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
            f"Put it back, or run `git worktree repair` in its new place. "
            f"If it is gone for good:  {project.command('remove', label(entry), '--force', *hints.as_owner(entry))}",
        )


def warn_if_moved(entry: Entry, worktree: Worktree, report: Reporter) -> None:
    if entry.branch and worktree.branch != entry.branch:
        report.warn(f"the tree of {entry.branch} has moved to {worktree.branch or 'a detached HEAD'}")


def check_on_branch(entry: Entry, worktree: Worktree) -> None:
    if entry.branch and worktree.branch != entry.branch:
        hint = f"Switch it back:  {shlex.join(['git', '-C', str(worktree.path), 'switch', entry.branch])}"
        if worktree.branch:
            adopt = shlex.join(["wtsafe", "adopt", str(worktree.path), *hints.as_owner(entry)])
            hint += f"\nOr, if that is its branch now:  {adopt}"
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


def check_not_checked_out(project: Project, branch: str) -> None:
    for worktree in project.worktrees_on(branch):
        if worktree.path == project.shared_root:
            where = f"the shared checkout, {worktree.path}"
            other_way = f"Or switch that checkout back to {project.protected}."
        else:
            where = str(worktree.path)
            other_way = foreign_hint(project, worktree)
        raise Refused(
            "branch_checked_out",
            f"{branch} is checked out in {where}.",
            f"Branch off it:  {project.enter_command('create', f'{branch}-2', branch)}\n{other_way}",
        )
