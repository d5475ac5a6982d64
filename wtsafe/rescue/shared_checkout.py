"""Taking the uncommitted work out of the shared checkout, for a carry or for the watchdog's repair.

One move runs at a time. Its journal lets the next caller undo or finish it after a kill. The steps
themselves are in `move_steps`.
"""

import contextlib
from typing import Literal, NamedTuple

from wtsafe import layout
from wtsafe.errors import Refused, WtsafeError
from wtsafe.git import history, status, worktrees
from wtsafe.git.gateway import Git
from wtsafe.layout import Checkout
from wtsafe.model import Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import fast_forward, in_use, inventory, move_steps, records
from wtsafe.rescue.journal import Journal, pending, write
from wtsafe.system import locks


class Repair(Record, frozen=True):
    """What `put_back` saved. Its fields are empty if nothing needed saving."""

    rescue_ref: str = ""
    rescue_id: str = ""
    restore_command: str = ""
    paths: tuple[str, ...] = ()


class Destination(NamedTuple):
    """Where the shared checkout should end up."""

    commit: str
    branch: str  # empty for a detached HEAD


def put_back(project: Project, report: Reporter) -> Repair:
    """Rescue the shared checkout's work, and put it back on the protected branch. Repeatable."""
    with lock(project):
        shared = require_shared(project)
        move = recover_interrupted_move(project, report)
        destination = _destination(project, shared)
        branch = worktrees.head_branch(shared.git_dir) or ""
        if not _has_arrived(project, shared, branch, destination):
            new_move = move_work_out(project, "watchdog", branch, report, destination)
            # If this move saved nothing, the rescue to report is that of the recovered one.
            if new_move.rescue or move is None:
                move = new_move
    if move is None or move.reason != "watchdog" or not move.rescue:
        return Repair()
    return Repair(
        rescue_ref=records.PREFIX + move.rescue,
        rescue_id=move.rescue,
        restore_command=records.restore_command(project, move.rescue),
        paths=tuple(move.paths),
    )


def unfinished_repair(project: Project) -> bool:
    """Whether a killed repair or carry has left the shared checkout half changed. `put_back` ends either."""
    return pending(project) is not None and not locks.is_held(project.state.shared_lock)


def lock(project: Project) -> contextlib.AbstractContextManager[None]:
    return locks.lock(
        project.state.shared_lock,
        waiting_for="another wtsafe command in the shared checkout",
        outlive=True,
    )


def require_shared(project: Project) -> Checkout:
    if project.shared is None:
        raise WtsafeError(
            "no_shared_checkout",
            f"{project.home} has no shared checkout to take changes from.",
            "Run the command without --carry.",
        )
    return project.shared


def recover_interrupted_move(project: Project, report: Reporter) -> Journal | None:
    """Leave the shared checkout consistent after a carry, a watchdog repair or a landing was killed.

    Returns the move's journal if the move was completed, and None if it was undone or there was none.
    """
    with lock(project):
        fast_forward.recover(project)
        journal = pending(project)
        if journal is None:
            return None
        shared = require_shared(project)
        if journal.stage == "out":
            # Files were still being taken out, so the old state can be put back.
            move_steps.undo(project, shared, journal, report)
            return None
        # All the work is in the rescue, and clean files were coming in: go on.
        if journal.reason == "watchdog":
            in_use.require_unused(project, shared, moves_head=True)
        move_steps.finish(project, shared, journal, report)
        if journal.rescue:
            command = records.restore_command(project, journal.rescue)
            report.warn(f"finished an interrupted {journal.reason} move; its work is in a rescue:  {command}")
        return journal


def move_work_out(
    project: Project,
    reason: Literal["carry", "watchdog"],
    branch: str,
    report: Reporter,
    destination: Destination | None = None,
) -> Journal:
    """Save the work in a rescue of `branch`, and leave a clean checkout of `destination` (default: HEAD).

    The caller holds `lock`, and has called `recover_interrupted_move`.
    """
    shared = require_shared(project)
    # An unfinished operation is the better reason to give.
    if not worktrees.operation(shared.git_dir):
        in_use.require_unused(project, shared, moves_head=reason == "watchdog")
    move_steps.require_git_idle(shared)
    rules = project.protected_commits()
    with inventory.take(
        project.repo, shared.git_dir, shared.root, rules, leave=(layout.REPO_CONFIG,)
    ) as found:
        target = destination or Destination(found.head, found.on)
        if not target.commit:
            raise WtsafeError(
                "no_commits", f"{shared.root} has no commit to start from.", "Make a first commit."
            )
        journal = Journal(
            reason=reason,
            branch=branch,
            head=found.head,
            on=found.on,
            target=target.commit,
            target_branch=target.branch,
            ignored=status.ignored_paths(shared.root),
        )
        move_steps.plan(journal, found, ignore_case=project.repo.flag("core.ignorecase"))
        if reason == "carry" and not journal.paths:
            return journal
        # Moving HEAD would lose the commits that are on no branch.
        stranded = []
        if destination and found.head:
            stranded = history.stranded(project.git, [found.head])
        if journal.paths or stranded:
            journal.rescue = records.new_id()
        write(project, journal)
        try:
            move_steps.take_out(project, shared, journal, found, len(stranded))
        except (WtsafeError, OSError):
            with contextlib.suppress(WtsafeError, OSError):
                move_steps.undo(project, shared, journal, report)
            raise
    move_steps.finish(project, shared, journal, report)
    return journal


def _has_arrived(project: Project, shared: Checkout, branch: str, destination: Destination) -> bool:
    """Whether the shared checkout, whose HEAD names `branch` or is detached, needs no move."""
    if branch == project.protected:
        return True
    if branch or destination.branch:
        return False
    return Git(shared.root).maybe("rev-parse", "HEAD") == destination.commit


def _destination(project: Project, shared: Checkout) -> Destination:
    tip = project.repo.tip(project.protected)
    if project.config.watchdog.return_to == "detached":
        upstream_tip = project.repo.commit(project.upstream) if project.upstream else None
        if commit := upstream_tip or tip:
            return Destination(commit, branch="")
    if tip is None:
        raise WtsafeError(
            "no_protected_branch",
            f"the protected branch, {project.protected}, doesn't exist.",
            "Make it, or set repo.protected in the config.",
        )
    for other in project.worktrees():
        if other.branch == project.protected and other.git_dir != shared.git_dir:
            raise Refused(
                "branch_checked_out",
                f"{project.protected} is checked out in {other.path}, so the shared checkout can't return to it.",
                "Switch that worktree to another branch.",
            )
    return Destination(tip, project.protected)
