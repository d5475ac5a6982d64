"""Updating a tree's dependencies, once its files are up to date."""

from msgspec.structs import replace

from wtsafe.deps import freshness
from wtsafe.errors import WtsafeError
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import unsynced
from wtsafe.syncing.options import SyncOptions, TreeSync
from wtsafe.trees import lookup, outdated, prepare


def may_run_scripts(entry: Entry, options: SyncOptions) -> bool:
    """A tree that was made without scripts, as that of a pull request is, stays without them."""
    if not options.scripts or entry.scripts_off or any(map(freshness.lacks_scripts, entry.deps)):
        return False
    has_run_some = bool(entry.deps or entry.setup_done)
    return has_run_some or not entry.pull_request


def update(project: Project, result: TreeSync, options: SyncOptions, report: Reporter) -> TreeSync:
    entry, worktree = lookup.require(project, result.branch)
    scripts = may_run_scripts(entry, options)
    wanted = prepare.PrepareOptions(deps=entry.deps_mode, reinstall="outdated", scripts=scripts, setup=False)
    if entry.deps_mode == "copy":
        # The shared checkout's are as old as the tree's were.
        wanted = replace(wanted, deps="auto")
    try:
        if not outdated.examine(project, entry, worktree.path).outdated:
            return result
        with unsynced.installing(project.state, entry):
            prepared = prepare.prepare(project, entry, worktree.path, wanted, report)
    except WtsafeError as error:
        detail = f"{result.detail}, but its dependencies could not be updated: {error.message}"
        return replace(result, detail=detail, hint=error.hint, failed=True)
    installed = tuple(deps for deps in prepared.deps if deps.method != "kept")
    if not installed:
        return result
    return replace(result, outcome="synced", detail=f"{result.detail}; dependencies updated", deps=installed)
