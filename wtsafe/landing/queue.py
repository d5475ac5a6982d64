"""One branch's turn at the protected branch."""

import random
import time
from collections import defaultdict
from typing import Literal, NamedTuple

from wtsafe.branches.landed import how_landed
from wtsafe.branches.remote import fetch
from wtsafe.git import status, worktrees
from wtsafe.landing import candidate, publish
from wtsafe.landing.candidate import Stopped
from wtsafe.model import Entry, Record, Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import events, registry
from wtsafe.text import some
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


class LandOptions(NamedTuple):
    check: str
    squash: bool
    push: bool


def land_branch(project: Project, branch: str, wishes: LandOptions, report: Reporter) -> Landing:
    entry = project.find(branch)
    worktree = project.worktree(entry) if entry else None
    left_out = _left_out(entry, worktree) if entry and worktree and not worktree.missing else []
    tip = _source(project, branch, entry, worktree, left_out)
    for work in left_out:
        report.warn(f"{branch} has work that will not land: {work}")
    tried: list[str] = []
    for attempt in range(_ATTEMPTS):
        time.sleep(random.uniform(0, min(attempt, 10) / 10))
        local, remote, onto = _positions(project, wishes.push, report)
        if tried.count(onto) == _ATTEMPTS_IN_PLACE:
            raise Stopped(
                "refused",
                f"{project.protected} has not moved, yet can't be updated. Look for a stale lock on the remote",
            )
        tried.append(onto)
        new = _candidate(project, branch, entry, tip, onto, wishes.squash, report)
        if left_out and entry and new == onto and tip == entry.base != entry.landed:
            raise Stopped("refused", f"it has no commits of its own, only {'; '.join(left_out)}")
        publish.check_room(project, local, new)
        if worktree and project.shared and new != onto:
            submodules.keep_commits(worktree.path, project.shared.root, onto, new, report)
        if wishes.check and new != (remote if wishes.push else onto):
            candidate.check(project, branch, new, wishes.check, report)
            publish.check_room(project, local, new)
        # Recorded first, so that a kill right after the move leaves nothing unexplained.
        if new != local:
            events.append(project.state, "land", branch=branch, source=tip, commit=new)
        if entry and (new != onto or entry.landed != tip):
            registry.update(project.state, entry, landed=tip, landed_as=new)
        landed = False
        try:
            landed = _publish(project, branch, local, remote, new, wishes.push, report)
        finally:
            if entry and not landed:
                registry.update(project.state, entry, landed=entry.landed, landed_as=entry.landed_as)
        if landed:
            return Landing(
                branch, "landed", new, f"{project.protected} had it already" if new == onto else ""
            )
        report.info(f"lost the race for {project.protected}; trying again")
    raise Stopped(
        "refused", f"{project.protected} moved {_ATTEMPTS} times while it was being landed. Try again"
    )


def _source(
    project: Project, branch: str, entry: Entry | None, worktree: Worktree | None, left_out: list[str]
) -> str:
    """The commit to land."""
    if branch == project.protected:
        raise Stopped("refused", "it is the protected branch")
    name = (entry.branch or (worktree.branch if worktree else None)) if entry else branch
    if worktree and not name:
        if worktree.operation in ("rebase", "bisect"):
            raise Stopped("refused", f"it is in the middle of a {worktree.operation}. Finish or abort that")
        tip = worktrees.head_commit(worktree.git_dir)
    else:
        ref = f"refs/heads/{name or branch}"
        tip = project.repo.refs(ref).get(ref) or (None if left_out else _landed_earlier(project, branch))
    if tip is None:
        only = f", only {'; '.join(left_out)}" if left_out else ""
        raise Stopped("refused", f"there is no such branch{only}. See `{project.command('list')}`")
    return tip


def _left_out(entry: Entry, worktree: Worktree) -> list[str]:
    """The work in a tree that is not on its branch."""
    found = []
    if entry.branch and worktree.branch != entry.branch:
        found.append(f"what is on {worktree.branch or 'the detached HEAD'}, to which its tree has moved")
    if worktree.operation:
        found.append(f"an unfinished {worktree.operation}")
    if names := [change.path for change in status.changes(worktree.path)]:
        found.append(f"uncommitted changes to {some(names)}")
    return found


