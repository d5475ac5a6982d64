"""Giving every project in a tree its own dependencies."""

import contextlib
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wtsafe.deps import after_install, discover, freshness, install_times
from wtsafe.deps.ecosystems.base import Choices, Machine, NotMovable, StoreUnusable, Subproject
from wtsafe.deps.ecosystems.runner import InstallFailed, PartlyInstalled
from wtsafe.deps.replace import replacing
from wtsafe.deps.store import entries, families, key
from wtsafe.deps.store.fill import WantedEntry, ensure, obtain
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.model import Deps, DepsMethod, DepsMode, Record
from wtsafe.progress import Reporter
from wtsafe.text import some


class Options(Record, frozen=True):
    mode: DepsMode
    dirs: tuple[str, ...]
    scripts: bool
    shared: Path | None
    storage: Storage
    prepared: Path | None = None  # a claimed spare's dependencies
    keep: tuple[Deps, ...] = ()  # projects to leave alone
    choices: Choices = Choices()
    # For a check tree and `deps sync`: a project that can't be brought up to date is an error.
    strict: bool = False
    # Entered before a project's old dependencies go, to rescue any work in them.
    around_install: Callable[[Subproject], AbstractContextManager[object]] = contextlib.nullcontext


class Provisioned(NamedTuple):
    deps: tuple[Deps, ...]
    complete: bool  # no project was left out


class _Provided(NamedTuple):
    method: DepsMethod
    ran_programs: bool  # a manager or a script
    key: str = ""
    problem: str = ""
    left_files: bool = False  # outside the dependency folders, though no program ran


def provision(tree: Path, options: Options, report: Reporter) -> Provisioned:
    """Replace the dependencies of every project in the tree. Safe to repeat after a failure or a kill."""
    if options.mode == "none":
        return Provisioned((), complete=True)
    found = discover.find(tree, options.dirs, report, options.choices)
    started = time.time_ns()
    machine = Machine(options.storage)
    keep = {(deps.dir, deps.manager): deps for deps in options.keep}
    done = []
    ran_programs = False
    for project in found:
        if kept := keep.get((project.dir, project.manager.name)):
            done.append(replace(kept, method="kept"))
        elif provided := _install(project, options, report):
            ran_programs |= provided.ran_programs or provided.left_files
            deps = freshness.record(project, machine, provided.method, scripts=options.scripts)
            done.append(replace(deps, key=provided.key, problem=provided.problem))
    after_install.hide_outputs(tree, found, report)
    if ran_programs:
        after_install.report_changes(tree, started, report)
    return Provisioned(tuple(done), complete=len(done) == len(found))


def fill(checkout: Path, options: Options, report: Reporter) -> tuple[str, ...]:
    """Fill the store for every project of a throw-away checkout that can be stored. Returns their keys.

    It leaves no dependencies in the checkout, and runs no script that can read the project.
    """
    if options.mode != "auto":
        return ()
    keys = []
    for project in discover.find(checkout, options.dirs, report, options.choices):
        wanted = _wanted_entry(project, options)
        if wanted is None:
            continue
        try:
            with contextlib.suppress(StoreUnusable):
                if ensure(wanted, report):
                    keys.append(wanted.key)
        finally:
            project.delete_outputs()
    return tuple(dict.fromkeys(keys))


def prepare(storage: Storage, keys: tuple[str, ...], into: Path) -> tuple[str, ...]:
    """Make a verified copy of each entry at `into/<key>`, for a spare. Returns the keys that it copied."""
    into.mkdir(parents=True, exist_ok=True)
    with install_times.recording(into, into):
        return tuple(name for name in keys if entries.prepare(storage, name, into))


def _install(project: Subproject, options: Options, report: Reporter) -> _Provided | None:
    """None if the project is left out, with a warning."""
    _ = project.stamp  # taken now, because an install may change the files
    try:
        if not options.scripts and (why := project.ecosystem.runs_code_anyway(project)):
            report.warn(
                f"the {project} was not installed: that could run its code, and scripts are off ({why})."
            )
            return None
        conflict = _check_lockfile(project, options, report)
        if conflict and options.mode == "auto":
            options = replace(options, mode="install")  # what it gives isn't fixed by the store's key
        with options.around_install(project), replacing(project, options.storage):
            provided = _provide(project, options, report)
            # A project with nothing to install gets no folder from its manager.
            if not project.is_installed():
                (project.path / project.ecosystem.folder).mkdir()
            if provided.ran_programs or provided.method == "copy":
                after_install.check_links(project, report)
    except WtsafeError as error:
        if options.strict or not project.ecosystem.is_new(project):
            raise
        report.warn(
            f"the {project} is NOT installed, so commands here may run another copy of it: {error.message}\n"
            "Fix that, then run `wtsafe deps sync` in the tree."
        )
        return None
    lost = _report_lost_downloads(project, options, provided, report)
    return provided._replace(problem=conflict or provided.problem or lost)


