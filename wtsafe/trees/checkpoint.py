"""Checkpoints: rescues of a tree that goes on living, taken before a command discards some of its work."""

import dataclasses
import os
from collections.abc import Collection
from pathlib import Path, PurePath

from msgspec.structs import replace

from wtsafe.git import plumbing
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import dependency_work, inventory, rebuildable, records
from wtsafe.rescue.inventory import Inventory
from wtsafe.rescue.records import Rescue
from wtsafe.state import registry
from wtsafe.system import files, locks, mover
from wtsafe.text import count

KEPT = 20  # for each tree


def take(project: Project, before: str, *, commits: bool, doomed: Collection[str]) -> None:
    """Save the tree that `project` was opened in, if it has anything to save, and leave it as it is.

    With `commits`, its commits are at stake even if no file is. `doomed` are the paths that are
    about to be lost: what git mustn't hold of those is copied to the archive, unless it can be rebuilt.
    """
    entry = registry.entry_in(project.here.git_dir)
    if entry is None:
        return
    rescue_id = records.new_id()
    try:
        record = _save(project, entry, rescue_id, before, commits=commits, doomed=doomed)
    finally:
        # A hook can't wait for the branch's lock. If a removal took the tree meanwhile, its rescue
        # is whole, and this one may have seen only part.
        was_removed = not os.path.lexists(project.here.root / ".git")
        if was_removed:
            _abandon(project, rescue_id)
    if record and not was_removed:
        records.announce(project, record)
        _drop_oldest(project, record.path)


def _save(
    project: Project, entry: Entry, rescue_id: str, before: str, *, commits: bool, doomed: Collection[str]
) -> Rescue | None:
    root, git_dir = project.here.root, project.here.git_dir
    with inventory.take(project.repo, git_dir, root, project.protected_commits()) as found:
        to_copy = _to_archive(project, entry, found, doomed)
        holds = []
        if changed := len(found.raw) + len(found.deleted):
            holds.append(count(changed, "changed file"))
        if found.staged:
            holds.append("staged changes")
        if commits:
            holds.append("commits")
        if not holds and not to_copy:
            return None
        items = count(len(to_copy), "ignored or nested item")
        when = f"from before {before}"
        details = records.Details(
            branch=entry.branch,
            tip=(project.repo.tip(entry.branch) or "") if entry.branch else "",
            path=str(root),
            holds=(*holds, when),
            archive=str(records.make_archive(project, rescue_id)) if to_copy else "",
            git_dir=str(git_dir),
            base=entry.base,
            deps_mode=entry.deps_mode,
            parent=entry.parent,
        )
        if to_copy:
            # Saved first too, so that the rest is safe if the disk fills or the tool gives up on a long copy.
            so_far = replace(details, holds=(*holds, f"an unfinished copy of {items}", when))
            records.save(project, found, rescue_id, "checkpoint", [], so_far)
            for name, part in to_copy.items():
                mover.copy(root / name, Path(details.archive, part, name))
            details = replace(details, holds=(*holds, items, when))
        return records.save(project, found, rescue_id, "checkpoint", [], details).record


def _to_archive(project: Project, entry: Entry, found: Inventory, doomed: Collection[str]) -> dict[str, str]:
    """What git doesn't hold, is at stake and exists nowhere else, each with its folder in the archive."""
    going = {PurePath(name) for name in doomed}
    touched = going.union(*(path.parents for path in going))
    at_stake = []
    for name in found.rest:
        if name in found.index and plumbing.is_submodule(found.index[name]):
            continue  # git leaves its files alone
        path = PurePath(name)
        if path in touched or not going.isdisjoint(path.parents):
            at_stake.append(name)
    if not at_stake:
        return {}
    evidence = dependency_work.evidence(project, entry)
    ignored = rebuildable.sift(dataclasses.replace(found, rest=at_stake), project.shared_root, evidence)
    return dict.fromkeys(ignored.unique, "files") | dict.fromkeys(ignored.work, dependency_work.FOLDER)


def _abandon(project: Project, rescue_id: str) -> None:
    files.delete(records.archive(project, rescue_id))
    records.forget(project, rescue_id)


def _drop_oldest(project: Project, path: str) -> None:
    rescues = records.every(project, Reporter())
    of_tree = [record for record in rescues if record.reason == "checkpoint" and record.path == path]
    being_restored = {entry.rescue for entry in project.entries()}
    for record in of_tree[:-KEPT]:
        with locks.try_lock(records.lock_file(project, record.id)) as ours:
            if ours and record.id not in being_restored:
                records.drop(project, record)
