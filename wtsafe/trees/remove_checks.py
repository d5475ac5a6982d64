"""Planning a removal: which trees would go, and the reasons not to. Nothing here changes anything."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import folders, handmade, replace
from wtsafe.errors import Refused
from wtsafe.git import status
from wtsafe.git.gateway import Git
from wtsafe.model import Entry, Record, Worktree
from wtsafe.project import Project, label
from wtsafe.rescue import inventory
from wtsafe.rescue.records import Reason
from wtsafe.state import registry
from wtsafe.system import busy, mounts, walk
from wtsafe.text import some
from wtsafe.trees import lookup


class RemoveOptions(Record, frozen=True, kw_only=True):
    force: bool = False
    stop: bool = False  # the caller ends the processes at work first
    owner: str = ""
    takeover: bool = False
    reason: Reason = "remove"


class Removal(Record, frozen=True, kw_only=True):
    """What removing one tree would take."""

    project: Project
    entry: Entry
    worktree: Worktree | None  # None if git doesn't have it
    options: RemoveOptions
    nested: tuple["Removal", ...] = ()  # the trees of other repositories directly inside it
    refusals: tuple[Refused, ...] = ()  # its own and theirs; it may go only if there are none

    def with_nested(self) -> Iterator["Removal"]:
        """This removal and those inside it, at any depth, outer ones first."""
        yield self
        for inner in self.nested:
            yield from inner.with_nested()


def plan(project: Project, entry: Entry, options: RemoveOptions) -> Removal:
    """Check this tree and every tree inside it. Of each tree's refusals, only the first is looked for."""
    worktree = project.worktree(entry)
    nested: tuple[Removal, ...] = ()
    refusals = []
    try:
        # A removal that has begun is past refusing.
        if not begun(project, entry):
            lookup.check_owner(entry, options.owner, takeover=options.takeover)
            if worktree and entry.phase != "adding":
                # A tear-down command may unmount it, so then the removal itself looks.
                if not project.config.trees.teardown:
                    replace.refuse_mounts(worktree.path)
                nested = tuple(plan(*tree, options) for tree in _nested_trees(worktree))
                if not options.force:
                    _check(project, entry, worktree, nested, options)
    except Refused as refusal:
        refusals.append(refusal)
    for inner in nested:
        for each in inner.refusals:
            refusals.append(Refused(each.code, f"in {inner.entry.path}, {each.message}", each.hint))
    return Removal(
        project=project,
        entry=entry,
        worktree=worktree,
        options=options,
        nested=nested,
        refusals=tuple(refusals),
    )


def begun(project: Project, entry: Entry) -> bool:
    """Whether a removal has got as far as moving the tree. Before that, it can still be refused."""
    if entry.phase != "removing":
        return False
    worktree = project.worktree(entry)
    return worktree is None or worktree.missing


def force_command(project: Project, entry: Entry, owner: str) -> str:
    return _remove_command(project, entry, owner, "--force")


def _remove_command(project: Project, entry: Entry, owner: str, *flags: str) -> str:
    """For a caller who has passed the owner check, and must pass it again."""
    words = ["remove", label(entry), *flags]
    if entry.owner:
        words.append(f"--owner={owner}" if owner == entry.owner else "--takeover")
    return project.command(*words)


def _check(
    project: Project, entry: Entry, worktree: Worktree, nested: tuple[Removal, ...], options: RemoveOptions
) -> None:
    """Raise whichever refusal `--force` would override."""
    name, path = label(entry), worktree.path
    flags = ("--stop", "--force") if options.stop else ("--force",)
    force = _remove_command(project, entry, options.owner, *flags)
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
    # Someone who asks for a tree's removal may stand in it. `gc` was asked for no tree in particular.
    caller: busy.Caller = "counted" if options.reason == "gc" else "ignored"
    if workers := busy.workers_in(path, caller):
        if not options.stop:
            stop = _remove_command(project, entry, options.owner, "--stop")
            hint = f"To end its processes first:  {stop}\n{hint}"
        raise Refused("tree_busy", f"the tree of {name} is in use by {busy.describe(workers)}.", hint)


def _nested_trees(worktree: Worktree) -> list[tuple[Project, Entry]]:
    """The trees directly inside this one. Any other tool's worktree in there is a refusal."""
    top, found = worktree.path, []
    if worktree.missing:
        return []
    untracked = Git(top).fields("ls-files", "-z", "--others", "--directory")
    pending = [top / name for name in untracked if name.endswith("/")]
    mounted = mounts.within(top)
    while pending:
        folder = pending.pop()
        if folder in mounted or walk.too_deep(str(folder.relative_to(top))):
            continue
        if not os.access(folder, os.R_OK | os.X_OK):
            continue
        checkout = layout.checkout_at(folder)
        # A clone's own worktrees are archived with it.
        if checkout and checkout.linked and top not in checkout.common_dir.parents:
            found.append(_as_tree(checkout, top))
        elif not handmade.may_be_rebuildable(folder) or folders.holds_a_repository(folder):
            with os.scandir(folder) as items:
                pending += [Path(i) for i in items if i.is_dir(follow_symlinks=False) and i.name != ".git"]
    return found


def _as_tree(checkout: layout.Checkout, top: Path) -> tuple[Project, Entry]:
    copy = registry.entry_in(checkout.git_dir)
    if copy:
        # From the repository's own folder, since this checkout is about to go.
        project = Project.open(Project(checkout).home)
        for entry in project.entries():
            worktree = project.worktree(entry) if entry.token == copy.token else None
            if worktree and (worktree.path == checkout.root or entry.phase == "removing"):
                return project, entry
    raise Refused(
        "foreign_worktree",
        f"{top} holds {checkout.root}, a worktree that wtsafe didn't make.",
        f"Move or remove it with git, or hand it over:  {shlex.join(['wtsafe', 'adopt', str(checkout.root)])}",
    )


def _uncommitted(project: Project, worktree: Worktree, nested: tuple[Removal, ...]) -> list[str]:
    top = worktree.path
    trees = {inner.worktree.path for inner in nested if inner.worktree}
    if paths := [change.path for change in status.changes(top) if top / change.path not in trees]:
        return paths
    if not any(os.path.lexists(top / path) for path in inventory.flagged(Git(top))):
        return []
    with inventory.take(project.repo, worktree.git_dir, top, []) as found:
        return [path for path in found.raw if path in found.flagged]
