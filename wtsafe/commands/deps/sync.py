"""`deps sync`: bring a tree's dependencies up to date with its lockfiles."""

from pathlib import Path

from wtsafe.errors import UsageError, WtsafeError
from wtsafe.model import Deps, DepsMode, Entry, Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.runtime.scripts import pending_setup
from wtsafe.state import events, registry, unsynced
from wtsafe.trees import damage, lookup, prepare


class Synced(Record, frozen=True):
    path: Path
    branch: str
    deps: tuple[Deps, ...]  # the method is "kept" for a project that was up to date
    warnings: tuple[str, ...]


@operation
def sync_deps(
    branch: str | None = None,
    *,
    repo: RepoPath = None,
    deps: DepsMode | None = None,
    force: bool = False,
    owner: str | None = None,
    takeover: bool = False,
    scripts: bool = True,
    progress: Progress | None = None,
) -> Synced:
    """Replace the dependencies of each project whose lockfile or manifests have changed; with `force`, of all.

    The default is the tree around the current folder. If an install fails, the old dependencies are put back.
    Set-up commands that have not yet run in the tree run afterwards.
    """
    project, report = Project.open(repo), Reporter(progress)
    prepare.check_mode(deps)
    if deps == "none":
        raise UsageError("usage", "`--deps none` leaves nothing to sync.", "Use auto, install or copy.")
    here = registry.entry_in(project.here.git_dir)
    name = branch or (label(here) if here else "")
    if not name:
        raise UsageError(
            "not_in_tree",
            f"{project.here.root} is not one of wtsafe's trees.",
            f"Run this in a tree, or name one:  {project.command('deps', 'sync', 'BRANCH')}",
        )
    with project.branch_lock(label(lookup.require(project, name)[0])):
        entry, worktree = lookup.require(project, name)
        # Whoever is working in the tree may update it.
        if branch or owner is not None:
            lookup.check_owner(entry, resolve_owner(owner), takeover=takeover)
        options = prepare.PrepareOptions(
            deps=_mode(project, entry, deps),
            reinstall="all" if force else "outdated",
            scripts=scripts,
            setup=False,
        )
        with unsynced.installing(project.state, entry):
            prepared = prepare.prepare(project, entry, worktree.path, options, report)
        if prepared.entry.deps != entry.deps or any(each.method != "kept" for each in prepared.deps):
            events.append(project.state, "deps_sync", branch=label(entry))
        if any(each.method == "kept" for each in prepared.deps):
            damage.warn(project, prepared.entry, worktree.path, report)
        if scripts and pending_setup(project, prepared.entry):
            with unsynced.installing(project.state, entry):
                _catch_up_on_setup(project, prepared.entry, worktree.path, report)
    return Synced(worktree.path, label(entry), prepared.deps, tuple(report.warnings))


def _mode(project: Project, entry: Entry, asked: DepsMode | None) -> DepsMode:
    for mode in (asked, entry.deps_mode, project.config.deps.mode):
        if mode and mode != "none":
            return mode
    return "auto"


def _catch_up_on_setup(project: Project, entry: Entry, path: Path, report: Reporter) -> None:
    """The dependencies are up to date by now, which is what the exit status promises. So a failure is a warning."""
    try:
        prepare.prepare(project, entry, path, prepare.PrepareOptions(deps=entry.deps_mode), report)
    except WtsafeError as error:
        report.warn(str(error))
