"""Choosing a new tree's folder, and recording the intent to make it."""

import os
from pathlib import Path

import msgspec

from wtsafe import layout
from wtsafe.errors import Refused
from wtsafe.git.gateway import Git
from wtsafe.git.repository import Repository
from wtsafe.model import Entry
from wtsafe.names import digest, folder_name
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import registry
from wtsafe.system import files


def register(project: Project, entry: Entry, place: Path | None, report: Reporter) -> Entry:
    """Store `entry` with its path: `place`, or else a free one under the root."""
    if place and (files.children(place) or os.path.isfile(place) or os.path.islink(place)):
        raise Refused(
            "path_taken", f"{place} exists, and is not an empty folder.", "Move it away, then try again."
        )
    if place:
        _keep_out_of_status(place)
    elif _keep_out_of_status(project.root):
        report.warn(
            f"the trees' root, {project.root}, is inside a checkout. It is now excluded from git, but test "
            "runners there will find the trees, a tree can load that checkout's node_modules, and "
            "`git clean -ffdx` deletes them"
        )
    known = {str(worktree.path).casefold() for worktree in project.worktrees()}
    with registry.edit(project.state) as stored:
        stored.trees = [other for other in stored.trees if other.token != entry.token]
        path = place or _free_path(
            project, entry.branch, known | {other.path.casefold() for other in stored.trees}
        )
        entry = msgspec.structs.replace(entry, path=str(path))
        stored.trees.append(entry)
    return entry


def _free_path(project: Project, branch: str, taken: set[str]) -> Path:
    path = usual = project.root / (project.config.trees.prefix + folder_name(branch))
    while str(path).casefold() in taken or os.path.lexists(path):
        path = usual.with_name(f"{usual.name}-{digest(f'{project.repo.common_dir} {path}')}")
    return path


def _keep_out_of_status(folder: Path) -> bool:
    """If a checkout lies around `folder`, have git ignore it there. True the first time."""
    around = layout.find_checkout(folder.parent)
    if around is None or around.root == around.git_dir:
        return False
    repository = Repository(around.common_dir)
    if repository.bare and not around.linked:
        return False
    relative = folder.relative_to(around.root).as_posix()
    if around.linked and Git(around.root).maybe("check-ignore", "-q", f"./{relative}/") is not None:
        return False
    return repository.exclude(relative)