def _landed_earlier(project: Project, branch: str) -> str | None:
    """For a repeated `land --remove`, whose branch is gone."""
    earlier = [e for e in events.read(project.state) if e["event"] == "land" and e.get("branch") == branch]
    commit = str(earlier[-1]["commit"]) if earlier else ""
    tips = project.protected_refs().values()
    return commit if commit and any(project.repo.is_ancestor(commit, tip) for tip in tips) else None


def _positions(project: Project, push: bool, report: Reporter) -> tuple[str | None, str | None, str]:
    """The protected branch here and on the remote, and the commit to land on."""
    if push and (failure := fetch(project, report)):
        raise Stopped("refused", f"could not fetch {project.remote}", output=failure)
    refs = project.protected_refs()
    local, remote = refs.get(f"refs/heads/{project.protected}"), refs.get(project.upstream or "")
    # New branches start from the upstream when it is ahead. Rebasing them on less would copy its commits.
    if remote and (not local or project.repo.is_ancestor(local, remote)):
        return local, remote, remote
    if local is None:
        raise Stopped("refused", f"the protected branch {project.protected} does not exist")
    if push and remote:
        unpushed = project.git("log", "--no-show-signature", "--format=%h %s", f"{remote}..{local}")
        if not project.repo.is_ancestor(remote, local):
            raise Stopped(
                "refused",
                f"the local {project.protected} has diverged from {project.remote}. "
                "Run `git pull --rebase` in the shared checkout. These commits were never pushed",
                output=unpushed,
            )
        report.warn(f"the push includes commits that were only on the local {project.protected}:\n{unpushed}")
    return local, remote, local


def _candidate(
    project: Project, branch: str, entry: Entry | None, tip: str, onto: str, squash: bool, report: Reporter
) -> str:
    """The commit that puts `tip`'s work on `onto`: `onto` itself if it has that work."""
    repo = project.repo
    fork = project.git.maybe("merge-base", tip, onto)
    if fork is None:
        raise Stopped("refused", f"it shares no history with {project.protected}")
    if fork == tip:
        return onto
    # What an earlier landing rebased or squashed must not be applied twice.
    taken = _last_taken(project, entry, tip, onto)
    if taken == tip:
        return onto
    since = taken if taken and repo.is_ancestor(fork, taken) else onto
    if fork == onto and not squash:
        return tip
    if how_landed(repo, tip, onto) in ("same tree", "merge adds nothing"):
        return onto
    report.step(f"{'squashing' if squash else 'rebasing'} {branch} onto {project.protected}")
    return (candidate.squash if squash else candidate.rebase)(project, tip, onto, since, report)


def _last_taken(project: Project, entry: Entry | None, tip: str, onto: str) -> str | None:
    """The newest commit under `tip` of which a landing, of whichever branch, put a copy under `onto`."""
    copies = defaultdict(set, {entry.landed: {entry.landed_as}} if entry else {})
    for event in events.read(project.state):
        if event["event"] == "land":
            copies[str(event.get("source"))].add(str(event.get("commit")))
    for commit in project.git("rev-list", "--topo-order", f"{onto}..{tip}").split():
        if any(project.repo.is_ancestor(copy, onto) for copy in copies[commit]):
            return commit
    return None


def _publish(
    project: Project,
    branch: str,
    local: str | None,
    remote: str | None,
    new: str,
    push: bool,
    report: Reporter,
) -> bool:
    """False if the race for the protected branch was lost."""
    if not push:
        return publish.move(project, local, new)
    if new != remote and not publish.push(project, branch, new, report):
        return False
    # The remote is the authority: the work has landed, whatever happens here.
    try:
        if not publish.move(project, local, new):
            raise Stopped("refused", f"{project.protected} moved meanwhile")
    except Stopped as stop:
        report.warn(f"{branch} is on {project.remote}, but the local branch was not updated: {stop.detail}")
    return True
