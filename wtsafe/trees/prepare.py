"""From a checkout to a ready tree: included files, dependencies, set-up commands, and last the guard.

Create, adopt, restore, `deps sync` and scratch trees all go through `prepare`.
"""

import contextlib
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec.structs import replace

from wtsafe.deps import discover, freshness, provision
from wtsafe.deps.ecosystems import runner
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.guard import install
from wtsafe.model import Deps, DepsMode, Entry, Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime import ports, scripts
from wtsafe.state import registry
from wtsafe.trees import damage, left_out, local_settings, outdated, project_hooks, reinstall, trust

# "repair" looks after a guard that is there, and installs none.
GuardWish = Literal["install", "repair", "skip"]


class PrepareOptions(Record, frozen=True, kw_only=True):
    deps: DepsMode | None = None  # None: as in the config
    # Which projects to install again, in a tree that has been given its dependencies before.
    reinstall: Literal["none", "outdated", "all"] = "none"
    scripts: bool = True  # False runs none of the branch's code
    setup: bool = True
    guard: GuardWish = "repair"
    scratch: bool = False  # the tree is in no registry, and nobody will work in it
    deadline: float | None = None  # for the install, and for each set-up command
    from_spare: Path | None = None  # the dependencies that came with a claimed spare


class Prepared(Record, frozen=True):
    entry: Entry
    deps: tuple[Deps, ...]  # what this call did for each project


def check_mode(mode: str | None) -> None:
    if mode not in (None, *get_args(DepsMode)):
        raise UsageError(
            "usage", f"{mode!r} is no way to get dependencies.", "Use auto, install, copy or none."
        )


def prepare(
    project: Project, entry: Entry, path: Path, options: PrepareOptions, report: Reporter
) -> Prepared:
    """Do what is still missing, recording each costly step. The caller then marks the tree ready."""
    deps = entry.deps
    must_install = _must_install(project, entry, options)
    entry = _record_choice_of_scripts(project, entry, options)
    try:
        if must_install:
            unused = not (entry.provisioned or entry.adopted or entry.rescue)
            tree = local_settings.Recipient(path=path, trusted=options.scripts, unused=unused)
            with local_settings.for_install(project, tree, report):
                # A version manager's shims, which the install may run, need that trust.
                trust.carry_over(project, entry, path, report, scripts=options.scripts)
                entry, deps = _install(project, entry, path, options, report)
        _lay_rescued_work_over(project, entry, path, report)
        if options.scripts and options.setup:
            for mark, command in scripts.pending_setup(project, entry).items():
                with _around_setup(project, entry, path, options):
                    scripts.run_setup(project, entry, path, command, report, deadline=options.deadline)
                entry = _record(project, entry, options, setup_done=(*entry.setup_done, mark))
                _lay_rescued_work_over(project, entry, path, report)  # the command may have installed again
    finally:
        # A script may have displaced it, even one that then failed.
        verify_guard(project, options.guard, report)
        # After set-up, which may make such files, or fail for want of them.
        if not options.scratch:
            left_out.warn_of_variable_files(project, path, report)
    if options.scratch:
        return Prepared(entry, deps)
    # So that `list` has its port. If this fails, the first command that needs one says why.
    with contextlib.suppress(WtsafeError, OSError):
        ports.acquire(entry.token, path)
    if not must_install or entry.deps_mode == "none":
        _warn_of_old_dependencies(project, entry, path, report)
    if not options.scripts:
        report.warn("no lifecycle scripts or set-up commands were run (--no-scripts)")
    if must_install and entry.deps_mode != "none":
        left_out.warn_of_unhandled_managers(project, path, report)
    _warn_of_inactive_hooks(project, path, report)
    project_hooks.warn(project_hooks.unfit_for_trees(project_hooks.read(project, path)), report)
    return Prepared(entry, deps)


def review(project: Project, entry: Entry, path: Path, options: PrepareOptions, report: Reporter) -> None:
    """For a tree that is ready, and may be in use: say what `prepare` would still do there, and verify the guard."""
    outdated.warn_of_unfinished_sync(project, entry, report)
    warnings_before = len(report.warnings)
    _warn_of_old_dependencies(project, entry, path, report)
    # The sync that such a warning asks for mends any damage too.
    if len(report.warnings) == warnings_before:
        damage.warn(project, entry, path, report)
    if options.scripts and (pending := scripts.pending_setup(project, entry)):
        first = next(iter(pending.values()))
        sync = outdated.sync_command(project, entry)
        report.warn(f"the set-up command `{first}` has not run in this tree. To run it:  {sync}")
    verify_guard(project, options.guard, report)


