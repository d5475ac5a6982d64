"""The check of wtsafe's registry against git's own list of worktrees."""

import os
from collections.abc import Iterator
from functools import partial

from wtsafe.commands.doctor.finding import Examined, Fault, nothing_to_examine, run_fix
from wtsafe.errors import Refused
from wtsafe.git import worktrees
from wtsafe.model import Entry
from wtsafe.progress import Reporter, current
from wtsafe.project import Project, label
from wtsafe.state import registry
from wtsafe.system import files, locks
from wtsafe.text import count
from wtsafe.trees import hints, lookup, reconnect, remove
from wtsafe.trees.remove_checks import RemoveOptions
from wtsafe.trees.remove_steps import RemovedTree


def registry_against_git(project: Project) -> Examined:
    faults = []
    fix = run_fix(project)
    if registry.is_damaged(project.state):
        message = f"{project.state.registry} is damaged."
        faults.append(Fault("registry_damaged", message, fix, partial(_rebuild, project)))
    entries, linked = project.entries(), worktrees.linked(project.repo.common_dir)
    for entry in entries:
        if entry.phase in ("ready", "provisioning") and not in_use(project, entry):
            faults += _entry_faults(project, entry, fix)
    known = {entry.admin for entry in entries if project.worktree(entry)}
    if project.shared and project.shared.linked:
        known.add(project.shared.git_dir.name)
    for worktree in linked:
        locked_by_wtsafe = (worktree.locked or "").startswith("wtsafe ")
        if worktree.git_dir.name not in known and not locked_by_wtsafe:
            how = lookup.foreign_hint(project, worktree)
            faults.append(Fault("unmanaged", f"wtsafe didn't make {worktree.path}.", how, advice=True))
    faults += _forgotten_folders(project, entries)
    if not (entries or linked or faults):
        return nothing_to_examine("there is no tree")
    return Examined(f"{count(len(entries), 'tree')} against {count(len(linked), 'worktree')} in git", faults)


def _entry_faults(project: Project, entry: Entry, fix: str) -> Iterator[Fault]:
    worktree, name = project.worktree(entry), label(entry)
    if reconnect.was_pruned(project, entry):
        message = f"git has forgotten the tree of {name}, whose files are still in {entry.path}."
        yield Fault("stale_entry", message, fix, partial(_reconnect, project, entry))
    elif worktree is None:
        yield _stale_entry(project, entry, fix)
    elif place := reconnect.moved_to(project, entry):
        message = f"the tree of {name}, {place}, lost its link when it or the repository moved."
        yield Fault("disconnected", message, fix, partial(reconnect.after_move, project, entry))
    else:
        try:
            lookup.check_present(project, entry, worktree)
            lookup.check_on_branch(entry, worktree)
        except Refused as refusal:
            yield Fault(refusal.code, refusal.message, refusal.hint)


def _forgotten_folders(project: Project, entries: list[Entry]) -> Iterator[Fault]:
    """Trees that came back into sight after both git and the registry had given them up."""
    recorded = {entry.path for entry in entries}
    for folder in files.children(project.root):
        if str(folder) in recorded or folder.name.startswith("."):
            continue
        if reconnect.is_forgotten(project, folder):
            message = f"{folder} is no longer a worktree that git knows, and may hold work."
            yield Fault(
                "forgotten_folder", message, "Copy what you need from it into a tree, then delete it."
            )


def _reconnect(project: Project, entry: Entry) -> None:
    with project.branch_lock(label(entry)):
        if entry in project.entries():
            reconnect.repair(project, entry, current().report)


def _stale_entry(project: Project, entry: Entry, fix: str) -> Fault:
    name = label(entry)
    if os.path.lexists(entry.path):
        message = f"git no longer has the tree of {name}, but {entry.path} is still there."
        advice = (
            f"Take what you need from it, then:  {project.command('remove', name, *hints.as_owner(entry))}"
        )
        return Fault("stale_entry", message, advice)
    repair = None if entry.rescue else partial(remove_if_unchanged, project, entry)
    return Fault("stale_entry", f"git no longer has the tree of {name}.", fix, repair)


def in_use(project: Project, entry: Entry) -> bool:
    """Whether another command is at work on this tree."""
    return locks.is_held(project.branch_lock_file(label(entry)))


def _rebuild(project: Project) -> None:
    with registry.edit(project.state):
        pass


def remove_if_unchanged(project: Project, entry: Entry) -> RemovedTree | None:
    with project.branch_lock(label(entry)):
        # Only if nobody has finished it meanwhile.
        if entry in project.entries():
            return remove.remove_tree(project, entry, RemoveOptions(takeover=True), Reporter())
    return None
