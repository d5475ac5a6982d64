"""Removing one tree, for any command: take the locks, plan, then apply."""

import contextlib
import os

from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.state import registry
from wtsafe.trees import after_crash, checkout, reconnect, remove_checks, remove_rescue, remove_steps
from wtsafe.trees.remove_checks import Removal, RemoveOptions
from wtsafe.trees.remove_steps import RemovedTree


def remove_tree(project: Project, entry: Entry, options: RemoveOptions, report: Reporter) -> RemovedTree:
    """Remove a tree and those inside it, or raise the first refusal. Every check is made under the trees' locks."""
    after_crash.recover(project, report)
    with contextlib.ExitStack() as held:
        held.enter_context(project.branch_lock(label(entry)))
        current = refreshed(project, entry)
        if current is None:
            return RemovedTree(label(entry), "absent")
        removal = _plan(project, current, options, report)
        if removal.nested:
            # Only the plan tells which locks they need, and they may have changed until those were had.
            for inner in list(removal.with_nested())[1:]:
                held.enter_context(inner.project.branch_lock(label(inner.entry)))
                refreshed(inner.project, inner.entry)
            removal = _plan(project, removal.entry, options, report)
        return remove_steps.apply(removal, report)


def finish_removal(project: Project, entry: Entry, report: Reporter) -> RemovedTree | None:
    """End a removal that a kill interrupted. If the tree had not moved yet, it stays, and is usable again."""
    with project.branch_lock(label(entry)):
        current = refreshed(project, entry)
        if current and current.phase == "removing":
            done = remove_tree(project, current, RemoveOptions(force=True), report)
            # A warning is also in the caller's result.
            tell = report.warn if done.rescue else report.info
            tell("finished an interrupted removal: " + "\n".join(remove_steps.describe(done)))
            return done
    return None


def refreshed(project: Project, entry: Entry) -> Entry | None:
    """The entry as it is now that the caller holds its lock. A removal that never began is called off."""
    current = next((other for other in project.entries() if other.token == entry.token), None)
    if current and current.phase == "removing" and not remove_checks.begun(project, current):
        return remove_steps.cancel(project, current)
    return current


def _plan(project: Project, entry: Entry, options: RemoveOptions, report: Reporter) -> Removal:
    if entry.phase in ("provisioning", "ready"):
        entry = reconnect.repair(project, entry, report)
        checkout.unlock(registry.git_dir_of(project.state, entry), entry)
        _finish_nested_removals(project, entry, report)
    removal = remove_checks.plan(project, entry, options)
    if removal.refusals:
        raise removal.refusals[0]
    return removal


def _finish_nested_removals(project: Project, entry: Entry, report: Reporter) -> None:
    """A kill may have left a nested tree, at any depth, half removed."""
    worktree = project.worktree(entry)
    for noted in remove_rescue.nested_removals(worktree.git_dir) if worktree else ():
        if not os.path.isdir(noted.repository):
            continue
        inner = Project.open(noted.repository)
        for inner_entry in inner.entries():
            if inner_entry.phase == "removing" and inner_entry.rescue == noted.rescue:
                finish_removal(inner, inner_entry, report)
            elif inner_entry.path == os.path.join(entry.path, noted.place):
                _finish_nested_removals(inner, inner_entry, report)
