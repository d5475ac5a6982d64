"""`deps sync`: bring a tree's dependencies up to date with its lockfiles."""

from pathlib import Path

from msgspec.structs import replace

from wtsafe.deps import provision
from wtsafe.errors import UsageError
from wtsafe.model import Deps, DepsMode, Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.state import events, registry
from wtsafe.trees import lookup, prepare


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
    with project.branch_lock(label(lookup.require(project, name)[0]), report):
        entry, worktree = lookup.require(project, name)
        # Whoever is working in the tree may update it.
        if branch or owner is not None:
            lookup.check_owner(project, entry, resolve_owner(owner), takeover)
        modes = (deps, entry.deps_mode, project.config.deps.mode)
        mode: DepsMode = next((mode for mode in modes if mode and mode != "none"), "auto")
        keep = tuple(d for d in entry.deps if not (force or provision.outdated(worktree.path, (d,))))
        keep = tuple(d for d in keep if not (scripts and provision.lacks_scripts(d)))
        # After a kill, what was half replaced must not pass for up to date.
        registry.update(
            project.state,
            entry,
            deps=tuple(d if d in keep else replace(d, stamp="", key="") for d in entry.deps),
        )
        wishes = prepare.PrepareOptions(mode, scripts)
        try:
            done = provision.provision(
                worktree.path, replace(prepare.deps_options(project, wishes), keep=keep), report
            )
        finally:
            # An install script may have displaced it.
            if project.state.policy.exists():
                prepare.ensure_guard(project, wishes, report)
        before = {(d.dir, d.manager): d for d in keep}
        recorded = tuple(before[d.dir, d.manager] if d.method == "kept" else d for d in done)
        registry.update(project.state, entry, deps=recorded, deps_mode=mode)
        if recorded != keep:
            events.append(project.state, "deps_sync", branch=label(entry))
    if not scripts:
        report.warn("no lifecycle scripts were run (--no-scripts)")
    return Synced(worktree.path, label(entry), done, tuple(report.warnings))
