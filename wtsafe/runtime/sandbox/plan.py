"""Deciding what a confined command may write."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.errors import WtsafeError
from wtsafe.model import Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime import ports
from wtsafe.state import registry
from wtsafe.state.confined import ConfinedCaller


class OwnTree(Record, frozen=True):
    path: Path
    git_dir: Path
    branch: str  # empty if it has none
    token: str  # empty for a scratch tree
    temporary: tuple[Path, ...]  # its TMPDIR, if it has one

    @property
    def folders(self) -> tuple[Path, ...]:
        return (self.path, *self.temporary)


class RepositoryRights(Record, frozen=True):
    project: Project
    trees: tuple[OwnTree, ...]  # the first one holds the private refs


class Rights(Record, frozen=True):
    read_only: tuple[Path, ...]  # none is inside another, unless an own tree lies between them
    repositories: tuple[RepositoryRights, ...]  # those with an own tree, the confined tree's first

    @property
    def trees(self) -> list[OwnTree]:
        """Outer ones first."""
        return sorted((tree for each in self.repositories for tree in each.trees), key=lambda tree: tree.path)


def decide(projects: Sequence[Project], caller: ConfinedCaller, report: Reporter) -> Rights:
    """`projects` are the tree's own repository, then those inside and around it."""
    places = {layout.user_data()}
    repositories = []
    for project in projects:
        places |= _shared_places(project, report)
        own = []
        for worktree in project.worktrees():
            if tree := _as_own(project, worktree, caller):
                own.append(tree)
            elif not worktree.missing:
                places.add(worktree.path)
        if own:
            own.sort(key=lambda tree: (tree.path != caller.tree, not tree.path.is_relative_to(caller.tree)))
            repositories.append(RepositoryRights(project, tuple(own)))
    own_paths = {path for each in repositories for tree in each.trees for path in tree.folders}
    for lease in ports.leases():
        places.add(ports.holder_of(Path(lease.tmp)) or Path(lease.tmp))
    return Rights(_outermost(places, own_paths), tuple(repositories))


def removed(project: Project, tree: Path) -> WtsafeError:
    hint = f"To see what was rescued:  {project.command('restore')}"
    return WtsafeError("no_tree", f"{tree} was removed before the command could start.", hint)


def _shared_places(project: Project, report: Reporter) -> set[Path]:
    places = {project.repo.common_dir, project.storage.dir, project.outside_root}
    if project.shared_root:
        places.add(project.shared_root)
    needed = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
    if any(folder.is_relative_to(project.root) for folder in needed):
        report.warn(
            f"{project.root} must stay writable, so trees that are made there from now on are not protected. "
            "Give `trees.root` a folder of its own"
        )
    else:
        places.add(project.root)
    return places


def _as_own(project: Project, worktree: Worktree, caller: ConfinedCaller) -> OwnTree | None:
    if worktree.missing or worktree.path == project.shared_root:
        return None
    entry = registry.entry_in(worktree.git_dir)
    token = entry.token if entry else ""
    if not caller.owns(token, worktree.path):
        return None
    # A create that is still running may yet replace the folder, and the mount would go with it.
    if entry and entry.phase == "adding" and worktree.path != caller.tree:
        return None
    branch = (entry.branch or worktree.branch or "") if entry else ""
    if branch == project.protected:
        branch = ""
    if token:
        # Now, since a folder that is made later would be read-only.
        leases = [ports.acquire(token, worktree.path)]
    else:
        leases = [lease for lease in ports.leases() if Path(lease.tree) == worktree.path]
    temporary = tuple(Path(os.path.realpath(lease.tmp)) for lease in leases if os.path.isdir(lease.tmp))
    return OwnTree(worktree.path, worktree.git_dir, branch, token, temporary)


def _outermost(places: set[Path], own: set[Path]) -> tuple[Path, ...]:
    """Those that exist and need a mount of their own."""
    real = {Path(os.path.realpath(place)) for place in places if os.path.isdir(place)} - own
    needed = []
    for place in sorted(real):
        nearest = next((folder for folder in place.parents if folder in real or folder in own), None)
        if nearest is None or nearest in own:
            needed.append(place)
    return tuple(needed)
