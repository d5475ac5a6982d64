"""`sync`: bring trees up to date with their parents."""

import contextlib
from collections.abc import Iterator, Sequence

from wtsafe import errors
from wtsafe.branches import parents, remote
from wtsafe.errors import Refused, UsageError, WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.syncing.options import SyncOptions, TreeSync
from wtsafe.syncing.tree import sync_tree
from wtsafe.system import locks
from wtsafe.trees import after_crash, lookup, rename, scratch


class SyncedTrees(Record, frozen=True):
    results: tuple[TreeSync, ...]  # parents first
    warnings: tuple[str, ...]


@operation
def sync(
    branches: str | Sequence[str] | None = None,
    *,
    repo: RepoPath = None,
    all: bool = False,
    resolve: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    scripts: bool = True,
    fetch: bool = True,
    progress: Progress | None = None,
) -> SyncedTrees:
    """Bring each tree up to date with its parent, dependencies included. The default is the current tree.

    Uncommitted work stays, and the state before goes into a rescue. A conflict changes nothing, unless
    `resolve` leaves it in the tree. `all` takes every tree that is neither in use nor another owner's.
    """
    project, report = Project.open(repo), Reporter(progress)
    named = [branches] if isinstance(branches, str) else list(branches or ())
    if all and named:
        raise UsageError("usage", "--all takes every tree.", "Name branches, or give --all, but not both.")
    after_crash.recover(project, report)
    scratch.sweep(project)
    rename.follow(project)
    caller = resolve_owner(owner)
    if all:
        names = [label(entry) for entry in project.entries() if not entry.scratch]
    else:
        asked = named or [lookup.branch_or_current(project, None)]
        entries = [lookup.require(project, name)[0] for name in asked]
        names = [label(entry) for entry in entries]
        if not named and not caller:
            caller = entries[0].owner  # whoever is working in a tree may update it
    if fetch and names:
        _fetch(project, names, report)
    _warn_if_diverged(project, report)

    options = SyncOptions(resolve=resolve, scripts=scripts, owner=caller, takeover=takeover, unattended=all)
    results = [
        _sync_or_skip(project, name, options, report) for name in parents.parents_first(project, names)
    ]
    return SyncedTrees(tuple(results), tuple(report.warnings))


def _fetch(project: Project, names: list[str], report: Reporter) -> None:
    # The branches too: a single-branch clone has no other way to know that one was pushed.
    branches = [entry.branch for entry in project.entries() if entry.branch in names]
    if failure := remote.fetch(project, report, *branches):
        report.warn(f"could not fetch {project.remote}, so {project.protected} may be out of date: {failure}")


def _warn_if_diverged(project: Project, report: Reporter) -> None:
    tips = project.protected_commits()
    if len(tips) == 2 and project.git.maybe("merge-base", *tips) not in tips:
        report.warn(
            f"the local {project.protected} has diverged from {project.remote}/{project.remote_branch}, "
            "and trees get only the local one. Run `git pull --rebase` in the shared checkout"
        )


def _sync_or_skip(project: Project, name: str, options: SyncOptions, report: Reporter) -> TreeSync:
    try:
        with _lock(project, name, wait=not options.unattended):
            return sync_tree(project, name, options, report)
    except (WtsafeError, OSError) as caught:
        error = errors.wrap(caught)
        # Nor is a tree that is only just being made or removed a failure of --all.
        failed = not isinstance(error, Refused) and error.code not in ("no_tree", "tree_incomplete")
        return TreeSync(branch=name, outcome="skipped", detail=error.message, hint=error.hint, failed=failed)


@contextlib.contextmanager
def _lock(project: Project, name: str, *, wait: bool) -> Iterator[None]:
    if wait:
        with project.branch_lock(name):
            yield
        return
    with locks.try_lock(project.branch_lock_file(name), outlive=True, patience=1) as acquired:
        if not acquired:
            raise Refused("tree_busy", "another wtsafe command is at work on it.")
        yield
