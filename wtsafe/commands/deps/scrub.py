"""`deps scrub`: strip tool state from dependency folders in place. It needs no git, registry or guard."""

import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.commands.deps.check import target_folder
from wtsafe.deps import discover, handmade, links, replace, tool_state
from wtsafe.deps.audit import locate
from wtsafe.deps.ecosystems.base import InstalledPackages, Scrubber, Subproject
from wtsafe.errors import Inconclusive, Refused, UsageError
from wtsafe.git.gateway import Git
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.rescue import dependency_work, records
from wtsafe.state import registry
from wtsafe.system import files, mounts, mover
from wtsafe.text import some


class _ScrubPlan(NamedTuple):
    project: Subproject
    scrubber: Scrubber
    found: InstalledPackages


class Stripped(Record, frozen=True):
    path: str  # relative to the checkout
    tool: str | None  # whose state it is, where known


class Scrubbed(Record, frozen=True):
    path: Path
    dry_run: bool
    packages_kept: int
    removed: tuple[Stripped, ...]
    replayed: tuple[str, ...]  # the projects whose install scripts ran again
    mismatches: tuple[str, ...]  # packages that differ from the lockfile, which only an install mends
    warnings: tuple[str, ...]


@operation
def scrub_deps(
    path: RepoPath = None,
    *,
    repo: RepoPath = None,
    dry_run: bool = False,
    scripts: bool = True,
    progress: Progress | None = None,
) -> Scrubbed:
    """Delete from each node_modules under `path` all but its packages, `.bin` and the manager's own files.

    Install scripts then run again, to make what they generate. Calling it again finishes a failed call.
    """
    report = Reporter(progress)
    top, start = locate(target_folder(path, repo))
    if root := discover.workspace_root(top, os.path.relpath(start, top)):
        raise UsageError(
            "workspace_member",
            f"{start} is a member of the workspace in {top / root}, which is installed as a whole.",
            f"Scrub that:  {shlex.join(['wtsafe', 'deps', 'scrub', str(top / root)])}",
        )
    plans = _without_tracked(_plans(top, start, report), top, report)
    if not plans:
        raise Inconclusive(
            "nothing_to_scrub",
            f"there are no installed packages in {start}.",
            "Restore or install them first.",
        )
    for plan in plans:
        _require_safe(plan)
    removed: list[Stripped] = []
    replayed: list[str] = []
    mismatches: list[str] = []
    for project, scrubber, found in plans:
        wrong = [f"{project.relative(name)} {how}" for name, how in scrubber.mismatches(project)]
        mismatches += wrong
        removed += [_describe(project, stray) for stray in found.strays]
        if not dry_run:
            _save_work(project, found, report)
            scrubber.strip(project, found)
        unbuilt = scrubber.unbuilt(project, found)
        if unbuilt is None or wrong:
            continue
        if not scripts:
            report.warn(
                f"the install scripts of the {project} were not run, so what they generate may be missing."
            )
            continue
        if not dry_run:
            _run_scripts(project, found, unbuilt, report)
        replayed.append(project.dir)
    return Scrubbed(
        path=top,
        dry_run=dry_run,
        packages_kept=sum(len(plan.found.packages) for plan in plans),
        removed=tuple(removed),
        replayed=tuple(replayed),
        mismatches=tuple(mismatches),
        warnings=tuple(report.warnings),
    )


def _plans(top: Path, start: Path, report: Reporter) -> list[_ScrubPlan]:
    plans = []
    projects, _ = discover.find_on_disk(top, start)
    for project in projects:
        ecosystem = project.ecosystem
        if ecosystem.scrubber is None:
            continue
        found = ecosystem.scrubber.survey(project)
        if not found.packages and not found.links:
            continue
        # People keep source in such a folder too, as in `src/node_modules`, for its short imports.
        has_manifest = any((project.path / name).is_file() for name in ecosystem.manifests)
        if project.path != start and not has_manifest:
            folder, manifest = project.relative(ecosystem.folder), " or ".join(ecosystem.manifests)
            report.warn(f"{folder} has no {manifest} beside it, and was left alone.")
            continue
        plans.append(_ScrubPlan(project, ecosystem.scrubber, found))
    return plans


