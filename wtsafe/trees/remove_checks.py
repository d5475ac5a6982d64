"""The reasons not to remove a tree. Looking for them changes nothing."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.errors import Refused
from wtsafe.git import status
from wtsafe.git.gateway import Git
from wtsafe.model import Entry, Worktree
from wtsafe.project import Project, label
from wtsafe.rescue import inventory, rebuildable
from wtsafe.state import registry
from wtsafe.system import busy
from wtsafe.text import some
from wtsafe.trees import lookup


class NestedTree(NamedTuple):
    project: Project
    entry: Entry
    path: Path


def force_command(project: Project, entry: Entry, owner: str) -> str:
    """For a caller who has passed the owner check, and must pass it again."""
    who = [] if not entry.owner else [f"--owner={owner}"] if owner == entry.owner else ["--takeover"]
    return project.command("remove", label(entry), "--force", *who)


def check(
    project: Project, entry: Entry, worktree: Worktree, nested: list[NestedTree], owner: str, caller_too: bool
) -> None:
    """Raise whichever refusal `--force` would override."""
    name, path = label(entry), worktree.path
    force = force_command(project, entry, owner)
    hint = f"To remove it anyway, with its work rescued:  {force}"
    if worktree.missing:
        raise Refused(
            "tree_missing",
            f"the tree of {name} is not at {path}. It may have been moved, or be unmounted.",
            f"If it is gone for good:  {force}",
        )
    if worktree.locked is not None:
        unlock = shlex.join(["git", "-C", str(path), "worktree", "unlock", "."])
        why = f" ({worktree.locked})" if worktree.locked else ""
        raise Refused(
            "tree_locked", f"the tree of {name} is locked in git{why}.", f"Unlock it:  {unlock}\n{hint}"
        )
    if worktree.operation:
        raise Refused(
            "operation_in_progress", f"the tree of {name} has a {worktree.operation} in progress.", hint
        )
    if paths := _uncommitted(project, worktree, nested):
        raise Refused("uncommitted_work", f"the tree of {name} has uncommitted work: {some(paths)}.", hint)
    if workers := busy.workers_in(path, "counted" if caller_too else "ignored"):
        raise Refused("tree_busy", f"the tree of {name} is in use by {busy.describe(workers)}.", hint)


def nested_trees(worktree: Worktree) -> list[NestedTree]:
    """The trees directly inside this one. Any other tool's worktree in there is a refusal."""
    top, found = worktree.path, []
    if worktree.missing:
        return []
    untracked = Git(top).fields("ls-files", "-z", "--others", "--directory")
    pending = [top / name for name in untracked if name.endswith("/")]
    while pending:
        folder = pending.pop()
        checkout = layout.checkout_at(folder)
        # A clone's own worktrees are archived with it.
        if checkout and checkout.linked and top not in checkout.common_dir.parents:
            found.append(_as_tree(checkout, top))
        elif not rebuildable.is_rebuildable(folder):
            with os.scandir(folder) as items:
                pending += [Path(i) for i in items if i.is_dir(follow_symlinks=False) and i.name != ".git"]
    return found


def _as_tree(checkout: layout.Checkout, top: Path) -> NestedTree:
    copy = registry.entry_in(checkout.git_dir)
    if copy:
        # From the repository's own folder, since this checkout is about to go.
        project = Project.open(Project(checkout).home)
        for entry in project.entries():
            worktree = project.worktree(entry)
            here = worktree and (worktree.path == checkout.root or entry.phase == "removing")
            if entry.token == copy.token and worktree and here:
                return NestedTree(project, entry, worktree.path)
    raise Refused(
        "foreign_worktree",
        f"{top} holds {checkout.root}, a worktree that wtsafe didn't make.",
        f"Move or remove it with git, or hand it over:  {shlex.join(['wtsafe', 'adopt', str(checkout.root)])}",
    )


def _uncommitted(project: Project, worktree: Worktree, nested: list[NestedTree]) -> list[str]:
    top = worktree.path
    trees = {tree.path for tree in nested}
    if paths := [change.path for change in status.changes(top) if top / change.path not in trees]:
        return paths
    if not any(os.path.lexists(top / path) for path in inventory.flagged(Git(top))):
        return []
    with inventory.take(project.repo, worktree.git_dir, top, []) as found:
        return [path for path in found.raw if path in found.flagged]


def check_all(
    project: Project,
    entry: Entry,
    worktree: Worktree,
    force: bool,
    owner: str,
    takeover: bool,
    *,
    caller_too: bool,
) -> list[NestedTree]:
    """Check this tree and every tree inside it, before any is touched. Returns those directly inside."""
    lookup.check_owner(project, entry, owner, takeover)
    nested = nested_trees(worktree)
    if not force:
        check(project, entry, worktree, nested, owner, caller_too)
    for tree in nested:
        if (inner := tree.project.worktree(tree.entry)) and not inner.missing:
            try:
                check_all(tree.project, tree.entry, inner, force, owner, takeover, caller_too=caller_too)
            except Refused as error:
                raise Refused(error.code, f"in {tree.path}, {error.message}", error.hint) from None
    return nested
