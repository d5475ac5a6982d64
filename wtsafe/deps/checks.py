"""The command that runs a checkout's tests, as far as its files tell."""

import posixpath
import shlex
from pathlib import Path

from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Choices, Ecosystem
from wtsafe.git import tracked
from wtsafe.progress import Reporter


def guess(top: Path, dirs: tuple[str, ...], choices: Choices) -> str:
    """One shell line for every project that has tests; empty if none has. Nothing is run."""
    found = []
    for project in discover.find(top, dirs, Reporter(), choices):
        found.append((project.dir, project.ecosystem.check_command(project)))
    for ecosystem in discover.ECOSYSTEMS:
        if ecosystem.build_check:
            found += [(folder, ecosystem.build_check) for folder in _outermost_builds(top, ecosystem)]
    return " && ".join(_in_folder(folder, command) for folder, command in found if command)


def _outermost_builds(top: Path, ecosystem: Ecosystem) -> list[str]:
    folders = set()
    for path in tracked.ending_in(top, discover.sign_names()):
        folder, name = posixpath.split(path)
        if name == ecosystem.build_files[0] and discover.may_be_in_a_project(path):
            folders.add(Path(folder))
    return sorted(str(folder) for folder in folders if folders.isdisjoint(folder.parents))


def _in_folder(folder: str, command: str) -> str:
    if folder == ".":
        return command
    # With "./", cd neither reads the name as an option nor looks in CDPATH.
    return f"(cd {shlex.quote(f'./{folder}')} && {command})"
