"""Whether a tree's dependencies are up to date. Every command asks here.

An install leaves a record. While that still describes the project, nothing more is read. Once it doesn't,
the ecosystem compares what is installed with what is asked for, so an agent's own install counts.
"""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Choices, Machine, Subproject
from wtsafe.errors import WtsafeError
from wtsafe.model import Deps, DepsMethod
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.text import some

_NO_SCRIPTS = "-no-scripts"  # ends the stamp of an install whose scripts were not run
# In place of `index_mark`, where a project was left without a record.
NOT_ALL_INSTALLED = "incomplete"


class Expected(NamedTuple):
    """What decides a tree's dependencies, besides its own files."""

    dirs: tuple[str, ...]
    choices: Choices
    machine: Machine


class Outdated(NamedTuple):
    dir: str
    reason: str
    first: str = ""  # what someone must do before `deps sync` can help


class Freshness(NamedTuple):
    current: list[Deps]  # a record for each project that is up to date
    outdated: list[Outdated]


def examine(tree: Path, recorded: tuple[Deps, ...], mark: str, expected: Expected) -> Freshness:
    """Judge every project of the tree. `mark` is the `index_mark` of its last install; 0.1 kept none."""
    result = Freshness([], [])
    try:
        added = _unrecorded(tree, recorded, mark, expected)
    except (WtsafeError, OSError) as error:
        added = []
        result.outdated.append(_unreadable(".", error))
    replaced = {(project.dir, project.ecosystem) for project in added}
    pairs: list[tuple[Subproject, Deps | None]] = []
    for deps in recorded:
        project = discover.recorded(tree, deps.dir, deps.manager)
        if project and (project.dir, project.ecosystem) not in replaced:
            project.choices = expected.choices
            pairs.append((project, deps))
    pairs += [(project, None) for project in added]
    for project, before in pairs:
        try:
            verdict = _judge(project, before, expected.machine)
        except (WtsafeError, OSError) as error:
            verdict = _unreadable(project.dir, error)
        if isinstance(verdict, Deps):
            result.current.append(verdict)
        elif verdict not in result.outdated:
            result.outdated.append(verdict)
    return result


def record(project: Subproject, machine: Machine, method: DepsMethod, *, scripts: bool) -> Deps:
    """What to remember of a project that has just been installed."""
    conditions = project.ecosystem.conditions(project, machine)
    return Deps(
        dir=project.dir,
        manager=project.manager.name,
        method=method,
        stamp=project.stamp if scripts else project.stamp + _NO_SCRIPTS,
        fingerprint=_fingerprint(project),
        conditions=",".join(f"{name}={digest(value, 8)}" for name, value in conditions.items() if value),
    )


def lacks_scripts(deps: Deps) -> bool:
    return deps.stamp.endswith(_NO_SCRIPTS)


def index_mark(tree: Path, expected: Expected) -> str:
    """Changes whenever git may have begun to track another project. Asking git costs a process."""
    checkout = layout.checkout_at(tree)
    with contextlib.suppress(OSError):
        if checkout:
            index = os.stat(checkout.git_dir / "index")
            return digest(ascii([index.st_size, index.st_mtime_ns, expected.dirs, expected.choices]), 12)
    return NOT_ALL_INSTALLED


def _unrecorded(tree: Path, recorded: tuple[Deps, ...], mark: str, expected: Expected) -> list[Subproject]:
    known = {(deps.dir, deps.manager) for deps in recorded}

    def is_known(project: Subproject) -> bool:
        return (project.dir, project.manager.name) in known

    if mark != NOT_ALL_INSTALLED and mark == index_mark(tree, expected):
        # An edit that is not yet staged can make a project of these folders.
        folders = expected.dirs or (".",)
        if all(is_known(each) for folder in folders for each in discover.at(tree, folder, Reporter())):
            return []
    added = []
    for project in discover.find(tree, expected.dirs, Reporter(), expected.choices):
        never_asked_for = not mark and project.ecosystem.is_new(project)
        if not is_known(project) and not never_asked_for:
            added.append(project)
    return added


def _judge(project: Subproject, before: Deps | None, machine: Machine) -> Deps | Outdated:
    ecosystem = project.ecosystem
    if not project.is_installed():
        # Whoever chose --no-scripts must not be sent to run it unawares.
        if before is None and ecosystem.runs_code_anyway(project):
            return Outdated(project.dir, f"the {project} is not installed, and installing it runs its code")
        return Outdated(project.dir, f"the {project} is not installed")
    if damage := ecosystem.damage(project):
        return Outdated(project.dir, damage)
    if before and not before.stamp:
        return Outdated(project.dir, "the last install did not finish")
    if before and (changed := _changed_condition(project, before, machine)):
        return Outdated(project.dir, f"the install was made with other {changed}")
    same_inputs = before is not None and project.stamp == before.stamp.removesuffix(_NO_SCRIPTS)
    # Release 0.1 recorded only the stamp.
    untouched = before is not None and before.fingerprint in ("", _fingerprint(project))
    if before and same_inputs and untouched and not before.problem:
        return before
    if conflict := ecosystem.lock_conflict(project):
        return Outdated(project.dir, conflict, relock_advice(project))
    if before and same_inputs and untouched:
        return Outdated(project.dir, before.problem)
    if before and before.problem and (lost := ecosystem.lost_downloads(project, machine, built=True)):
        return Outdated(project.dir, f"{project.manager.name} left out {some(lost)}")
    if before and not before.fingerprint and ecosystem.has_own_scripts(project):
        return Outdated(project.dir, "its install scripts may have changed")
    if difference := ecosystem.differences(project):
        return Outdated(project.dir, difference)
    return record(project, machine, "install", scripts=not (before and lacks_scripts(before)))


def relock_advice(project: Subproject) -> str:
    if not project.manager.relock:
        return "Update the lockfile."
    where = "the tree" if project.dir == "." else project.dir
    return f"Run `{' '.join(project.manager.relock)}` in {where}, and commit the lockfile."


def _changed_condition(project: Subproject, before: Deps, machine: Machine) -> str:
    if not before.conditions:
        return ""
    then = dict(part.rpartition("=")[::2] for part in before.conditions.split(","))
    for name, value in project.ecosystem.conditions(project, machine).items():
        if value and name in then and then[name] != digest(value, 8):
            return name
    return ""


def _fingerprint(project: Subproject) -> str:
    return digest(ascii([project.ecosystem.fingerprint(project)]), 16)


def _unreadable(folder: str, error: WtsafeError | OSError) -> Outdated:
    reason = error.message if isinstance(error, WtsafeError) else str(error)
    return Outdated(folder, reason.rstrip("."), "Correct that.")
