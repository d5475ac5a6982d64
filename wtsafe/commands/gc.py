"""`gc`: reclaim what is finished or expired, with a reason for each decision."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from wtsafe import errors, layout
from wtsafe.branches import landed
from wtsafe.deps.store import entries
from wtsafe.errors import WtsafeError
from wtsafe.model import Entry, Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation
from wtsafe.rescue import rebuildable, records, shared_checkout
from wtsafe.rescue.journal import pending
from wtsafe.state import events, registry
from wtsafe.system import busy, files, locks, trash
from wtsafe.text import parse_duration, span
from wtsafe.trees import checkout, remove, remove_checks, remove_steps, scratch, spares

_HOUR = 3600
_STORE_IDLE = 7 * 24 * _HOUR
# What a branch's reflog says when it has only followed another.
_FOLLOWED = re.compile(r"branch: Created|(merge|pull)\b.*: Fast-forward|(rebase|pull)\b.*\(finish\)")

Kind = Literal["tree", "store", "spare", "rescue", "debris"]


class Decision(Record, frozen=True):
    kind: Kind
    name: str
    action: Literal["removed", "would_remove", "kept", "failed"]
    reason: str
    freed: int = 0  # bytes
    rescue: str | None = None  # the ID of what was rescued from a tree
    restore_command: str | None = None


class Collected(Record, frozen=True):
    dry_run: bool
    decisions: tuple[Decision, ...]
    freed: int  # bytes; in a dry run, an estimate
    warnings: tuple[str, ...]


@operation
def gc(
    *, repo: RepoPath = None, idle: str | None = None, dry_run: bool = False, progress: Progress | None = None
) -> Collected:
    """Reclaim landed trees that have been untouched for an hour, unused store entries and expired rescues.

    `idle` is a duration that replaces the hour, and also takes clean unlanded trees, keeping their branches.
    """
    project, report = Project.open(repo), Reporter(progress)
    limit = None if idle is None else parse_duration(idle, "--idle")
    # What needs no writing comes first, since the disk may be full.
    decisions = [*_debris(project, dry_run), *_rescues(project, dry_run, report)]
    if not dry_run and shared_checkout.unfinished_repair(project):
        shared_checkout.recover_interrupted_move(project, report)
        report.info("tidied up after an interrupted carry or repair in the shared checkout")
    trees = [_tree(project, entry, limit, dry_run, report) for entry in project.entries()]
    going = {decision.name for decision in trees if decision.action == "would_remove"}
    staying = [entry for entry in project.entries() if label(entry) not in going]
    unused = _STORE_IDLE if limit is None else limit
    stored = [*_store(project, staying, unused, dry_run), *_caches(project, staying, unused, dry_run)]
    decisions = [*trees, *stored, *decisions]
    freed = sum(decision.freed for decision in decisions)
    if removed := [decision.name for decision in decisions if decision.action == "removed"]:
        events.append(project.state, "gc", removed=removed[:100], freed=freed)
    return Collected(dry_run, tuple(decisions), freed, tuple(report.warnings))


def _tree(project: Project, entry: Entry, idle: float | None, dry_run: bool, report: Reporter) -> Decision:
    name = label(entry)
    lock = project.branch_lock_file(name)
    try:
        with contextlib.ExitStack() as stack:
            if (
                locks.is_held(lock)
                if dry_run
                else not stack.enter_context(locks.try_lock(lock, outlive=True))
            ):
                return Decision("tree", name, "kept", "another wtsafe command is at work on it")
            current = entry if dry_run else remove.refreshed(project, entry)
            if current is None:
                return Decision("tree", name, "kept", "another wtsafe command has removed it")
            return _collect(project, current, idle, dry_run, report)
    except errors.Refused as refusal:
        return Decision(
            "tree", name, "kept", refusal.message.rstrip(".").replace(f"the tree of {name}", "it")
        )
    except (WtsafeError, OSError) as error:
        cause = errors.wrap(error)
        return Decision("tree", name, "failed", cause.message)


def _collect(project: Project, entry: Entry, idle: float | None, dry_run: bool, report: Reporter) -> Decision:
    name = label(entry)
    goes, reason = _judge(project, entry, idle)
    if not goes:
        return Decision("tree", name, "kept", reason)
    worktree = project.worktree(entry)
    size = files.disk_usage(worktree.path) if worktree and not worktree.missing else 0
    if dry_run:
        return Decision("tree", name, "would_remove", reason, size)
    done = remove.remove_tree(project, entry, report, takeover=True, reason="gc")
    reason += (
        "; the branch was deleted" if done.branch_deleted else "; the branch stays" if entry.branch else ""
    )
    if done.rescue is None:
        return Decision("tree", name, "removed", reason, size)
    reason += f"; rescued {', '.join(done.rescue.holds)}, {done.rescue.kept}"
    size = max(0, size - files.disk_usage(Path(done.rescue.archive, "files")))
    return Decision("tree", name, "removed", reason, size, done.rescue.id, done.restore_command)


def _judge(project: Project, entry: Entry, idle: float | None) -> tuple[bool, str]:
    """Whether the tree goes, and why. Raises the refusals that `remove` would."""
    if remove_steps.begun(project, entry):
        return True, "its removal was interrupted"
    if entry.rescue and entry.phase != "removing":
        return (
            False,
            f"it is still to be filled from a rescue:  {records.restore_command(project, entry.rescue)}",
        )
    limit = _HOUR if idle is None else idle
    if entry.phase == "adding":
        return time.time() - entry.created_at >= limit, "its creation was interrupted"
    worktree = project.worktree(entry)
    if worktree is None:
        return not os.path.lexists(entry.path), "git no longer has the worktree"
    around = layout.find_checkout(worktree.path.parent)
    if around and registry.entry_in(around.git_dir):
        return False, f"it is part of the tree {around.root}, and goes with that"
    nested = remove_checks.check_all(project, entry, worktree, False, "", True, caller_too=True)
    parts = [(project, entry), *((tree.project, tree.entry) for tree in nested)]
    if idle is None and not entry.idle:
        states = [_work(*part) for part in parts]
        if "unlanded" in states:
            return False, f"{'its' if states[0] == 'unlanded' else 'nested'} work has not landed"
        if "landed" not in states:
            return False, "it has no commits of its own yet"
        why = "its work has landed"
    else:
        why = "it is clean"
        # Every create that returns the tree touches this file. Its agent may still be reading.
        age = max(0, time.time() - (worktree.git_dir / layout.ENTRY_FILE).stat().st_mtime)
        if age < _HOUR and not entry.idle and all(_work(*part) == "unused" for part in parts):
            return False, f"it is new: handed out {span(age)} ago, with no commits of its own"
    admins = (registry.git_dir_of(owner.state, tree) for owner, tree in parts)
    quiet = max(0, time.time() - max(_last_touched(worktree.path), *map(_last_in, admins)))
    if quiet < limit:
        return False, f"{why}; it was touched {span(quiet)} ago"
    return True, f"{why}; it has been untouched for {span(quiet)}"


def _work(project: Project, entry: Entry) -> Literal["landed", "unlanded", "unused"]:
    git = project.git.with_env(GIT_DIR=str(registry.git_dir_of(project.state, entry)))
    head = git.maybe("rev-parse", "-q", "--verify", "HEAD")
    tip = (project.repo.tip(entry.branch) if entry.branch else None) or head
    if not head or not tip or not all(landed.adds_nothing(project, entry, commit) for commit in {head, tip}):
        return "unlanded"
    if entry.landed:
        return "landed"
    log = (git.maybe("log", "-g", "--format=%H %gs", f"refs/heads/{entry.branch}", "--") or "").splitlines()
    # Catching up with the protected branch is no work.
    followed = bool(log) and log[-1].startswith(entry.base) and all(_FOLLOWED.search(line) for line in log)
    return "unused" if tip == entry.base or followed else "landed"


def _last_touched(folder: Path) -> float:
    latest = folder.stat().st_mtime
    pending = [folder]
    while pending:
        with contextlib.suppress(FileNotFoundError), os.scandir(pending.pop()) as items:
            for item in items:
                latest = max(latest, item.stat(follow_symlinks=False).st_mtime)
                if item.is_dir(follow_symlinks=False) and not rebuildable.is_rebuildable(Path(item)):
                    pending.append(Path(item))
    return latest


def _last_in(admin: Path) -> float:
    signs = [
        admin / name for name in ("HEAD", "logs/HEAD", "index", "reftable/tables.list", layout.ENTRY_FILE)
    ]
    return max((sign.stat().st_mtime for sign in signs if sign.exists()), default=0)


def _store(project: Project, staying: list[Entry], idle: float, dry_run: bool) -> Iterator[Decision]:
    used = {deps.key for entry in staying for deps in entry.deps}
    for stored in entries.entries(project.storage):
        unused = max(0, time.time() - stored.last_used)
        if stored.key in used:
            yield Decision("store", stored.key, "kept", "a tree was made from it")
        elif unused < idle:
            yield Decision("store", stored.key, "kept", f"it was used {span(unused)} ago")
        else:
            size = files.disk_usage(stored.path)
            if dry_run or entries.evict(project.storage, stored.key):
                yield _gone("store", stored.key, f"it has been unused for {span(unused)}", size, dry_run)
            else:
                yield Decision("store", stored.key, "kept", "it is being filled, or is a newer wtsafe's")


def _caches(project: Project, staying: list[Entry], idle: float, dry_run: bool) -> Iterator[Decision]:
    """The download caches that some package managers are given."""
    used = {deps.manager for entry in staying for deps in entry.deps}
    for path in files.children(project.storage.caches):
        name = f"{path.name} cache"
        if path.name in used:
            yield Decision("store", name, "kept", "a tree was made from it")
        elif (unused := max(0, time.time() - _last_touched(path))) < idle:
            yield Decision("store", name, "kept", f"it was used {span(unused)} ago")
        elif any(entry.phase != "ready" for entry in project.entries()) or busy.processes_in([path]):
            yield Decision("store", name, "kept", "an install may be using it")
        else:
            size = files.disk_usage(path)
            if not dry_run:
                trash.discard(path, project.storage.trash)
            yield _gone("store", name, f"it has been unused for {span(unused)}", size, dry_run)


def _rescues(project: Project, dry_run: bool, report: Reporter) -> Iterator[Decision]:
    for record in records.every(project, report):
        if record.expires_at is None or record.expires_at > events.timestamp(time.time()):
            yield Decision("rescue", record.id, "kept", f"it is {record.kept}")
            continue
        with contextlib.ExitStack() as stack:
            free = dry_run or stack.enter_context(locks.try_lock(records.lock_file(project, record.id)))
            journal = pending(project)
            awaited = {entry.rescue for entry in project.entries()} | {journal.rescue if journal else ""}
            if not free or record.id in awaited or records.carry_note(project, record.id).exists():
                yield Decision("rescue", record.id, "kept", "an unfinished command needs it")
                continue
            size = files.disk_usage(records.archive(project, record.id, record.archive))
            if not dry_run:
                records.drop(project, record)
            yield _gone("rescue", record.id, f"it expired at {record.expires_at}", size, dry_run)


def _debris(project: Project, dry_run: bool) -> Iterator[Decision]:
    bin_ = project.storage.trash
    if waiting := files.children(bin_):
        size = sum(map(files.disk_usage, waiting))
        if not dry_run:
            trash.empty(bin_)
        if dry_run or not any(map(os.path.lexists, waiting)):
            yield _gone("debris", str(bin_), "it was waiting to be deleted", size, dry_run)
        else:
            yield Decision("debris", str(bin_), "kept", "some of it can't be deleted by this user")
    abandoned = {path: files.disk_usage(path) for path in scratch.abandoned(project)}
    if abandoned and not dry_run:
        scratch.sweep(project)
    for path, size in abandoned.items():
        yield _gone("debris", str(path), "a killed command left this scratch tree", size, dry_run)
    folders: list[tuple[Kind, Path, str]] = [
        *(
            ("debris", path, "a damaged or unfinished store entry")
            for path in entries.leftovers(project.storage)
        ),
        *(("debris", path, "a killed create left it") for path in checkout.abandoned_stagings(project)),
        *(("spare", path, "no create would claim it") for path in spares.stale(project)),
    ]
    for kind, path, reason in folders:
        size = files.disk_usage(path)
        if not dry_run:
            trash.discard(path, bin_)
        yield _gone(kind, str(path), reason, size, dry_run)


def _gone(kind: Kind, name: str, reason: str, size: int, dry_run: bool) -> Decision:
    return Decision(kind, name, "would_remove" if dry_run else "removed", reason, size)