def _report_lost_downloads(
    project: Subproject, options: Options, provided: _Provided, report: Reporter
) -> str:
    if provided.method in ("store", "spare"):  # which hold none that is incomplete
        return ""
    # On the way through the store, a failing script doesn't remove its package.
    built = options.scripts and not provided.key
    lost = project.ecosystem.lost_downloads(project, Machine(options.storage), built=built)
    if not lost:
        return ""
    problem = f"{project.manager.name} left out {some(lost)}"
    report.warn(
        f"the {project} is incomplete: {problem}, probably because a download failed. "
        "To try again, run `wtsafe deps sync` in the tree."
    )
    return problem


def _check_lockfile(project: Subproject, options: Options, report: Reporter) -> str:
    """Some frozen installs accept a lockfile that disagrees with its manifest. Returns how it does."""
    conflict = project.ecosystem.lock_conflict(project)
    if conflict:
        message = f"the lockfile of the {project} is out of date: {conflict}."
        if options.strict:
            raise InstallFailed("install_failed", message, freshness.relock_advice(project))
        report.warn(f"{message} {freshness.relock_advice(project)}")
    return conflict


def _provide(project: Subproject, options: Options, report: Reporter) -> _Provided:
    ecosystem = project.ecosystem
    if not project.lockfile:
        report.warn(f"the {project} has no lockfile, so trees may get different versions. Commit one.")
    if options.mode == "copy":
        if ecosystem.can_copy(project):
            return _Provided("copy", ran_programs=_copy_from_shared(project, options, report))
        needs = ", or ".join(each.copy_needs for each in discover.ECOSYSTEMS if each.copy_needs)
        report.warn(f"`--deps copy` needs {needs}, so the {project} is installed.")
    try:
        ready = _move_from_spare if project.manager.movable else _through_store
        if options.mode == "auto" and (provided := ready(project, options, report)):
            return provided
        project.delete_outputs()
        ecosystem.install(project, options.storage, report, scripts=options.scripts)
    except PartlyInstalled as failure:
        if options.strict:
            raise
        report.warn(f"the {project} is only PARTLY installed, so its tests may mislead: {failure.message}")
        return _Provided("install", ran_programs=True, problem="part of the install failed")
    except InstallFailed as failure:
        if options.mode == "auto" and failure.unreachable and ecosystem.can_copy(project):
            return _copy_instead(project, failure, options, report)
        raise
    return _Provided("install", ran_programs=True)


def _copy_instead(
    project: Subproject, failure: InstallFailed, options: Options, report: Reporter
) -> _Provided:
    project.delete_outputs()
    try:
        _copy_from_shared(project, options, report)
    except WtsafeError as error:
        cause = f"The registry can't be reached, and no copy can stand in: {error.message}"
        raise WtsafeError(failure.code, f"{failure.message}\n{cause}", failure.hint) from None
    report.warn(f"the registry can't be reached, so the {project} was copied from the shared checkout.")
    return _Provided("copy", ran_programs=True)


def _copy_from_shared(project: Subproject, options: Options, report: Reporter) -> bool:
    """Returns whether any script ran."""
    unbuilt = project.ecosystem.copy(project, options.shared, report)
    return options.scripts and project.ecosystem.run_scripts(project, unbuilt, report)


def _wanted_entry(project: Subproject, options: Options) -> WantedEntry | None:
    computed = key.of(project, options.storage, scripts=options.scripts)
    if computed is None:
        return None
    name = families.best_key(project, options.storage, computed)
    return WantedEntry(project, options.storage, name, options.scripts, computed)


def _through_store(project: Subproject, options: Options, report: Reporter) -> _Provided | None:
    """None if the project needs a plain install."""
    wanted = _wanted_entry(project, options)
    if wanted is None:
        return None
    try:
        method, unbuilt = obtain(wanted, options.prepared, report)
    except StoreUnusable as reason:
        if reason.args:
            report.warn(f"the store is not used: {reason}")
        return None
    try:
        ran_scripts = options.scripts and project.ecosystem.run_scripts(project, unbuilt, report)
    except InstallFailed:
        report.info(f"a script failed, so the {project} gets a plain install.")
        return None
    return _Provided(method, ran_programs=ran_scripts or method == "install", key=wanted.key)


def _move_from_spare(project: Subproject, options: Options, report: Reporter) -> _Provided | None:
    """None if the project needs a plain install. A spare's was made with scripts on."""
    if options.prepared is None or not options.scripts:
        return None
    from wtsafe.deps.movable import claim  # here, so that most creates don't load it

    try:
        found = claim.find(project, options.storage, options.prepared)
        if found is None:
            return None
        folder, install = found
        keep_builds = claim.move_in(project, folder, install)
        ran_programs = project.ecosystem.finish_move(
            project, options.storage, install.unbuilt, report, keep_builds=keep_builds
        )
    except (NotMovable, WtsafeError, OSError) as reason:
        cause = str(reason).partition("\n")[0].rstrip(".:")
        report.info(f"the {project} gets a plain install, in place of the spare's: {cause}.")
        return None
    for warning in install.warnings:
        report.warn(warning)
    return _Provided("spare", ran_programs=ran_programs, left_files=bool(install.by_products))
