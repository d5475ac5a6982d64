"""The merges of one tree's sync: git's own, and then those of manifests and lockfiles that both sides changed."""

import posixpath
import shlex
from typing import NamedTuple

from msgspec.structs import replace

from wtsafe.deps import discover
from wtsafe.deps.ecosystems.base import Manager
from wtsafe.deps.ecosystems.manifest_format import ManifestFormat
from wtsafe.deps.ecosystems.manifests import MANIFEST_BYTES
from wtsafe.errors import WtsafeError
from wtsafe.git import plumbing, versions
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.syncing import lockfiles, manifests, merging
from wtsafe.syncing.merging import Merged, Sides
from wtsafe.syncing.options import SyncOptions
from wtsafe.text import some


class Contested(NamedTuple):
    """A file that both sides changed, and still have: its index entry in each tree."""

    path: str
    base: list[str]
    ours: list[str]
    theirs: list[str]


class Merger:
    def __init__(self, project: Project, git: Git, options: SyncOptions, report: Reporter) -> None:
        self.project = project
        self.git = git
        self.options = options
        self.report = report
        self._done: dict[Sides, Merged] = {}

    def merge(self, sides: Sides, commits: tuple[str, str] | None = None) -> Merged:
        """With the `commits` of the two sides, git finds the base, which may be a blend of several."""
        if sides.ours in (sides.base, sides.theirs):
            return Merged(sides.theirs)
        if sides.theirs == sides.base:
            return Merged(sides.ours)
        if sides not in self._done:
            merged = merging.of_commits(self.git, *commits) if commits else merging.of_trees(self.git, sides)
            self._done[sides] = self._with_dependencies(merged, sides)
        return self._done[sides]

    def _with_dependencies(self, merged: Merged, sides: Sides) -> Merged:
        ours = merging.changes(self.git, sides.base, sides.ours)
        names = discover.project_signs()
        paths = [path for path in ours if posixpath.basename(path) in names]
        paths = [path for path in paths if discover.may_be_in_a_project(path)]
        if not paths:
            return merged
        theirs = merging.changes(self.git, sides.base, sides.theirs)
        base = merging.changes(self.git, sides.ours, sides.base)
        contested = [
            Contested(path, base[path], ours[path], theirs[path])
            for path in paths
            if _is_file(ours[path]) and _is_file(theirs.get(path, [])) and ours[path] != theirs[path]
        ]
        for file in contested:
            if kind := _manifest_format(file.path):
                merged = self._merge_manifest(merged, file, kind)

        locks = {file.path: found for file in contested if (found := _locked_by(file.path))}
        # Locking takes time, which is wasted on a merge that a conflict will stop.
        is_futile = bool(merged.conflicts.keys() - locks.keys()) and not self.options.resolve
        for file in contested:
            if file.path not in locks:
                continue
            kind, manager = locks[file.path]
            if any(_goes_into(file.path, kind, path) for path in merged.conflicts):
                merged = self._leave_lockfile(merged, file, manager, "its manifest conflicts.")
            elif any(_goes_into(file.path, kind, path) for path in ours):
                merged = self._settle(merged, file.path, file.theirs)
                merged = merged if is_futile else self._relock(merged, file, manager, sides)
            elif file.path in merged.conflicts:
                # From the parent's lockfile, nothing would be left of what the branch did.
                merged = self._leave_lockfile(
                    merged, file, manager, "the branch's manifests don't say what it changed."
                )
            elif not is_futile:
                merged = self._relock(merged, file, manager, sides)
        return merged

    def _merge_manifest(self, merged: Merged, file: Contested, kind: ManifestFormat) -> Merged:
        if not _is_file(file.base):
            return merged
        blobs = [plumbing.oid_of(lines) for lines in (file.base, file.ours, file.theirs)]
        contents = versions.read_blobs(self.git, blobs, MANIFEST_BYTES)
        try:
            texts = manifests.Texts(*(contents[blob].decode() for blob in blobs))
        except (KeyError, UnicodeDecodeError):  # too large, or no text
            return merged
        try:
            text = manifests.merge(self.git, kind, texts)
        except manifests.DependencyClash as clash:
            # Even where git saw no conflict, because the two lines are far apart.
            note = f"Both sides changed {some(clash.packages)} in {file.path}, in different ways."
            return _unsettle(merged, file, note)
        if text is None:
            return merged
        blob = self.git("hash-object", "-w", "--no-filters", "--stdin", input=text.encode())
        return self._settle(merged, file.path, [f"{plumbing.mode_of(file.theirs)} {blob} 0"])

    def _relock(self, merged: Merged, file: Contested, manager: Manager, sides: Sides) -> Merged:
        scripts = self.options.scripts
        try:
            done = lockfiles.relock(self.project, merged.tree, file.path, sides, self.report, scripts=scripts)
        except WtsafeError as error:
            return self._leave_lockfile(merged, file, manager, f"{error.message.rstrip()}\n")
        if done.moved:
            warning = f"locking {file.path} again moved {some(done.moved)}. If that matters, pin the version"
            merged = replace(merged, warnings=(*merged.warnings, warning))
        return self._settle(merged, file.path, [f"{plumbing.mode_of(file.theirs)} {done.blob} 0"])

    def _leave_lockfile(self, merged: Merged, file: Contested, manager: Manager, why: str) -> Merged:
        """Nobody edits a lockfile's markers by hand. The agent gets the parent's, for its manager to work on."""
        note = (
            f"{file.path} can't be locked again: {why} When resolving, it starts as the parent's: "
            f"run `{shlex.join(manager.relock)}` beside it before you add it."
        )
        return _unsettle(self._settle(merged, file.path, file.theirs), file, note.replace("\n ", "\n"))

    def _settle(self, merged: Merged, path: str, entry: list[str]) -> Merged:
        conflicts = {other: stages for other, stages in merged.conflicts.items() if other != path}
        return replace(
            merged, tree=merging.with_files(self.git, merged.tree, {path: entry}), conflicts=conflicts
        )


def _unsettle(merged: Merged, file: Contested, note: str) -> Merged:
    stages = (
        merging.at_stage(file.base, 1) + merging.at_stage(file.ours, 2) + merging.at_stage(file.theirs, 3)
    )
    return replace(merged, conflicts=merged.conflicts | {file.path: stages}, notes=(*merged.notes, note))


def _is_file(lines: list[str]) -> bool:
    return bool(lines) and plumbing.mode_of(lines).startswith("100")


def _manifest_format(path: str) -> ManifestFormat | None:
    name = posixpath.basename(path)
    for ecosystem in discover.ECOSYSTEMS:
        kind = ecosystem.manifest_format() if name in ecosystem.manifests else None
        if kind and kind.name == name:
            return kind
    return None


def _locked_by(path: str) -> tuple[ManifestFormat, Manager] | None:
    """For a lockfile that can be made again: the manifests that it is made from, and a manager that does so."""
    for ecosystem in discover.ECOSYSTEMS:
        for manager in ecosystem.managers:
            can_relock = posixpath.basename(path) in manager.lockfiles and manager.relock
            if can_relock and (kind := ecosystem.manifest_format()):
                return kind, manager
    return None


def _goes_into(lockfile: str, kind: ManifestFormat, path: str) -> bool:
    """Whether this is a manifest beside the lockfile, or below it as a workspace member's is."""
    folder = lockfile.removesuffix(posixpath.basename(lockfile))
    return path.startswith(folder) and posixpath.basename(path) in (kind.name, *kind.also_locked)
