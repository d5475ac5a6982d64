"""`deps scrub`: strip tool state from node_modules in place. It needs no git, registry or guard."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.commands.deps.check import target_folder
from wtsafe.deps import discover, install, links
from wtsafe.deps.audit import locate
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems.node import copy, modules, tool_caches
from wtsafe.deps.store import fill
from wtsafe.errors import Inconclusive, Refused, UsageError
from wtsafe.git.gateway import Git
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import RepoPath, operation
from wtsafe.system import files, mover
from wtsafe.text import some

_Plan = tuple[Subproject, modules.InstalledPackages]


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
    found = [p for p in discover.find_on_disk(top, start)[0] if p.manager.language == "node"]
    plans = [(project, modules.take(project)) for project in found]
    plans = [(project, plan) for project, plan in plans if plan.packages or plan.links]
    plans = list(_spare_source(plans, top, start, report))
    if not plans:
        raise Inconclusive(
            "nothing_to_scrub",
            f"there are no installed packages in {start}.",
            "Restore or install them first.",
        )
    for project, plan in plans:
        _require_safe(project, plan)
    removed: list[Stripped] = []
    replayed: list[str] = []
    mismatches: list[str] = []
    for project, plan in plans:
        wrong = [f"{project.relative(name)} {how}" for name, how in modules.mismatches(project)]
        mismatches += wrong
        removed += [_describe(project, stray) for stray in plan.strays]
        if not dry_run:
            _strip(project, plan)
        scripted = install.scripted(project, plan.packages)
        if not install.has_scripts_to_replay(project, scripted) or wrong:
            continue
        if not scripts:
            report.warn(
                f"the install scripts of the {project} were not run, so what they generate may be missing."
            )
            continue
        if not dry_run:
            _replay(project, plan, scripted, report)
        replayed.append(project.dir)
    kept = sum(len(plan.packages) for _, plan in plans)
    return Scrubbed(
        top, dry_run, kept, tuple(removed), tuple(replayed), tuple(mismatches), tuple(report.warnings)
    )


def _spare_source(plans: list[_Plan], top: Path, start: Path, report: Reporter) -> Iterator[_Plan]:
    """People keep source in a node_modules too, such as `src/node_modules`, for its short imports."""
    tracked = _tracked(top) if any(plan.strays for _, plan in plans) else set()
    for project, plan in plans:
        if project.path != start and not (project.path / "package.json").is_file():
            report.warn(
                f"{project.relative('node_modules')} has no package.json beside it, and was left alone."
            )
            continue
        if kept := [stray for stray in plan.strays if project.relative(stray) in tracked]:
            report.warn(f"kept, because git tracks it: {some(list(map(project.relative, kept)))}.")
        yield project, plan._replace(strays=[stray for stray in plan.strays if stray not in kept])


def _tracked(top: Path) -> set[str]:
    """The files in any node_modules that git tracks, and their folders."""
    if not (layout.checkout_at(top) and shutil.which("git")):
        return set()
    # In a CI container, git may refuse a checkout that belongs to another user.
    listed = Git(top).run("ls-files", "-z", "--", "*node_modules/*", check=False)
    names = filter(None, os.fsdecode(listed.out).split("\0"))
    return {path for name in names for path in (name, *mover.parents(name))}


def _require_safe(project: Subproject, plan: modules.InstalledPackages) -> None:
    for name in plan.folders:
        if (project.path / name).is_symlink():
            raise Refused(
                "linked_dependencies",
                f"{project.path / name} is a link to {os.readlink(project.path / name)}, which others may use.",
                "Delete the link and install, or scrub the folder that it leads to.",
            )
    for name in plan.strays:
        if not (project.path / name).is_symlink() and os.path.lexists(project.path / name / ".git"):
            raise Refused(
                "repository_inside",
                f"{project.path / name} is a git checkout, which a scrub would delete.",
                "Move it out of node_modules, then run the command again.",
            )


def _describe(project: Subproject, stray: str) -> Stripped:
    inside = [f"{stray}/{path.name}" for path in files.children(project.path / stray)]
    tools = {known.tool for name in inside or [stray] if (known := tool_caches.identify(name))}
    return Stripped(project.relative(stray), ", ".join(sorted(tools)) or None)


def _strip(project: Subproject, plan: modules.InstalledPackages) -> None:
    # The commands first: after a kill, a package that is gone no longer says which were its own.
    copy.drop_dead_commands(project, plan)
    for stray in plan.strays:
        files.delete(project.path / stray)
    fill.finish_copy(project)


def _replay(
    project: Subproject, plan: modules.InstalledPackages, scripted: list[str], report: Reporter
) -> None:
    # A script that writes in place would change the other end of a hard link too.
    for name in links.leaving(project.tree, map(project.relative, plan.folders)).hard:
        links.unshare(project.tree / name)
    install.replay(project, scripted, report)
