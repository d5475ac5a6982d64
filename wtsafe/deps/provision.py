"""Giving every project in a tree its own dependencies."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps import after_install, discover, install, managers
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems.node import copy, modules
from wtsafe.deps.store import entries, key
from wtsafe.deps.store import fill as store_fill
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.model import Deps, DepsMethod, DepsMode, Record
from wtsafe.progress import Reporter
from wtsafe.system import files

# A requirement that pip builds by running its code, even when told to take only wheels.
_RUNS_CODE = r"(?m)^\s*(-[erc]|--(editable|requirement|no-binary)|[./]|[^#\s-][^#\n]*/)"
_NO_SCRIPTS = "-no-scripts"  # ends the stamp of an install whose scripts were not run


class Options(Record, frozen=True):
    mode: DepsMode
    dirs: tuple[str, ...]
    scripts: bool
    shared: Path | None
    storage: Storage
    prepared: Path | None = None  # a claimed spare's copies of store entries
    keep: tuple[Deps, ...] = ()  # projects to leave alone, if they are still as recorded here


def provision(tree: Path, options: Options, report: Reporter) -> tuple[Deps, ...]:
    """Replace the dependencies of every project in the tree. Safe to repeat after a failure or a kill."""
    if options.mode == "none":
        return ()
    found = discover.find(tree, options.dirs, report)
    started = time.time_ns()
    done = []
    ran_programs = False
    for project in found:
        if kept := next((deps for deps in options.keep if _is_current(project, deps)), None):
            done.append(Deps(kept.dir, kept.manager, "kept", kept.stamp, kept.key))
        elif (
            project.manager is managers.PIP
            and not options.scripts
            and re.search(_RUNS_CODE, project.lock_text)
        ):
            report.warn(f"the {project} was not installed: that could run its code, and scripts are off.")
        else:
            stamp = project.stamp + ("" if options.scripts else _NO_SCRIPTS)
            with _replacing(project, options.storage):
                method, name, ran = _provide(project, options, report)
            # A project with nothing to install gets no folder from its manager.
            if not project.is_installed():
                (project.path / project.manager.folder).mkdir()
            if ran or method == "copy":
                after_install.check_links(project, report)
            ran_programs |= ran
            done.append(Deps(project.dir, project.manager.name, method, stamp, name))
    after_install.hide_outputs(tree, found, report)
    if ran_programs:
        after_install.report_changes(tree, started, report)
    return tuple(done)


def outdated(tree: Path, recorded: tuple[Deps, ...]) -> list[str]:
    """The folders whose manifests or lockfile have changed, or whose dependencies are gone."""
    stale = []
    for deps in recorded:
        manager = managers.MANAGERS.get(deps.manager)
        try:
            if manager and not _is_current(Subproject(tree, deps.dir, manager), deps):
                stale.append(deps.dir)
        except (WtsafeError, OSError):
            stale.append(deps.dir)
    return list(dict.fromkeys(stale))


def lacks_scripts(deps: Deps) -> bool:
    return deps.stamp.endswith(_NO_SCRIPTS)


def fill(checkout: Path, options: Options, report: Reporter) -> tuple[str, ...]:
    """Fill the store for every project of a throw-away checkout that can be stored. Returns their keys.

    It leaves no dependencies in the checkout, and runs no script that can read the project.
    """
    keys = []
    for project in discover.find(checkout, options.dirs, report) if options.mode == "auto" else ():
        if name := key.compute(project, options.scripts, options.storage):
            try:
                with contextlib.suppress(store_fill.Unusable):
                    if store_fill.ensure(project, name, options.scripts, options.storage, report):
                        keys.append(name)
            finally:
                store_fill.clear(project)
    return tuple(dict.fromkeys(keys))


def prepare(storage: Storage, keys: tuple[str, ...], into: Path) -> tuple[str, ...]:
    """Make a verified copy of each entry at `into/<key>`, for a spare. Returns the keys that it copied."""
    return tuple(name for name in keys if entries.prepare(storage, name, into))


def _is_current(project: Subproject, deps: Deps) -> bool:
    same = (project.dir, project.manager.name) == (deps.dir, deps.manager)
    return same and project.is_installed() and project.stamp == deps.stamp.removesuffix(_NO_SCRIPTS)


def _provide(project: Subproject, options: Options, report: Reporter) -> tuple[DepsMethod, str, bool]:
    """Returns the method, the store key, and whether a manager or a script ran."""
    if not project.lockfile:
        report.warn(f"the {project} has no lockfile, so trees may get different versions. Commit one.")
    if options.mode == "copy":
        if copy.is_possible(project):
            return "copy", "", _borrow(project, options, report)
        report.warn(f"`--deps copy` needs npm and a lockfile, so the {project} is installed.")
    try:
        if options.mode == "auto" and (through_store := _through_store(project, options, report)):
            return through_store
        store_fill.clear(project)
        install.install(project, options.scripts, options.storage, report)
    except install.InstallFailed as failure:
        if not (options.mode == "auto" and failure.unreachable and copy.is_possible(project)):
            raise
        store_fill.clear(project)
        try:
            _borrow(project, options, report)
        except WtsafeError as error:
            message = (
                f"{failure.message}\nThe registry can't be reached, and no copy can stand in: {error.message}"
            )
            raise WtsafeError(failure.code, message, failure.hint) from None
        report.warn(f"the registry can't be reached, so the {project} was copied from the shared checkout.")
        return "copy", "", True
    return "install", "", True


def _borrow(project: Subproject, options: Options, report: Reporter) -> bool:
    scripted = copy.copy(project, options.shared, report)
    return options.scripts and install.replay(project, scripted, report)


def _through_store(
    project: Subproject, options: Options, report: Reporter
) -> tuple[DepsMethod, str, bool] | None:
    name = key.compute(project, options.scripts, options.storage)
    if name is None:
        return None
    try:
        method, unbuilt = store_fill.obtain(
            project, name, options.scripts, options.storage, options.prepared, report
        )
    except store_fill.Unusable as reason:
        if reason.args:
            report.warn(f"the store is not used: {reason}")
        return None
    try:
        ran = options.scripts and install.replay(project, unbuilt, report)
    except install.InstallFailed:
        report.info(f"a script failed, so the {project} gets a plain install.")
        return None
    return method, name, ran or method == "install"


@contextlib.contextmanager
def _replacing(project: Subproject, storage: Storage) -> Iterator[None]:
    """Start from nothing, but put the old dependencies back if the new ones can't be had."""
    old = [name for name in modules.folders(project) if os.path.lexists(project.path / name)]
    if not old:
        yield
        return
    with entries.staging_folder(storage, project.path) as aside:
        for index, name in enumerate(old):
            try:
                os.rename(project.path / name, aside / str(index))
            except OSError:  # another filesystem
                files.delete(project.path / name)
        try:
            yield
        except BaseException:
            store_fill.clear(project)
            for kept in files.children(aside):
                os.rename(kept, project.path / old[int(kept.name)])
            raise
