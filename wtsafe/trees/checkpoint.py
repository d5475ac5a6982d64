"""Checkpoints: rescues of a tree that goes on living, taken before a command discards some of its work."""

from pathlib import Path

from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import dependency_work, inventory, rebuildable, records
from wtsafe.rescue.records import Rescue
from wtsafe.state import registry
from wtsafe.system import locks, mover
from wtsafe.text import count

KEPT = 20  # for each tree


def take(project: Project, before: str, *, commits: bool, ignored: bool) -> Rescue | None:
    """Save the tree that `project` was opened in, and leave it as it is. None if it has nothing to save.

    With `commits`, its commits are at stake even if no file is. With `ignored`, the ignored files that
    can't be rebuilt are copied to the archive.
    """
    root, git_dir = project.here.root, project.here.git_dir
    entry = registry.entry_in(git_dir)
    if entry is None or entry.phase != "ready":
        return None
    rescue_id = records.new_id()
    with inventory.take(project.repo, git_dir, root, project.protected_commits()) as found:
        unique = []
        if ignored:
            sifted = rebuildable.sift(found, project.shared_root, dependency_work.evidence(project, entry))
            # `git clean` leaves submodules alone.
            unique = [name for name in sifted.unique if name.rstrip("/") not in found.index]
        holds = []
        if changed := len(found.raw) + len(found.deleted):
            holds.append(count(changed, "changed file"))
        if found.staged:
            holds.append("staged changes")
        if commits:
            holds.append("commits")
        if unique:
            holds.append(count(len(unique), "ignored or nested item"))
        if not holds:
            return None
        details = records.Details(
            branch=entry.branch,
            tip=(project.repo.tip(entry.branch) or "") if entry.branch else "",
            path=str(root),
            holds=(*holds, f"from before {before}"),
            archive=str(records.make_archive(project, rescue_id)) if unique else "",
            git_dir=str(git_dir),
            base=entry.base,
            deps_mode=entry.deps_mode,
            parent=entry.parent,
        )
        record = records.save(project, found, rescue_id, "checkpoint", [], details).record
    for name in unique:
        mover.copy(root / name, Path(record.archive, "files", name))
    records.announce(project, record)
    _drop_oldest(project, record.path)
    return record


def _drop_oldest(project: Project, path: str) -> None:
    rescues = records.every(project, Reporter())
    of_tree = [record for record in rescues if record.reason == "checkpoint" and record.path == path]
    being_restored = {entry.rescue for entry in project.entries()}
    for record in of_tree[:-KEPT]:
        with locks.try_lock(records.lock_file(project, record.id)) as ours:
            if ours and record.id not in being_restored:
                records.drop(project, record)
