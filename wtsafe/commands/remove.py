"""`remove`: take trees away, having rescued whatever is unique in them."""

from collections.abc import Sequence
from pathlib import Path

from wtsafe import errors, layout
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.trees import lookup, rename
from wtsafe.trees.remove import remove_tree
from wtsafe.trees.remove_checks import RemoveOptions, plan
from wtsafe.trees.remove_steps import RemovedTree, describe


class Removed(Record, frozen=True):
    results: tuple[RemovedTree, ...]
    warnings: tuple[str, ...]


@operation
def remove(
    branches: str | Sequence[str],
    *,
    repo: RepoPath = None,
    force: bool = False,
    stop: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Removed:
    """Remove the trees of these branches. A branch is deleted too only if it has landed.

    Whatever is unique is rescued first. `force` also takes a tree with uncommitted work, an operation in
    progress or a process at work. `stop` first ends the tree's processes, unless it would be refused anyway.
    One tree's refusal doesn't stop the others; it is raised at the end.
    """
    project, report = Project.open(repo), Reporter(progress)
    options = RemoveOptions(force=force, stop=stop, owner=resolve_owner(owner), takeover=takeover)
    results, failures = [], []
    for name in dict.fromkeys([branches] if isinstance(branches, str) else branches):
        try:
            results.append(_remove_named(project, name, options, report))
        except (WtsafeError, OSError) as error:
            failures.append(errors.wrap(error))
    if failures:
        raise _combined(failures, results)
    return Removed(tuple(results), tuple(report.warnings))


def _combined(failures: list[WtsafeError], results: list[RemovedTree]) -> WtsafeError:
    """One error that tells of every tree. A failure outranks a refusal."""
    first = min(failures, key=lambda error: error.exit_code)
    lines = [error.message for error in failures]
    for result in results:
        lines += describe(result)
    hints = dict.fromkeys(error.hint for error in failures)
    kind = {Refused.exit_code: Refused, UsageError.exit_code: UsageError}.get(first.exit_code, WtsafeError)
    return kind(first.code, "\n".join(lines), "\n".join(hints))


def _remove_named(project: Project, name: str, options: RemoveOptions, report: Reporter) -> RemovedTree:
    place = _as_path(name)
    if entry := rename.find_by_any_name(project, str(place or name)):
        if options.stop:
            _stop_first(project, entry, options, report)
        if options.force and lookup.has_unfinished_sync(project, entry):
            _finish_sync_first(project, entry, options, report)
        return remove_tree(project, entry, options, report)
    for worktree in project.worktrees():
        if worktree.branch == name or worktree.path == place:
            raise _not_a_tree(project, name, worktree)
    return RemovedTree(name, "absent")


def _stop_first(project: Project, entry: Entry, options: RemoveOptions, report: Reporter) -> None:
    """Before the tree's lock is taken, since one of the processes may hold it."""
    from wtsafe.commands.stop import stop_tree  # slow to load, and seldom needed

    if any(refusal.code != "tree_busy" for refusal in plan(project, entry, options).refusals):
        return
    result = stop_tree(project, entry, options.owner, report)
    for process in result.spared:
        report.info(f"spared {process.name} (pid {process.pid}): {process.reason}")


def _finish_sync_first(project: Project, entry: Entry, options: RemoveOptions, report: Reporter) -> None:
    """Or the rescue would lack the files that the sync had taken out."""
    from wtsafe.syncing import steps  # slow to load, and seldom needed

    lookup.check_owner(entry, options.owner, takeover=options.takeover)
    try:
        steps.recover(project, entry, report)
    except (WtsafeError, OSError) as error:
        report.warn(
            f"the rescue of {label(entry)} may lack files: {errors.wrap(error).message} "
            f"They are in the one that its last sync took:  {project.command('restore')}"
        )


def _as_path(name: str) -> Path | None:
    """If `name` is a path, the top of the worktree around it. No branch starts with a dot or a slash."""
    if not name.startswith((".", "/")):
        return None
    place = layout.real_path(name)
    around = layout.find_checkout(place) if place.is_dir() else None
    if around and around.linked:
        return around.root
    return place


def _not_a_tree(project: Project, name: str, worktree: Worktree) -> Refused:
    if tree := project.find(str(worktree.path)) or project.find(name):
        what = f"the tree of {label(tree)}"
        command = project.command("remove", label(tree))
    elif worktree.path == project.shared_root:
        what = "the shared checkout"
        command = project.command("list")
    else:
        what = "a worktree that wtsafe didn't make"
        command = project.command("adopt", str(worktree.path))
    return Refused("not_a_tree", f"{name} is checked out in {worktree.path}, {what}.", f"Try:  {command}")
