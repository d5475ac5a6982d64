"""Which trees `gc` takes."""

import contextlib
import os
import re
import time
from pathlib import Path
from typing import Literal, NamedTuple

from wtsafe import errors, layout
from wtsafe.branches import landed
from wtsafe.commands.gc.decision import Decision
from wtsafe.deps import handmade
from wtsafe.errors import WtsafeError
from wtsafe.git import worktrees
from wtsafe.model import Entry, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.rescue import records
from wtsafe.state import registry
from wtsafe.system import files, locks, mounts, walk
from wtsafe.text import span
from wtsafe.trees import lookup, remove, remove_checks
from wtsafe.trees.remove_checks import Removal, RemoveOptions

_HOUR = 3600
# What a branch's reflog says when it has only followed another.
_FOLLOWED = re.compile(
    r"branch: Created|Branch: renamed|reset: moving to|wtsafe sync: fast-forward"
    r"|(merge|pull)\b.*: Fast-forward|(rebase|pull)\b.*\(finish\)"
)


_OPTIONS = RemoveOptions(takeover=True, reason="gc")


class Verdict(NamedTuple):
    reason: str
    goes: bool = False


class Patience(NamedTuple):
    """How long a tree must have been left alone."""

    idle: float | None  # `--idle`, in seconds, with which unlanded trees go too
    landed_at_once: bool = False  # `--landed`


def collect_tree(
    project: Project, entry: Entry, patience: Patience, report: Reporter, *, dry_run: bool
) -> Decision:
    """Remove the tree if it is finished. One that another command is using is not waited for."""
    name = label(entry)
    lock = project.branch_lock_file(name)
    in_use = Decision("tree", name, "kept", "another wtsafe command is at work on it")
    try:
        if dry_run:
            return in_use if locks.is_held(lock) else _decide(project, entry, patience)
        with locks.try_lock(lock, outlive=True) as ours:
            if not ours:
                return in_use
            current = remove.refreshed(project, entry)
            if current is None:
                return Decision("tree", name, "kept", "another wtsafe command has removed it")
            planned = _decide(project, current, patience)
            if planned.action == "kept":
                return planned
            return _remove(project, current, planned, report)
    except errors.Refused as refusal:
        return Decision(
            "tree", name, "kept", refusal.message.rstrip(".").replace(f"the tree of {name}", "it")
        )
    except (WtsafeError, OSError) as error:
        return Decision("tree", name, "failed", errors.wrap(error).message)


def _decide(project: Project, entry: Entry, patience: Patience) -> Decision:
    """What a dry run prints, and a real one then does."""
    verdict = _judge(project, entry, patience)
    if not verdict.goes:
        return Decision("tree", label(entry), "kept", verdict.reason)
    worktree = project.worktree(entry)
    size = files.disk_usage(worktree.path) if worktree and not worktree.missing else 0
    return Decision("tree", label(entry), "would_remove", verdict.reason, size)


def _remove(project: Project, entry: Entry, planned: Decision, report: Reporter) -> Decision:
    done = remove.remove_tree(project, entry, _OPTIONS, report)
    reason = planned.reason
    if done.branch_deleted:
        reason += "; the branch was deleted"
    elif entry.branch:
        reason += "; the branch stays"
    if done.rescue is None:
        return Decision("tree", planned.name, "removed", reason, planned.freed)
    reason += f"; rescued {', '.join(done.rescue.holds)}, {done.rescue.kept}"
    freed = max(0, planned.freed - files.disk_usage(Path(done.rescue.archive, "files")))
    return Decision("tree", planned.name, "removed", reason, freed, done.rescue.id, done.restore_command)