def _without_tracked(plans: list[_ScrubPlan], top: Path, report: Reporter) -> list[_ScrubPlan]:
    """The same plans, less the deletion of anything that git tracks."""
    tracked = _tracked(top, {plan.project.ecosystem.folder for plan in plans if plan.found.strays})
    safe = []
    for project, scrubber, found in plans:
        kept = [name for name in map(project.relative, found.strays) if name in tracked]
        if kept:
            report.warn(f"kept, because git tracks it: {some(kept)}.")
        strays = [stray for stray in found.strays if project.relative(stray) not in tracked]
        safe.append(_ScrubPlan(project, scrubber, found._replace(strays=strays)))
    return safe


def _tracked(top: Path, folder_names: set[str]) -> set[str]:
    """The files that git tracks in any folder with one of these names, and their folders."""
    if not (folder_names and layout.checkout_at(top) and shutil.which("git")):
        return set()
    patterns = [f"*{name}/*" for name in folder_names]
    # In a CI container, git may refuse a checkout that belongs to another user.
    listed = Git(top).run("ls-files", "-z", "--", *patterns, check=False)
    names = filter(None, os.fsdecode(listed.out).split("\0"))
    return {path for name in names for path in (name, *mover.parents(name))}


def _require_safe(plan: _ScrubPlan) -> None:
    for name in plan.found.folders:
        path = plan.project.path / name
        # The folder itself may be a volume or a CI cache, and is what was asked for.
        for point in mounts.within(path):
            if point != path:
                replace.refuse_mounts(point)
        if path.is_symlink():
            raise Refused(
                "linked_dependencies",
                f"{path} is a link to {os.readlink(path)}, which others may use.",
                "Delete the link and install, or scrub the folder that it leads to.",
            )
    for name in plan.found.strays:
        path = plan.project.path / name
        if not path.is_symlink() and os.path.lexists(path / ".git"):
            raise Refused(
                "repository_inside",
                f"{path} is a git checkout, which a scrub would delete.",
                f"Move it out of {plan.project.ecosystem.folder}, then run the command again.",
            )


def _save_work(installed: Subproject, found: InstalledPackages, report: Reporter) -> None:
    """Take what no known tool made out of the strays: into a rescue in a tree, and elsewhere into a folder."""
    top = installed.tree
    checkout = layout.checkout_at(top)
    entry = registry.entry_in(checkout.git_dir) if checkout else None
    project = Project.open_anyway(top, report) if entry else None
    evidence = dependency_work.evidence(project, entry) if project and entry else handmade.Evidence()
    work = []
    for stray in found.strays:
        folder = next(name for name in found.folders if stray.startswith(f"{name}/"))
        work += handmade.work_in(top, installed.relative(folder), evidence, installed.relative(stray))
    if project and entry:
        with dependency_work.rescued(project, entry, top, work, report):
            return
    if work:
        archive = layout.user_data() / "scrubbed" / records.new_id()
        archive.mkdir(mode=0o700, parents=True)
        dependency_work.take(top, work, archive)
        report.warn(
            f"no known tool made {some(work)}, so that was moved to {archive / dependency_work.FOLDER}. "
            "Delete it there if nobody needs it."
        )


def _describe(project: Subproject, stray: str) -> Stripped:
    inside = [f"{stray}/{path.name}" for path in files.children(project.path / stray)]
    tools = set()
    for name in inside or [stray]:
        if known := tool_state.identify(name):
            tools.add(known.tool)
    return Stripped(project.relative(stray), ", ".join(sorted(tools)) or None)


def _run_scripts(project: Subproject, found: InstalledPackages, unbuilt: list[str], report: Reporter) -> None:
    # A script that writes in place would change the other end of a hard link too.
    for name in links.leaving(project.tree, map(project.relative, found.folders)).hard:
        links.unshare(project.tree / name)
    project.ecosystem.run_scripts(project, unbuilt, report)
