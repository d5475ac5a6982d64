"""Saving what is unique in a tree that is being removed. Run again, it goes on from where a kill left it.

1. The tree is renamed. From then on, no write by its path can slip in behind the snapshot.
2. What is unique is saved. If that fails, the tree is renamed back.
3. A second rename marks it as saved. Only then may anything be deleted.
"""

import contextlib
import json
import os
from pathlib import Path

import msgspec

from wtsafe import parsing
from wtsafe.git import history, private_refs, worktrees
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import dependency_work, inventory, rebuildable, records
from wtsafe.rescue.inventory import Inventory
from wtsafe.rescue.records import NestedRemoval, Rescue
from wtsafe.system import busy, disk, files, mover
from wtsafe.text import count, some
from wtsafe.trees import local_settings, remove_branch
from wtsafe.trees.remove_checks import RemoveOptions

COMMITS_BEFORE_SYNC = "its commits as they were before a sync"
_NESTED_FILE = "wtsafe-inner.json"


def folder_while_saving(entry: Entry, path: Path) -> Path:
    # Beside the tree: on its filesystem, and with its relative links still leading where they did.
    return path.with_name(f".wtsafe-removing-{entry.token}")


def folder_once_saved(entry: Entry, path: Path) -> Path:
    return path.with_name(f".wtsafe-removed-{entry.token}")


def save(
    project: Project, entry: Entry, worktree: Worktree, options: RemoveOptions, report: Reporter
) -> None:
    """Take the tree away from its path, and rescue it under the ID `entry.rescue` if it holds anything unique."""
    folder = folder_while_saving(entry, worktree.path)
    saved = folder_once_saved(entry, worktree.path)
    if folder.exists():
        take_back(project, entry, folder)
    elif not worktree.missing:
        os.rename(worktree.path, folder)
    else:
        if not saved.exists() and records.find(project, entry.rescue) is None:
            # The files are gone, but git may still have an index and commits for the tree.
            with inventory.take(project.repo, worktree.git_dir, None, []) as found:
                _snapshot(project, entry, worktree, found, [], options)
        return

    # A process whose current folder is in there moved with it, and can write at any time.
    workers = busy.workers_in(folder, "open files")
    with inventory.take(
        project.repo, worktree.git_dir, folder, _ignore_rules(project, entry, worktree)
    ) as found:
        ignored = rebuildable.sift(found, project.shared_root, dependency_work.evidence(project, entry))
        holds = []
        if ignored.unique:
            holds.append(count(len(ignored.unique), "ignored or nested item"))
        if ignored.work:
            holds.append(dependency_work.summary(ignored.work))
        if workers:
            holds.append("the whole folder, which was in use")
        # Every tree gets the settings again, and they may hold a token.
        minor = [name for name in ignored.minor if not local_settings.is_setting(name)]
        only_trifles = not holds and not found.dirty and (minor or found.modes)
        if options.force and only_trifles:
            holds.append("file modes, empty folders or copied files")
        record = _snapshot(project, entry, worktree, found, holds, options)

    archive = records.archive(project, entry.rescue) / "files"
    to_archive = sorted(set(found.rest) - set(ignored.rebuildable))
    dependency_work.take(folder, ignored.work, archive.parent)
    if record and workers:
        report.warn(
            f"{busy.describe(workers)} still works in the tree; what it writes there goes to {archive}"
        )
        mover.transfer(folder, archive)
    elif record and not all(mover.can_move(folder / name) for name in to_archive):
        # Another user's folder can't leave the one that it is in.
        mover.transfer(folder, archive)
    elif record:
        for name in to_archive:
            mover.transfer(folder / name, archive / name)
    if record:
        disk.sync_whole(archive.parent, worktree.git_dir)
    if folder.exists():
        os.rename(folder, saved)
    if record is None:
        return
    if archived := ignored.unique + ignored.work:
        report.info(f"archived from {label(entry)}: {some(archived, 10)}")
    (archive / ".git").unlink(missing_ok=True)
    # What can be rebuilt came along inside the folders that were archived whole.
    for name in ignored.rebuildable:
        if os.path.lexists(archive / name):
            with contextlib.suppress(OSError):
                saved.mkdir(exist_ok=True)
                os.rename(archive / name, saved / f".wtsafe-{files.new_token()}")