def _judge(project: Project, entry: Entry, patience: Patience) -> Verdict:
    """Whether the tree goes, and why. Raises the refusals that `remove` would."""
    if remove_checks.begun(project, entry):
        return Verdict("its removal was interrupted", goes=True)
    if entry.rescue and entry.phase != "removing":
        return Verdict(
            f"it is still to be filled from a rescue:  {records.restore_command(project, entry.rescue)}"
        )
    idle = patience.idle
    limit = _HOUR if idle is None else idle
    if entry.phase == "adding":
        return Verdict("its creation was interrupted", goes=time.time() - entry.created_at >= limit)
    worktree = project.worktree(entry)
    if worktree is None:
        return Verdict("git no longer has the worktree", goes=not os.path.lexists(entry.path))
    around = layout.find_checkout(worktree.path.parent)
    if around and registry.entry_in(around.git_dir):
        return Verdict(f"it is part of the tree {around.root}, and goes with that")

    removal = remove_checks.plan(project, entry, _OPTIONS)
    if removal.refusals:
        raise removal.refusals[0]
    parts = list(removal.with_nested())
    if patience.landed_at_once and (verdict := _has_landed(parts)).goes:
        return verdict
    must_have_landed = idle is None and not entry.idle
    finished = _has_landed(parts) if must_have_landed else _was_used(parts, worktree)
    if not finished.goes:
        return finished

    touched = [lookup.last_used(registry.git_dir_of(part.project.state, part.entry)) for part in parts]
    quiet = max(0, time.time() - max(last_touched(worktree.path), *touched))
    if quiet < limit:
        return Verdict(f"{finished.reason}; it was touched {span(quiet)} ago")
    return Verdict(f"{finished.reason}; it has been untouched for {span(quiet)}", goes=True)


def _has_landed(parts: list[Removal]) -> Verdict:
    own, *nested = [_work(part.project, part.entry) for part in parts]
    if own == "unlanded":
        return Verdict("its work has not landed")
    if "unlanded" in nested:
        return Verdict("nested work has not landed")
    if "landed" not in (own, *nested):
        return Verdict("it has no commits of its own yet")
    return Verdict("its work has landed", goes=True)


def _was_used(parts: list[Removal], worktree: Worktree) -> Verdict:
    """A clean tree may go, unless it has only just been handed out: its agent may still be reading."""
    # Every create that returns the tree touches this file.
    age = max(0, time.time() - (worktree.git_dir / layout.ENTRY_FILE).stat().st_mtime)
    is_new = age < _HOUR and not parts[0].entry.idle
    if is_new and all(_work(part.project, part.entry) == "unused" for part in parts):
        return Verdict(f"it is new: handed out {span(age)} ago, with no commits of its own")
    return Verdict("it is clean", goes=True)


def _work(project: Project, entry: Entry) -> Literal["landed", "unlanded", "unused"]:
    git_dir = registry.git_dir_of(project.state, entry)
    git = project.git.with_env(GIT_DIR=str(git_dir))
    head = git.maybe("rev-parse", "-q", "--verify", "HEAD")
    own_tip = project.repo.tip(entry.branch) if entry.branch else None
    tip = own_tip or head
    if not head or not tip or not all(landed.adds_nothing(project, entry, commit) for commit in {head, tip}):
        return "unlanded"
    if entry.landed or entry.pull_request:
        return "landed"
    # A renamed branch has taken its reflog along.
    branch = entry.branch if own_tip else worktrees.head_branch(git_dir) or ""
    log = (git.maybe("log", "-g", "--format=%H %gs", f"refs/heads/{branch}", "--") or "").splitlines()
    # Catching up with the protected branch is no work. The base is where it began, or was last synced to.
    reaches_base = any(line.startswith(entry.base) for line in log)
    followed = reaches_base and all(_FOLLOWED.match(line.partition(" ")[2]) for line in log)
    return "unused" if tip == entry.base or followed else "landed"


def last_touched(folder: Path) -> float:
    latest = folder.stat().st_mtime
    mounted = set(map(str, mounts.within(folder)))
    pending = [folder]
    while pending:
        with contextlib.suppress(FileNotFoundError, PermissionError), os.scandir(pending.pop()) as items:
            for item in items:
                if item.path in mounted or walk.too_deep(item.path[len(str(folder)) :]):
                    continue
                latest = max(latest, item.stat(follow_symlinks=False).st_mtime)
                if item.is_dir(follow_symlinks=False) and not handmade.may_be_rebuildable(Path(item)):
                    pending.append(Path(item))
    return latest
