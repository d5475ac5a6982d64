"""From a checkout to a ready tree: included files, dependencies, set-up commands, and the guard."""

from pathlib import Path
from typing import NamedTuple, get_args

from msgspec.structs import replace

from wtsafe.deps import provision
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.guard import install
from wtsafe.model import Deps, DepsMode, Entry
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.runtime.scripts import run_setup
from wtsafe.state import registry
from wtsafe.trees.include import copy_included


class PrepareOptions(NamedTuple):
    """What the caller may turn off."""

    deps: DepsMode | None = None
    scripts: bool = True
    guard: bool = True


def check_mode(mode: str | None) -> None:
    if mode not in (None, *get_args(DepsMode)):
        raise UsageError(
            "usage", f"{mode!r} is no way to get dependencies.", "Use auto, install, copy or none."
        )


def deps_options(project: Project, wishes: PrepareOptions, prepared: Path | None = None) -> provision.Options:
    return provision.Options(
        mode=wishes.deps or project.config.deps.mode,
        dirs=project.config.deps.dirs,
        scripts=wishes.scripts,
        shared=project.shared_root,
        storage=project.storage,
        prepared=prepared,
    )


def install_dependencies(
    project: Project, path: Path, wishes: PrepareOptions, report: Reporter, prepared: Path | None = None
) -> tuple[Deps, ...]:
    # Included files come first: an ignored .npmrc may hold the registry's token.
    copy_included(project, path, report)
    return provision.provision(path, deps_options(project, wishes, prepared), report)


def prepare(
    project: Project,
    entry: Entry,
    path: Path,
    wishes: PrepareOptions,
    report: Reporter,
    prepared: Path | None = None,
) -> Entry:
    """Do what is still missing, recording each costly step. The caller then marks the tree ready."""
    mode = wishes.deps or project.config.deps.mode
    installed = entry.provisioned and (entry.deps_mode != "none" or mode == "none")
    try:
        if not installed:
            deps = install_dependencies(project, path, wishes, report, prepared)
            entry = registry.update(project.state, entry, deps=deps, deps_mode=mode, provisioned=True)
        for command in project.config.trees.setup if wishes.scripts else ():
            if (mark := digest(command, 12)) not in entry.setup_done:
                run_setup(project, entry, path, command, report)
                entry = registry.update(project.state, entry, setup_done=(*entry.setup_done, mark))
    except WtsafeError:
        # A script may have displaced the guard before it failed.
        if wishes.guard:
            ensure_guard(project, wishes, report)
        raise
    if installed or entry.deps_mode == "none":
        warn_of_old_dependencies(project, entry, path, report)
    if not wishes.scripts:
        report.warn("no lifecycle scripts or set-up commands were run (--no-scripts)")
    _warn_of_inactive_hooks(project, path, report)
    return entry


def ensure_guard(project: Project, wishes: PrepareOptions, report: Reporter) -> None:
    if wishes.guard:
        install.ensure(project.repo, project.policy, project.shared_root, report)
    else:
        report.warn("the guard was neither installed nor checked (--no-guard)")


def warn_of_old_dependencies(project: Project, entry: Entry, path: Path, report: Reporter) -> None:
    if entry.deps_mode == "none":
        report.warn(f"this tree has no dependencies (--deps none). To get them:  {_sync(project, entry)}")
    elif outdated := provision.outdated(path, entry.deps):
        folders = "" if outdated == ["."] else f" in {', '.join(outdated)}"
        report.warn(f"the dependencies{folders} are out of date. To update them:  {_sync(project, entry)}")
    elif any(map(provision.lacks_scripts, entry.deps)):
        report.warn(
            f"its install scripts were never run (--no-scripts). To run them:  {_sync(project, entry)}"
        )


def _sync(project: Project, entry: Entry) -> str:
    return project.command("deps", "sync", label(entry))


def _warn_of_inactive_hooks(project: Project, path: Path, report: Reporter) -> None:
    if "core.hookspath" not in project.repo.settings or project.shared is None:
        return
    hooks = Git(path).maybe("config", "--type=path", "core.hooksPath")
    if hooks and (project.shared.root / hooks).is_dir() and not (path / hooks).is_dir():
        report.warn(
            f"the project's git hooks are inactive in this tree, because {hooks} is missing. "
            "Run what makes it there (for husky, `npm run prepare`)."
        )


def install_for_scratch(project: Project, entry: Entry, path: Path, report: Reporter) -> Entry:
    copy_included(project, path, report)
    # Never a copy of the shared checkout's: it may have been edited.
    mode = "auto" if project.config.deps.mode == "copy" else project.config.deps.mode
    options = replace(deps_options(project, PrepareOptions(mode)), shared=None)
    return replace(entry, deps=provision.provision(path, options, report))
