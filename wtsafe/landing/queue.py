"""The queue of landings, and one branch's turn in it."""

import random
import time
from typing import Literal

from wtsafe.git.gateway import GitError
from wtsafe.landing import candidate, check, publish, source
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.landing.publish import Positions
from wtsafe.landing.source import LandingSource
from wtsafe.model import Record
from wtsafe.progress import Reporter, activity
from wtsafe.project import Project
from wtsafe.state import events, landings, registry
from wtsafe.system import locks
from wtsafe.trees import submodules

_ATTEMPTS = 50
# A rival holds the remote's lock for a moment before the branch moves.
_ATTEMPTS_IN_PLACE = 4


class Landing(Record, frozen=True):
    branch: str
    outcome: Literal["landed", "conflict", "check_failed", "refused"]
    commit: str | None  # the protected branch's tip, once it has the work
    detail: str = ""
    files: tuple[str, ...] = ()  # that conflict, or are in the way
    output: str = ""  # the end of what the check or a hook printed
    removed: bool = False


def land_branch(project: Project, name: str, options: LandOptions, report: Reporter) -> Landing:
    """Wait for this branch's turn, and land it. One that can't land changes nothing."""
    with (
        activity(f"land {name}"),
        locks.lock(project.state.land_lock, waiting_for="another landing", outlive=True),
    ):
        try:
            return _land(project, source.find(project, name), options, report)
        except GitError as error:
            return Landing(name, "refused", None, error.hint, output=error.message)
        except Stopped as stop:
            events.append(
                project.state, "land_stopped", branch=name, outcome=stop.outcome, detail=stop.detail
            )
            return Landing(name, stop.outcome, None, stop.detail, tuple(stop.files), stop.output)


def _land(project: Project, work: LandingSource, options: LandOptions, report: Reporter) -> Landing:
    for what in work.left_out:
        report.warn(f"{work.name} has work that will not land: {what}")
    tried: list[str] = []
    for attempt in range(_ATTEMPTS):
        time.sleep(random.uniform(0, min(attempt, 10) / 10))
        at = publish.positions(project, options, report)
        if tried.count(at.onto) == _ATTEMPTS_IN_PLACE:
            raise Stopped(
                "refused",
                f"{project.protected} has not moved, yet can't be updated. Look for a stale lock on the remote",
            )
        tried.append(at.onto)

        new = _checked_candidate(project, work, at, options, report)
        if _publish_and_record(project, work, at, new, options, report):
            detail = f"{project.protected} had it already" if new == at.onto else ""
            return Landing(work.name, "landed", new, detail)
        report.info(f"lost the race for {project.protected}; trying again")
    raise Stopped(
        "refused", f"{project.protected} moved {_ATTEMPTS} times while it was being landed. Try again"
    )


def _checked_candidate(
    project: Project, work: LandingSource, at: Positions, options: LandOptions, report: Reporter
) -> str:
    new = candidate.make(project, work, at.onto, options, report)
    if work.left_out and new == at.onto and _has_no_commits(work):
        raise Stopped("refused", f"it has no commits of its own, only {'; '.join(work.left_out)}")
    check.check_config(project, at.onto, new)
    publish.check_room(project, at.local, new)
    if work.worktree and project.shared and new != at.onto:
        submodules.keep_commits(work.worktree.path, project.shared.root, at.onto, new, report)
    published = at.remote if options.push else at.onto
    if options.check and new != published:
        check.run_check(project, work.name, new, options, report)
        # The check took time, in which someone may have edited the shared checkout.
        publish.check_room(project, at.local, new)
    return new


def _has_no_commits(work: LandingSource) -> bool:
    if work.entry is None:
        return False
    return work.tip == work.entry.base and work.tip != work.entry.landed


def _publish_and_record(
    project: Project, work: LandingSource, at: Positions, new: str, options: LandOptions, report: Reporter
) -> bool:
    """False if the race for the protected branch was lost."""
    state, entry = project.state, work.entry
    moves = new != at.local
    # Recorded first, so that a kill right after the move leaves nothing unexplained.
    if moves:
        now = events.timestamp(time.time())
        landings.append(
            state, landings.LandingRecord(time=now, branch=work.name, source=work.tip, commit=new)
        )
    if entry and (new != at.onto or entry.landed != work.tip):
        registry.update(state, entry, landed=work.tip, landed_as=new)
    landed = False
    try:
        landed = publish.publish(project, work.name, at, new, options, report)
    finally:
        if entry and not landed:
            registry.update(state, entry, landed=entry.landed, landed_as=entry.landed_as)
    if landed and moves:
        events.append(state, "land", branch=work.name, source=work.tip, commit=new)
    return landed
