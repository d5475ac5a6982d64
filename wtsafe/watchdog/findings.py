"""Looking for what is wrong. Nothing here changes anything, or takes a git lock."""

import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from wtsafe import layout
from wtsafe.git import status, worktrees
from wtsafe.git.gateway import Git
from wtsafe.layout import Checkout
from wtsafe.model import Record
from wtsafe.project import Project
from wtsafe.system import locks
from wtsafe.text import some
from wtsafe.watchdog import branch_moves
from wtsafe.watchdog.state import Memory

Kind = Literal[
    "drift",
    "operation",
    "edits",
    "moved",
    "tree_drift",
    "guard",
    "landing",
    "config",
    "dependencies",
    "error",
]
# waiting: within its grace. alerted: by this pass. known: an earlier pass alerted.
Action = Literal["waiting", "alerted", "known", "repaired"]

_MAX_PATHS = 200
_NAMED = 10
_LONG_LANDING = 3600


class WatchdogFinding(Record, frozen=True, kw_only=True):
    kind: Kind
    action: Action = "waiting"
    path: Path  # the checkout concerned
    message: str
    hint: str = ""
    branch: str = ""  # the branch that it was found on; empty if detached
    seconds: int = 0  # how long it has lasted
    files: tuple[str, ...] = ()
    rescue_ref: str = ""
    restore_command: str = ""


def in_shared(project: Project, shared: Checkout, memory: Memory) -> WatchdogFinding | None:
    """The one thing that is wrong with the shared checkout. Sets `memory.parked`."""
    branch = worktrees.head_branch(shared.git_dir) or ""
    where = f"the shared checkout {shared.root}"
    if operation := worktrees.operation(shared.git_dir):
        stop = ("bisect", "reset") if operation == "bisect" else (operation, "--abort")
        return WatchdogFinding(
            kind="operation",
            path=shared.root,
            branch=branch,
            message=f"a git {operation} is in progress in {where}, which was left as it is.",
            hint=f"Finish it, or give it up:  {_git(shared.root, *stop)}",
        )
    drifted = branch != project.protected if branch else not _parked(project, shared, memory)
    if drifted:
        return WatchdogFinding(
            kind="drift",
            path=shared.root,
            branch=branch,
            message=f"{where} is on {branch or 'a detached HEAD'}, not on {project.protected}.",
            hint=f"Put it back:  {_git(shared.root, 'switch', project.protected)}",
        )
    edited = _edits(shared.root)
    if edited:
        # A second look, because a pull or a landing changes the files an instant before the branch.
        edited &= _edits(shared.root)
    if edited:
        names = sorted(edited)
        return WatchdogFinding(
            kind="edits",
            path=shared.root,
            branch=branch,
            files=tuple(names[:_MAX_PATHS]),
            message=f"{where} has uncommitted changes: {some(names, _NAMED)}.",
            hint=f"Move them to a tree:  {enter_command(project, 'create', 'my-branch', '--carry')}",
        )
    return None


def enter_command(project: Project, *words: str) -> str:
    """Unlike the project's own, it always names the repository: an alert is read somewhere else."""
    return f'WT=$({shlex.join(["wtsafe", *words, "--repo", str(project.home)])}) && cd "$WT"'


def head(shared: Checkout) -> str:
    return Git(shared.root)("rev-parse", "--verify", "HEAD")


def left_at(project: Project, shared: Checkout) -> float | None:
    """When the shared checkout last left the protected branch, if its reflog says."""
    leaving = f"checkout: moving from {project.protected} to "
    history = branch_moves.reflog(Git(shared.root), "HEAD")
    return next((move.time for move in reversed(history) if move.how.startswith(leaving)), None)


def drifted_trees(project: Project) -> Iterator[tuple[str, WatchdogFinding]]:
    """The trees that have left their branches, with their tokens."""
    for entry in project.entries():
        if not entry.branch or entry.phase != "ready":
            continue
        tree = project.worktree(entry)
        if tree and not tree.missing and tree.branch != entry.branch:
            finding = WatchdogFinding(
                kind="tree_drift",
                path=tree.path,
                branch=tree.branch or "",
                message=f"the tree of {entry.branch}, {tree.path}, is on {tree.branch or 'a detached HEAD'}.",
                hint=f"Put it back:  {_git(tree.path, 'switch', entry.branch)}",
            )
            yield entry.token, finding


def long_landing(project: Project) -> tuple[str, WatchdogFinding] | None:
    """A landing that has held the queue for an hour, with a key that no other landing has."""
    holder = locks.holder(project.state.land_lock)
    if holder is None or time.time() - holder.since < _LONG_LANDING:
        return None
    finding = WatchdogFinding(
        kind="landing",
        path=project.home,
        message=f"a landing is holding up the queue of {project.home}: {holder}.",
        hint=f"If it is stuck, end it, which changes nothing:  kill {holder.pid}\n"
        "To limit every check and push, set `timeout` under [land] in the config.",
    )
    return f"landing-{holder.pid}-{int(holder.since)}", finding


def moved(project: Project, memory: Memory, tip: str) -> WatchdogFinding | None:
    """The protected branch has gone from `memory.tip` to `tip` by a way that it shouldn't take."""
    name = project.protected
    if not tip:
        what = "was deleted"
        hint = f"Bring it back:  {_git(project.home, 'branch', name, memory.tip)}"
    else:
        found = [
            move
            for move in branch_moves.unexplained(project, memory.tip, tip)
            if not int(memory.paused_at) <= move.time < memory.paused_until
        ]
        if not found:
            return None
        ways = "; ".join(move.how[:200] or "git kept no record of how" for move in found[:_NAMED])
        what = f"moved from {found[0].old[:12]} to {found[-1].new[:12]}, by no pull or landing ({ways})"
        hint = f"See what changed:  {_git(project.home, 'log', '--left-right', f'{found[0].old[:12]}...{tip[:12]}')}"
    message = f"the protected branch {name} of {project.home} {what}."
    return WatchdogFinding(kind="moved", path=project.home, branch=name, message=message, hint=hint)


def _parked(project: Project, shared: Checkout, memory: Memory) -> bool:
    """Whether a detached HEAD is where the shared checkout should be."""
    # `git submodule update` leaves every submodule so.
    if Git(shared.root).maybe("rev-parse", "--show-superproject-working-tree"):
        return True
    if project.config.watchdog.return_to != "detached":
        return False
    repo = project.repo
    at = head(shared)
    upstream = repo.commit(project.upstream) if project.upstream else None
    target = upstream or repo.tip(project.protected) or ""
    # A fetch moves the upstream on, and a fast-forward may follow it part of the way.
    followed = repo.is_ancestor(memory.parked, at) and repo.is_ancestor(at, target)
    if followed or at in (target, memory.parked):
        memory.parked = at
    return memory.parked == at


def _edits(checkout: Path) -> set[str]:
    return {
        change.path
        for change in status.changes(checkout)
        if change.code != "??" or not (change.path == layout.REPO_CONFIG or change.path.endswith("/"))
    }


def _git(folder: Path, *words: str) -> str:
    return shlex.join(["git", "-C", str(folder), *words])
