"""Applying a removal that has been planned. Run again, it goes on from where a kill left it."""

import contextlib
import os
from pathlib import Path
from typing import Literal

from wtsafe import errors
from wtsafe.deps import replace
from wtsafe.errors import WtsafeError
from wtsafe.git import durable, private_refs, worktrees
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import records
from wtsafe.rescue.records import NestedRemoval, Rescue
from wtsafe.runtime import ports, scripts
from wtsafe.state import events, registry, unsynced
from wtsafe.system import disk, files, mover, trash
from wtsafe.trees import checkout, project_hooks, remove_branch, remove_checks, remove_rescue
from wtsafe.trees.remove_checks import Removal

_LOCK_REASON = "wtsafe is removing this tree"


class RemovedTree(Record, frozen=True):
    branch: str
    outcome: Literal["removed", "absent"]
    path: Path | None = None
    branch_deleted: bool = False
    rescue: Rescue | None = None  # None if nothing in the tree was unique
    restore_command: str | None = None
    branch_kept: str | None = None  # why the branch was not deleted


def apply(removal: Removal, report: Reporter, rescue_id: str = "") -> RemovedTree:
    """Tear down, rescue and remove the tree and those inside it. Hold the locks of them all."""
    project, entry, worktree = removal.project, removal.entry, removal.worktree
    # Taken again, so that it is this tree's lock that a child keeps if we are killed.
    with project.branch_lock(label(entry)):
        # Or a power cut in mid-removal could leave empty files, which would be rescued as changes.
        unsynced.sync_now(project.state, entry)
        if entry.phase == "adding":
            return _discard_unfinished(project, entry, report)
        if entry.phase != "removing":
            if worktree and not worktree.missing:
                _tear_down(removal, worktree.path, report)
                replace.refuse_mounts(worktree.path)
                replace.refuse_mounts(worktree.git_dir)
                for nested in removal.nested:
                    _apply_nested(nested, worktree, report)
            _release_rescue(project, entry, report)
            path = str(worktree.path) if worktree else entry.path
            rescue_id = rescue_id or records.new_id()
            entry = registry.update(project.state, entry, phase="removing", rescue=rescue_id, path=path)
        if worktree:
            _rescue(removal, entry, worktree, report)
        return _delete(removal, entry, report)


def cancel(project: Project, entry: Entry) -> Entry:
    """Call off a removal whose tree is still, or again, in its place. `entry` may be from before it."""
    git_dir = registry.git_dir_of(project.state, entry)
    if worktrees.lock_reason(git_dir) == _LOCK_REASON:
        (git_dir / "locked").unlink()
    if entry.phase != "removing":
        return registry.update(project.state, entry, phase=entry.phase, rescue=entry.rescue)
    phase = "ready" if entry.provisioned else "provisioning"
    return registry.update(project.state, entry, phase=phase, rescue="")


def describe(result: RemovedTree) -> list[str]:
    """The result, as lines for people."""
    if result.outcome == "absent":
        return [f"{result.branch} has no tree"]
    lines = [f"removed the tree of {result.branch}"]
    if result.branch_deleted:
        lines[0] += ", and the branch"
    elif result.branch_kept:
        lines.append(f"  kept the branch: {result.branch_kept}")
    return lines + describe_rescue(result.rescue, result.restore_command)


def describe_rescue(rescue: Rescue | None, restore_command: str | None) -> list[str]:
    """What a removal saved, and how to get it back."""
    if rescue is None:
        return []
    if rescue.holds == (remove_rescue.COMMITS_BEFORE_SYNC,):
        return []  # the sync has said how to get those back
    return [f"  rescued {', '.join(rescue.holds)}; {rescue.kept}", f"  restore:  {restore_command}"]


def _tear_down(removal: Removal, path: Path, report: Reporter) -> None:
    project, entry = removal.project, removal.entry
    for failure in scripts.tear_down(project, entry, path, report, deadline=None):
        if not removal.options.force:
            force = remove_checks.force_command(project, entry, removal.options.owner)
            raise WtsafeError(
                "teardown_failed",
                f"{failure.problem}, so the tree of {label(entry)} was kept.\n{failure.excerpt}".rstrip(),
                f"Fix it, or go on without it:  {force}",
            )
        report.warn(failure.warning)


def _apply_nested(nested: Removal, outer: Worktree, report: Reporter) -> None:
    project, entry = nested.project, nested.entry
    assert nested.worktree
    place = nested.worktree.path.relative_to(outer.path).as_posix()
    rescue_id = entry.rescue if remove_checks.begun(project, entry) else records.new_id()
    tip = project.repo.tip(entry.branch) if entry.branch else None
    note = NestedRemoval(str(project.home), place, entry.branch, tip or "", rescue_id)
    remove_rescue.note_nested(outer.git_dir, note)
    done = apply(nested, report, rescue_id)
    report.info(f"nested repository {place}: " + "\n".join(describe(done)))