def verify_guard(project: Project, wish: GuardWish, report: Reporter) -> None:
    if wish == "skip":
        report.warn("the guard was neither installed nor checked (--no-guard)")
    elif wish == "install" or install.was_installed(project.state):
        install.ensure(project.repo, project.policy, project.shared_root, report)


def deps_options(project: Project, options: PrepareOptions) -> provision.Options:
    mode = options.deps or project.config.deps.mode
    shared = project.shared_root
    if options.scratch:
        # A verdict must not rest on a copy of the shared checkout's, which may have been edited.
        shared = None
        if mode == "copy":
            mode = "auto"
    return provision.Options(
        mode=mode,
        dirs=project.config.deps.dirs,
        scripts=options.scripts,
        shared=shared,
        storage=project.storage,
        prepared=options.from_spare,
        choices=outdated.expected(project).choices,
        strict=options.scratch or options.reinstall != "none",
    )


def _must_install(project: Project, entry: Entry, options: PrepareOptions) -> bool:
    if not entry.provisioned or options.reinstall != "none":
        return True
    wanted = options.deps or project.config.deps.mode
    return entry.deps_mode == "none" and wanted != "none"


def _record_choice_of_scripts(project: Project, entry: Entry, options: PrepareOptions) -> Entry:
    """Before anything runs, since a tree whose install or set-up failed gets removed too."""
    if options.scripts:
        return _record(project, entry, options, scripts_off=False) if entry.scripts_off else entry
    if entry.provisioned or entry.scripts_off:
        return entry
    return _record(project, entry, options, scripts_off=True)


def _install(
    project: Project, entry: Entry, path: Path, options: PrepareOptions, report: Reporter
) -> tuple[Entry, tuple[Deps, ...]]:
    as_installed = entry
    keep: tuple[Deps, ...] = ()
    if options.reinstall == "outdated":
        keep = tuple(outdated.examine(project, entry, path).current)
        if options.scripts:
            keep = tuple(deps for deps in keep if not freshness.lacks_scripts(deps))
    before = {(deps.dir, deps.manager): deps for deps in keep}
    if keep != entry.deps:
        # After a kill, what was half replaced must not pass for up to date.
        doubted = tuple(
            before.get((deps.dir, deps.manager)) or replace(deps, stamp="", key="") for deps in entry.deps
        )
        entry = _record(project, entry, options, deps=doubted)

    wanted = replace(deps_options(project, options), keep=keep)
    if not options.scratch:
        around = partial(reinstall.around_install, project, as_installed, options.from_spare, report)
        wanted = replace(wanted, around_install=around)
    mark = freshness.index_mark(path, outdated.expected(project))
    with runner.time_limit(options.deadline):
        done, complete = provision.provision(path, wanted, report)

    # The registry goes on saying how a kept project first got its dependencies.
    recorded = tuple(before[deps.dir, deps.manager] if deps.method == "kept" else deps for deps in done)
    changes = {"deps": recorded, "index_mark": mark if complete else freshness.NOT_ALL_INSTALLED}
    return _record(project, entry, options, **changes, deps_mode=wanted.mode, provisioned=True), done


def _lay_rescued_work_over(project: Project, entry: Entry, path: Path, report: Reporter) -> None:
    if entry.rescue:
        from wtsafe.rescue import dependency_work  # here, so that most creates don't load it

        dependency_work.lay_over(project, entry.rescue, path, report)


def _around_setup(
    project: Project, entry: Entry, path: Path, options: PrepareOptions
) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if options.scratch else reinstall.around_setup(project, entry, path)


def _record(project: Project, entry: Entry, options: PrepareOptions, **changes: Any) -> Entry:
    if options.scratch:
        return replace(entry, **changes)
    return registry.update(project.state, entry, **changes)


def _warn_of_old_dependencies(project: Project, entry: Entry, path: Path, report: Reporter) -> None:
    sync = outdated.sync_command(project, entry)
    if entry.deps_mode == "none":
        report.warn(f"this tree has no dependencies (--deps none). To get them:  {sync}")
    elif outdated.warn(project, entry, path, report):
        return
    elif any(map(freshness.lacks_scripts, entry.deps)):
        report.warn(f"its install scripts were never run (--no-scripts). To run them:  {sync}")


def _warn_of_inactive_hooks(project: Project, path: Path, report: Reporter) -> None:
    if "core.hookspath" not in project.repo.settings or project.shared is None:
        return
    hooks = Git(path).maybe("config", "--type=path", "core.hooksPath")
    if hooks and (project.shared.root / hooks).is_dir() and not (path / hooks).is_dir():
        advice = "; ".join(each.hooks_advice for each in discover.ECOSYSTEMS if each.hooks_advice)
        report.warn(
            f"the project's git hooks are inactive in this tree, because {hooks} is missing. "
            f"Run what makes it there ({advice})."
        )
