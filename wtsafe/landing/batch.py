"""One turn at the protected branch: stack the branches, check the top, and bisect a failure.

A landing without `--batch` is a batch of one. The protected branch only ever moves to a commit that passed.
"""

import random
import time
from typing import NamedTuple

from wtsafe.git.gateway import GitError
from wtsafe.landing import (
    candidate,
    check,
    owners,
    publish,
    requests,
    shared_dependencies,
    source,
    submodule_commits,
)
from wtsafe.landing.options import Landing, Stopped
from wtsafe.landing.publish import Positions
from wtsafe.landing.requests import Caller
from wtsafe.landing.source import LandingSource
from wtsafe.project import Project
from wtsafe.state import events, landings, registry
from wtsafe.system import host

_ATTEMPTS = 50
# A rival holds the remote's lock for a moment before the branch moves.
_ATTEMPTS_IN_PLACE = 4


class Waiting(NamedTuple):
    """A branch that has no result yet."""

    caller: Caller
    name: str


class Stacked(NamedTuple):
    """A branch's work, as `commit` on top of `onto`."""

    waiting: Waiting
    work: LandingSource
    onto: str
    commit: str


class _StartOver(Exception):
    """The stack is out of date: the protected branch has moved, or a caller has gone."""


class Batch:
    """Hold the land lock while it runs. Each result goes to its branch's caller."""

    def __init__(self, project: Project, leader: Caller, names: list[str]) -> None:
        self.project = project
        self.options = leader.options
        self.report = leader.report
        self.callers = [leader]
        self.pending = [Waiting(leader, name) for name in names]
        self.takes_newcomers = leader.options.batch
        self.lost_races: list[str] = []  # the commit that each was to land on
        self.failures_in_a_row = 0

    def run(self) -> None:
        while self.pending:
            try:
                at = self._positions()
                self._land(self._stack(at), at)
            except _StartOver:
                time.sleep(random.uniform(0, min(len(self.lost_races), 10) / 10))
            except (Stopped, GitError) as error:
                # This has to do with the protected branch, and with none of the branches.
                for waiting in list(self.pending):
                    self._fail(waiting, error)

    def _positions(self) -> Positions:
        protected = self.project.protected
        if len(self.lost_races) == _ATTEMPTS:
            raise Stopped(
                "refused", f"{protected} moved {_ATTEMPTS} times while it was being landed. Try again"
            )
        at = publish.positions(self.project, self.options, self.report)
        if self.lost_races.count(at.onto) == _ATTEMPTS_IN_PLACE:
            detail = f"{protected} has not moved, yet can't be updated. Look for a stale lock on the remote"
            raise Stopped("refused", detail)
        return at

    def _stack(self, at: Positions) -> list[Stacked]:
        """As many of the pending branches as go on top of one another."""
        self.pending = [waiting for waiting in self.pending if waiting.caller.is_waiting()]
        # When branch after branch fails, the protected branch itself may be broken, and bisecting is a waste.
        alone = self.failures_in_a_row >= 2
        stack: list[Stacked] = []
        untried = list(self.pending)
        while untried and not (alone and stack):
            waiting = untried.pop(0)
            onto = stack[-1].commit if stack else at.onto
            try:
                stack.append(self._put_on(waiting, onto, at))
            except (Stopped, GitError) as error:
                # On top of others it stays pending: what stopped it may be a branch that won't land.
                if onto == at.onto:
                    self._fail(waiting, error)
            if not untried:
                untried = self._newcomers()
        # Only until the first check, or the leader's own command might never end.
        self.takes_newcomers = False
        return stack

    def _newcomers(self) -> list[Waiting]:
        if not self.takes_newcomers:
            return []
        callers = requests.waiting(self.project.state, self.options, self.callers)
        found = [Waiting(caller, name) for caller in callers for name in caller.unanswered]
        self.callers += callers
        self.pending += found
        return found

    def _put_on(self, waiting: Waiting, onto: str, at: Positions) -> Stacked:
        project, caller = self.project, waiting.caller
        work = source.find(project, waiting.name, caller.report)
        owners.check(project, work, onto, caller.branches, caller.options, caller.report)
        commit = candidate.make(project, work, onto, caller.options, caller.report)
        if commit == onto:
            work.refuse_if_only_uncommitted()
        check.check_config(project, onto, commit)
        publish.check_room(project, at.local, commit)
        if work.worktree and project.shared and commit != onto:
            submodule_commits.bring_along(work.worktree.path, project.shared, onto, commit, caller.report)
        # Recorded now, so that a child above it leaves its commits out, and a kill leaves no move unexplained.
        if commit != at.local:
            now = events.timestamp(time.time())
            record = landings.LandingRecord(
                time=now, branch=work.name, source=work.tip, commit=commit, onto=onto
            )
            landings.append(project.state, record)
        return Stacked(waiting, work, onto, commit)

    def _land(self, stack: list[Stacked], at: Positions) -> None:
        """Land the stack, or else all below the first branch that fails. Those above that stay pending."""
        landed = 0  # this many have landed...
        failing = len(stack)  # ...and once there is a failure, this many fail together
        failure: Stopped | GitError | None = None
        size = len(stack)
        while landed < size:
            try:
                at = self._check_and_publish(stack[landed:size], at)
                landed = size
            except (Stopped, GitError) as error:
                failure, failing = error, size
                if size - landed == 1:
                    break
            size = (landed + failing) // 2 if failure else landed
        if failure is None:
            return
        culprit = stack[landed]
        if self.options.keep_failed and size != failing:
            # The tree to keep is one that holds the culprit alone, and no such run has been made.
            self._land([culprit], at)
            return
        self.failures_in_a_row += 1
        self._fail(culprit.waiting, failure)

    def _check_and_publish(self, part: list[Stacked], at: Positions) -> Positions:
        """Returns where the protected branch is afterwards."""
        project, top = self.project, part[-1]
        published = at.remote if self.options.push else at.onto
        checked = bool(self.options.check) and top.commit != published
        if checked:
            names = [each.work.name for each in part]
            check.run_check(project, names, top.commit, self.options, self.report)
            # The check took time, in which someone may have edited the shared checkout.
            publish.check_room(project, at.local, top.commit)
        if not all(each.waiting.caller.is_waiting() for each in part):
            raise _StartOver
        if not self._publish(part, at):
            self.lost_races.append(at.onto)
            self.report.info(f"lost the race for {project.protected}; trying again")
            raise _StartOver

        for each in part:
            if each.commit != each.onto or (each is top and top.commit != at.local):
                self._log(each, len(part), checked=checked)
            detail = f"{project.protected} had it already" if each.commit == each.onto else ""
            lockfiles = shared_dependencies.changed_lockfiles(project, each.onto, each.commit)
            self._answer(
                each.waiting, Landing(each.work.name, "landed", each.commit, detail, lockfiles=lockfiles)
            )
        self.failures_in_a_row = 0
        local = project.repo.tip(project.protected) if self.options.push else top.commit
        return Positions(local, top.commit if self.options.push else at.remote, top.commit)

    def _publish(self, part: list[Stacked], at: Positions) -> bool:
        """False if the race for the protected branch was lost."""
        state, top = self.project.state, part[-1]
        noted = []
        moved = False
        try:
            # First, so that a kill right after the move can't make a squashed branch look unlanded.
            for each in part:
                entry = each.work.entry
                if entry and (each.commit != each.onto or entry.landed != each.work.tip):
                    registry.update(state, entry, landed=each.work.tip, landed_as=each.commit)
                    noted.append(entry)
            moved = publish.publish(self.project, top.work.name, at, top.commit, self.options, self.report)
        finally:
            for entry in () if moved else noted:
                registry.update(state, entry, landed=entry.landed, landed_as=entry.landed_as)
        return moved

    def _log(self, landed: Stacked, batch_size: int, *, checked: bool) -> None:
        events.append(
            self.project.state,
            "land",
            branch=landed.work.name,
            source=landed.work.tip,
            commit=landed.commit,
            owner=landed.waiting.caller.options.owner,
            user=host.user_name(),
            branch_owner=landed.work.entry.owner if landed.work.entry else "",
            check=self.options.check if checked else "",
            batch=batch_size,
        )

    def _fail(self, waiting: Waiting, error: Stopped | GitError) -> None:
        if isinstance(error, GitError):
            error = Stopped("refused", error.hint, output=error.message)
        fields = {"branch": waiting.name, "outcome": error.outcome, "detail": error.detail}
        events.append(self.project.state, "land_stopped", owner=waiting.caller.options.owner, **fields)
        self._answer(waiting, error.as_result(waiting.name))

    def _answer(self, waiting: Waiting, result: Landing) -> None:
        self.pending.remove(waiting)
        waiting.caller.answer(result)
