"""`remove`: take trees away, having rescued whatever is unique in them."""

import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe import errors, layout
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.trees.remove import RemovedTree, describe, remove_tree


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