def _rescue(removal: Removal, entry: Entry, worktree: Worktree, report: Reporter) -> None:
    """Save what is unique, or else put the tree back as it was."""
    project = removal.project
    folder = remove_rescue.folder_while_saving(entry, worktree.path)
    try:
        if worktrees.lock_reason(worktree.git_dir) is None:
            # While the folder is away, a `git worktree prune` would take the index and HEAD.
            files.write_atomic(worktree.git_dir / "locked", _LOCK_REASON)
        remove_rescue.save(project, entry, worktree, removal.options, report)
    except (WtsafeError, OSError) as error:
        with contextlib.suppress(WtsafeError, OSError):
            if folder.exists():
                remove_rescue.take_back(project, entry, folder)
                os.rename(folder, worktree.path)
            was_missing_before = worktree.missing and removal.entry.phase != "removing"
            if was_missing_before or not remove_checks.begun(project, entry):
                cancel(project, removal.entry)
        cause = errors.wrap(error)
        where = f"is in {folder} for now" if folder.exists() else "was not removed"
        message = f"the tree of {label(entry)} could not be rescued, and {where}: {cause.message}"
        hint = cause.hint
        if "Permission denied" in cause.message:
            mend = mover.chown_command(folder if folder.exists() else worktree.path)
            hint = f"{hint}\nIf another user has files there, make them yours and try again:  {mend}"
        raise WtsafeError(cause.code, message, hint) from error


def _delete(removal: Removal, entry: Entry, report: Reporter) -> RemovedTree:
    """Once the tree has been saved: its files, its git folder, its branch if that has landed, and its entry."""
    project, worktree = removal.project, removal.worktree
    path = worktree.path if worktree else Path(entry.path)
    unsaved = remove_rescue.folder_while_saving(entry, path)
    if worktree is None and unsaved.exists():
        report.warn(f"git no longer knows the tree of {label(entry)}, so its files were left in {unsaved}")

    rescue = records.find(project, entry.rescue)
    # Until the commits are on disk, the tree's files are their only safe copy.
    durable.sync_repository(project.repo.common_dir)
    trash.discard(remove_rescue.folder_once_saved(entry, path), project.storage.trash)
    if worktree:
        with project.repo.admin_lock():
            if rescue and not (records.archive(project, rescue.id) / "git").exists():
                mover.transfer(worktree.git_dir, records.make_archive(project, rescue.id) / "git")
                disk.sync_entries(records.archive(project, rescue.id))
            checkout.forget_worktree(project, worktree.git_dir)
    if os.path.lexists(path):
        report.warn(f"{path} is not the tree that git knew there, and was left alone")
    hooks = project_hooks.read(project, project.shared_root)
    project_hooks.warn(project_hooks.depending_on(project, hooks, path), report)
    tip = project.repo.tip(entry.branch) if entry.branch else None
    deleted = tip is not None and remove_branch.delete(project, entry, tip, rescue, report)
    branch_kept = remove_branch.keep(project, entry) if tip and not deleted else None
    private_refs.drop_anchors(project.repo, entry.token)
    ports.release(entry.token)
    checkout.discard_staging(project, entry)

    restore_command = None
    if rescue:
        records.announce(project, rescue)
        restore_command = records.restore_command(project, rescue.id)
    events.append(
        project.state,
        "remove",
        branch=label(entry),
        path=path,
        tip=tip,
        branch_deleted=deleted,
        rescue=rescue.id if rescue else None,
        reason=removal.options.reason,
    )
    registry.drop(project.state, entry)
    unsynced.clear(project.state, entry.token)
    return RemovedTree(label(entry), "removed", path, deleted, rescue, restore_command, branch_kept)


def _discard_unfinished(project: Project, entry: Entry, report: Reporter) -> RemovedTree:
    """Such a tree was never handed out."""
    checkout.discard_leftovers(project, entry)
    _release_rescue(project, entry, report)
    ports.release(entry.token)
    registry.drop(project.state, entry)
    return RemovedTree(label(entry), "removed", Path(entry.path))


def _release_rescue(project: Project, entry: Entry, report: Reporter) -> None:
    """A rescue that this tree was still being filled from stays a rescue."""
    if not entry.rescue:
        return
    records.finish(project, entry.rescue)
    if record := records.find(project, entry.rescue):
        again = records.restore_command(project, entry.rescue)
        report.warn(f"the tree was being filled from a rescue, which is {record.kept}:  {again}")
