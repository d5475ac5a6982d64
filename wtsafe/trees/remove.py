"""Removing one tree, having rescued whatever is unique in it."""

import os
from pathlib import Path
from typing import Literal

from wtsafe.errors import WtsafeError
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import records
from wtsafe.rescue.records import NestedRemoval, Reason, Rescue
from wtsafe.runtime import ports
from wtsafe.runtime.environment import tree_environment
from wtsafe.state import registry
from wtsafe.system import process
from wtsafe.trees import checkout, lookup, remove_checks, remove_steps
from wtsafe.trees.remove_checks import check_all


class RemovedTree(Record, frozen=True):
    branch: str
    outcome: Literal["removed", "absent"]
    path: Path | None = None
    branch_deleted: bool = False
    rescue: Rescue | None = None  # None if nothing in the tree was unique
    restore_command: str | None = None


def remove_tree(
    project: Project,
    entry: Entry,
    report: Reporter,
    *,
    force: bool = False,
    owner: str = "",
    takeover: bool = False,
    reason: Reason = "remove",
    rescue_id: str = "",
) -> RemovedTree:
    """Remove one tree, for any operation. It takes the branch's lock, and makes every check under it."""
    name = label(entry)
    with project.branch_lock(name, report):
        current = refreshed(project, entry)
        if current is None:
            return RemovedTree(name, "absent")
        entry = current
        if entry.phase != "removing":
            lookup.check_owner(project, entry, owner, takeover)
            if entry.phase == "adding":
                return _discard_unfinished(project, entry, report)
            entry = lookup.reconnect(project, entry)
            checkout.unlock(registry.git_dir_of(project.state, entry), entry)
            if worktree := project.worktree(entry):
                _prepare(project, entry, worktree, report, force, owner, takeover, reason)
            if entry.rescue:
                _let_go(project, entry.rescue, report)
        return _result(
            project, entry, remove_steps.dismantle(project, entry, reason, force, report, rescue_id)
        )


def finish_removal(project: Project, entry: Entry, report: Reporter) -> None:
    """End a removal that a kill interrupted. If the tree had not moved yet, it stays, and is usable again."""
    with project.branch_lock(label(entry), report):
        current = refreshed(project, entry)
        if current and current.phase == "removing":
            done = remove_tree(project, current, report, force=True)
            report.info("finished an interrupted removal: " + "\n".join(describe(done)))


def refreshed(project: Project, entry: Entry) -> Entry | None:
    """The entry as it is now that the caller holds its lock. A removal that never began is called off."""
    current = next((other for other in project.entries() if other.token == entry.token), None)
    if current and current.phase == "removing" and not remove_steps.begun(project, current):
        remove_steps.cancel(project, current)
        return refreshed(project, entry)
    return current


def describe(result: RemovedTree) -> list[str]:
    if result.outcome == "absent":
        return [f"{result.branch} has no tree"]
    lines = [f"removed the tree of {result.branch}" + (", and the branch" if result.branch_deleted else "")]
    if result.rescue:
        lines.append(f"  rescued {', '.join(result.rescue.holds)}; {result.rescue.kept}")
        lines.append(f"  restore:  {result.restore_command}")
    return lines


def _prepare(
    project: Project,
    entry: Entry,
    worktree: Worktree,
    report: Reporter,
    force: bool,
    owner: str,
    takeover: bool,
    reason: Reason,
) -> None:
    """Refuse, or do what comes before the tree moves: tear-down, and the trees inside it."""
    for inner in remove_steps.inner_trees(worktree.git_dir):
        _finish_inner(inner, report)
    nested = check_all(project, entry, worktree, force, owner, takeover, caller_too=reason == "gc")
    if not worktree.missing:
        _tear_down(project, entry, worktree.path, force, owner, report)
    for tree in nested:
        place = tree.path.relative_to(worktree.path).as_posix()
        rescue_id = tree.entry.rescue if remove_steps.begun(tree.project, tree.entry) else records.new_id()
        branch = tree.entry.branch
        tip = (tree.project.repo.tip(branch) if branch else None) or ""
        remove_steps.note_inner(
            worktree.git_dir, NestedRemoval(str(tree.project.home), place, branch, tip, rescue_id)
        )
        done = remove_tree(
            tree.project, tree.entry, report, reason=reason, rescue_id=rescue_id, force=force, takeover=True
        )
        report.info(f"nested repository {place}: " + "\n".join(describe(done)))


def _finish_inner(inner: NestedRemoval, report: Reporter) -> None:
    """A kill may have left a nested tree renamed aside."""
    if os.path.isdir(inner.repository):
        project = Project.open(inner.repository)
        for entry in project.entries():
            if entry.phase == "removing" and entry.rescue == inner.rescue:
                finish_removal(project, entry, report)


def _tear_down(project: Project, entry: Entry, path: Path, force: bool, owner: str, report: Reporter) -> None:
    for command in project.config.trees.teardown:
        report.step(f"tearing down: {command}")
        done = process.shell(
            command,
            cwd=path,
            deadline=None,
            env=tree_environment(project, entry, path),
            on_line=report.output,
        )
        if done.status:
            problem = f"the tear-down command `{command}` exited {done.status}"
            if not force:
                raise WtsafeError(
                    "teardown_failed",
                    f"{problem}, so the tree of {label(entry)} was kept.\n{done.tail(5)}".rstrip(),
                    f"Mend it, or go on without it:  {remove_checks.force_command(project, entry, owner)}",
                )
            report.warn(problem)


def _discard_unfinished(project: Project, entry: Entry, report: Reporter) -> RemovedTree:
    """Such a tree was never handed out."""
    checkout.discard_leftovers(project, entry)
    if entry.rescue:
        _let_go(project, entry.rescue, report)
    ports.release(entry.token)
    registry.drop(project.state, entry)
    return RemovedTree(label(entry), "removed", Path(entry.path))


def _let_go(project: Project, rescue_id: str, report: Reporter) -> None:
    """The rescue that this tree was being filled from stays a rescue."""
    records.finish(project, rescue_id)
    if record := records.find(project, rescue_id):
        again = records.restore_command(project, rescue_id)
        report.warn(f"the tree was being filled from a rescue, which is {record.kept}:  {again}")


def _result(project: Project, entry: Entry, outcome: remove_steps.Outcome) -> RemovedTree:
    command = records.restore_command(project, outcome.rescue.id) if outcome.rescue else None
    return RemovedTree(
        label(entry), "removed", Path(entry.path), outcome.branch_deleted, outcome.rescue, command
    )