def take_back(project: Project, entry: Entry, folder: Path) -> None:
    """Undo a rescue that was begun, so that the tree's folder is whole again."""
    archive = records.archive(project, entry.rescue)
    mover.merge(archive / "files", folder, replace=False)
    dependency_work.take_back(archive, folder)
    files.delete(archive)
    if project.repo.commit(records.PREFIX + entry.rescue):
        records.forget(project, entry.rescue)


def note_nested(git_dir: Path, nested: NestedRemoval) -> None:
    """Remember a nested tree before it goes, for the outer tree's rescue."""
    known = [other for other in nested_removals(git_dir) if other.place != nested.place]
    files.write_atomic(git_dir / _NESTED_FILE, json.dumps(msgspec.to_builtins([*known, nested])))


def nested_removals(git_dir: Path) -> tuple[NestedRemoval, ...]:
    try:
        return msgspec.convert(parsing.json((git_dir / _NESTED_FILE).read_text()), tuple[NestedRemoval, ...])
    except FileNotFoundError:
        return ()


def _ignore_rules(project: Project, entry: Entry, worktree: Worktree) -> list[str]:
    """The commits whose ignore rules count too: in a rebase or bisect, HEAD may be older than a secret's rule."""
    commits = project.protected_commits()
    for branch in {entry.branch, worktree.branch}:
        if branch and (tip := project.repo.tip(branch)):
            commits.append(tip)
    return commits


def _snapshot(
    project: Project,
    entry: Entry,
    worktree: Worktree,
    found: Inventory,
    other_holds: list[str],
    options: RemoveOptions,
) -> Rescue | None:
    """Put the rescue under its ref, if the files, `other_holds` or the worktree's git folder have anything unique."""
    git = project.git
    git_dir = worktree.git_dir
    tip = ""
    if entry.branch:
        tip = project.repo.tip(entry.branch) or ""
    commits = history.held_by(git_dir)
    logged = [tip, *history.reflog(git, f"refs/heads/{entry.branch}")] if tip else []
    if tip and remove_branch.can_delete(project, entry, tip):
        commits += logged
        stranded = history.stranded(git, commits, without=entry.branch)
    else:
        stranded = history.stranded(git, commits, held=logged)
    nested = nested_removals(git_dir)

    holds = []
    if changed := len(found.raw) + len(found.deleted):
        holds.append(count(changed, "changed file"))
    if found.staged:
        holds.append("staged changes")
    if stranded and _held_by_sync_rescues(project, entry, stranded):
        # They are saved again all the same, since a sync's rescue expires sooner.
        holds.append(COMMITS_BEFORE_SYNC)
    elif stranded:
        holds.append(f"{count(len(stranded), 'commit')} on no branch")
    if stash := private_refs.stash(git_dir):
        holds.append(count(len(stash), "private stash commit"))
    if operation := worktrees.operation(git_dir):
        holds.append(f"an unfinished {operation}")
    if history.submodules_with_commits(git_dir):
        holds.append("submodule commits")
    if any(map(_has_rescue, nested)):
        holds.append("work in nested trees")
    holds += other_holds
    if not holds:
        return None
    record, _ = records.save(
        project,
        found,
        entry.rescue,
        options.reason,
        history.heads(git, commits, found.head),
        records.Details(
            branch=entry.branch,
            tip=tip,
            path=str(worktree.path),
            holds=tuple(holds),
            archive=str(records.make_archive(project, entry.rescue)),
            git_dir=str(git_dir),
            owner=entry.owner,
            base=entry.base,
            parent=entry.parent,
            deps_mode=entry.deps_mode,
            inner=nested,
        ),
    )
    return record


def _held_by_sync_rescues(project: Project, entry: Entry, commits: list[str]) -> bool:
    rescues = records.every(project, Reporter())
    held = [record.head for record in rescues if record.reason == "sync" and record.branch == entry.branch]
    return bool(held) and not history.stranded(project.git, commits, without=entry.branch, held=held)


def _has_rescue(nested: NestedRemoval) -> bool:
    if not os.path.isdir(nested.repository):
        return False
    return records.find(Project.open(nested.repository, despite_config=True), nested.rescue) is not None
