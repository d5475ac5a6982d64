"""`remove`: take trees away, having rescued whatever is unique in them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from wtsafe import errors, layout
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.model import Entry, Record, Worktree
from wtsafe.ops import checkout, dismantle, lookup, remove_checks
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.rescue import records
from wtsafe.rescue.records import Inner, Reason, Rescue
from wtsafe.runtime import ports
from wtsafe.runtime.environment import tree_environment
from wtsafe.state import registry
from wtsafe.system import process


class RemovedTree(Record, frozen=True):
    branch: str
    outcome: Literal["removed", "absent"]
    path: Path | None = None
    branch_deleted: bool = False
    rescue: Rescue | None = None  # None if nothing in the tree was unique
    restore_command: str | None = None


class Removed(Record, frozen=True):
    results: tuple[RemovedTree, ...]
    warnings: tuple[str, ...]


@operation
def remove(
    branches: str | Sequence[str],
    *,
    repo: RepoPath = None,
    force: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Removed:
    """Remove the trees of these branches. A branch is deleted too only if it has landed.

    Whatever is unique is rescued first. `force` also takes a tree with uncommitted work, an operation in
    progress or a process at work. One tree's refusal doesn't stop the others; it is raised at the end.
    """
    project, report = Project.open(repo), Reporter(progress)
    results, failures = [], []
    for name in dict.fromkeys([branches] if isinstance(branches, str) else branches):
        try:
            results.append(_remove_named(project, name, force, resolve_owner(owner), takeover, report))
        except WtsafeError as error:
            failures.append(error)
        except OSError as error:
            failures.append(errors.from_os_error(error))
    if failures:
        first = min(failures, key=lambda error: error.exit_code)
        message = "\n".join(
            [*(error.message for error in failures), *(line for r in results for line in describe(r))]
        )
        kind = {3: Refused, 2: UsageError}.get(first.exit_code, WtsafeError)
        raise kind(first.code, message, "\n".join(dict.fromkeys(error.hint for error in failures)))
    return Removed(tuple(results), tuple(report.warnings))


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
            checkout.unlock(registry.admin_dir(project.state, entry), entry)
            if worktree := project.worktree(entry):
                _prepare(project, entry, worktree, report, force, owner, takeover, reason)
            if entry.rescue:
                _let_go(project, entry.rescue, report)
        return _result(project, entry, dismantle.dismantle(project, entry, reason, force, report, rescue_id))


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
    if current and current.phase == "removing" and not dismantle.begun(project, current):
        dismantle.cancel(project, current)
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


def _remove_named(
    project: Project, name: str, force: bool, owner: str, takeover: bool, report: Reporter
) -> RemovedTree:
    # No branch starts with a dot.
    place = Path(os.path.realpath(name)) if name.startswith((".", "/")) else None
    if place and place.is_dir() and (around := layout.find_checkout(place)) and around.linked:
        place = around.root
    if entry := project.find(str(place or name)):
        return remove_tree(project, entry, report, force=force, owner=owner, takeover=takeover)
    for worktree in project.worktrees():
        if worktree.branch == name or worktree.path == place:
            if tree := project.find(str(worktree.path)) or project.find(name):
                what, hint = f"the tree of {label(tree)}", project.command("remove", label(tree))
            elif project.shared and worktree.path == project.shared.root:
                what, hint = "the shared checkout", project.command("list")
            else:
                what, hint = (
                    "a worktree that wtsafe didn't make",
                    project.command("adopt", str(worktree.path)),
                )
            raise Refused("not_a_tree", f"{name} is checked out in {worktree.path}, {what}.", f"Try:  {hint}")
    return RemovedTree(name, "absent")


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
    for inner in dismantle.inner_trees(worktree.git_dir):
        _finish_inner(inner, report)
    nested = check_all(project, entry, worktree, force, owner, takeover, caller_too=reason == "gc")
    if not worktree.missing:
        _tear_down(project, entry, worktree.path, force, owner, report)
    for tree in nested:
        place = tree.path.relative_to(worktree.path).as_posix()
        rescue_id = tree.entry.rescue if dismantle.begun(tree.project, tree.entry) else records.new_id()
        branch = tree.entry.branch
        tip = (tree.project.repo.tip(branch) if branch else None) or ""
        dismantle.note_inner(worktree.git_dir, Inner(str(tree.project.home), place, branch, tip, rescue_id))
        done = remove_tree(
            tree.project, tree.entry, report, reason=reason, rescue_id=rescue_id, force=force, takeover=True
        )
        report.info(f"nested repository {place}: " + "\n".join(describe(done)))


def check_all(
    project: Project,
    entry: Entry,
    worktree: Worktree,
    force: bool,
    owner: str,
    takeover: bool,
    *,
    caller_too: bool,
) -> list[remove_checks.Nested]:
    """Check this tree and every tree inside it, before any is touched. Returns those directly inside."""
    lookup.check_owner(project, entry, owner, takeover)
    nested = remove_checks.nested_trees(worktree)
    if not force:
        remove_checks.check(project, entry, worktree, nested, owner, caller_too)
    for tree in nested:
        if (inner := tree.project.worktree(tree.entry)) and not inner.missing:
            try:
                check_all(tree.project, tree.entry, inner, force, owner, takeover, caller_too=caller_too)
            except Refused as error:
                raise Refused(error.code, f"in {tree.path}, {error.message}", error.hint) from None
    return nested


def _finish_inner(inner: Inner, report: Reporter) -> None:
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
            command, cwd=path, env=tree_environment(project, entry, path), on_line=report.output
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
    checkout.discard_debris(project, entry)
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


def _result(project: Project, entry: Entry, outcome: dismantle.Outcome) -> RemovedTree:
    command = records.restore_command(project, outcome.rescue.id) if outcome.rescue else None
    return RemovedTree(
        label(entry), "removed", Path(entry.path), outcome.branch_deleted, outcome.rescue, command
    )
