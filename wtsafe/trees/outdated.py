"""Which of a registered tree's dependencies are out of date, and how to say so."""

from pathlib import Path

from wtsafe.deps import freshness
from wtsafe.deps.ecosystems.base import Choices, Machine
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.trees import hints, lookup


def expected(project: Project, machine: Machine | None = None) -> freshness.Expected:
    """Pass one `machine` for many trees, so that a program is asked for its version once."""
    config = project.config.deps
    choices = Choices(config.extras, config.requirements)
    return freshness.Expected(config.dirs, choices, machine or Machine(project.storage))


def examine(
    project: Project, entry: Entry, path: Path, machine: Machine | None = None
) -> freshness.Freshness:
    if entry.deps_mode == "none":
        return freshness.Freshness([], [])
    return freshness.examine(path, entry.deps, entry.index_mark, expected(project, machine))


def describe(outdated: freshness.Outdated) -> str:
    folder = "" if outdated.dir == "." else f" in {outdated.dir}"
    return f"the dependencies{folder} are out of date: {outdated.reason}."


def advice(project: Project, entry: Entry, outdated: freshness.Outdated) -> str:
    command = sync_command(project, entry)
    if any(deps.dir == outdated.dir and freshness.lacks_scripts(deps) for deps in entry.deps):
        command += " --no-scripts"
    if outdated.first:
        return f"{outdated.first} Then:  {command}"
    return f"To update them:  {command}"


def warn(project: Project, entry: Entry, path: Path, report: Reporter) -> bool:
    """Returns whether anything is out of date."""
    found = examine(project, entry, path).outdated
    for each in found:
        report.warn(f"{describe(each)} {advice(project, entry, each)}")
    return bool(found)


def warn_of_unfinished_sync(project: Project, entry: Entry, report: Reporter) -> None:
    if lookup.has_unfinished_sync(project, entry):
        command = project.command("sync", label(entry), *hints.as_owner(entry))
        report.warn(f"a sync of this tree has not finished, so files may be missing. Finish it:  {command}")


def sync_command(project: Project, entry: Entry) -> str:
    return project.command("deps", "sync", label(entry), *hints.as_owner(entry))
