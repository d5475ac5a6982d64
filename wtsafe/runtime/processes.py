"""Ending the processes at work in a tree, and no others."""

import contextlib
import time
from pathlib import Path

import psutil

from wtsafe import layout
from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import busy, descendants, host, interactive

GRACE = "5s"
# A process may start another as it ends. Those get their turn, and their grace, in the next round.
_ROUNDS = 4
_KILL_SECONDS = 2


class EndedProcess(Record, frozen=True):
    pid: int
    name: str
    killed: bool  # it outlasted the grace, and got SIGKILL


class SparedProcess(Record, frozen=True):
    pid: int
    name: str
    reason: str


def stop(
    project: Project, tree: Path, grace: float, report: Reporter
) -> tuple[list[EndedProcess], list[SparedProcess]]:
    """Send SIGTERM, and after `grace` seconds SIGKILL. Raises if something is still at work after that."""
    tree = layout.real_path(tree)
    others = [worktree.path for worktree in project.worktrees() if worktree.path != tree]
    ended: list[EndedProcess] = []
    targets, spared = _sort_out(tree, others)
    for _ in range(_ROUNDS):
        if not targets:
            break
        report.step(f"stopping {busy.describe(list(targets.values()))}")
        ended += _end(targets, grace)
        targets, spared = _sort_out(tree, others)
    if targets:
        raise WtsafeError(
            "still_running",
            f"{tree} is still in use by {busy.describe(list(targets.values()))}.",
            "Stop whatever starts it again, such as a service manager. If it is another user's, ask them.",
        )
    return ended, spared


def _sort_out(
    tree: Path, others: list[Path]
) -> tuple[dict[psutil.Process, busy.Worker], list[SparedProcess]]:
    """The processes to end, and those that use the tree but are to stay."""
    targets: dict[psutil.Process, busy.Worker] = {}
    spared = []
    # The caller, what started it and what reads its output are not among these.
    for worker in busy.workers_in(tree, "ignored"):
        with host.if_readable():
            process = psutil.Process(worker.pid)
            reason = _reason_to_spare(process, tree, others)
            if not reason and not _works_in(process, tree):
                reason = "it only has a file open there"
            if reason:
                spared.append(SparedProcess(worker.pid, worker.name, reason))
            else:
                targets[process] = worker
    # What they started may have left both the folder and the environment behind.
    pending = list(targets)
    while pending:
        for child in _children(pending.pop()):
            with host.if_readable():
                if child not in targets and not _reason_to_spare(child, tree, others):
                    targets[child] = busy.Worker(child.pid, child.name())
                    pending.append(child)
    pids = {process.pid for process in targets}
    return targets, [each for each in spared if each.pid not in pids]


def _children(process: psutil.Process) -> list[psutil.Process]:
    with host.if_readable():
        return process.children()
    return []


def _works_in(process: psutil.Process, tree: Path) -> bool:
    if _folder(process).is_relative_to(tree):
        return True
    return Path(_tree_variable(process)).is_relative_to(tree)


def _reason_to_spare(process: psutil.Process, tree: Path, others: list[Path]) -> str:
    if kind := interactive.kind_of(process):
        return f"it is {kind}"
    if descendants.must_finish(process):
        return "it is finishing a step of wtsafe's"
    folder = _folder(process)
    if not folder.is_relative_to(tree):
        for other in others:
            if folder.is_relative_to(other):
                return f"it works in {other}"
    editor = interactive.editor_above(process)
    # What `wtsafe exec` started is the tree's, even from an editor's task.
    if editor and _tree_variable(editor) == _tree_variable(process):
        return "it is part of an editor"
    return ""


def _folder(process: psutil.Process) -> Path:
    # It is empty if the system can't tell, and must not be taken for our own folder.
    return layout.real_path(process.cwd() or "/")


def _tree_variable(process: psutil.Process) -> str:
    return host.variable_of(process, "WTSAFE_TREE") or ""


def _end(targets: dict[psutil.Process, busy.Worker], grace: float) -> list[EndedProcess]:
    # Oldest first, as a rule, so that no shell is left to start its next command.
    in_order = sorted(targets, key=lambda process: process.pid)
    for process in in_order:
        descendants.ask_to_end(process)
    stubborn = _left_after(in_order, grace)
    for process in stubborn:
        with contextlib.suppress(psutil.Error):
            process.kill()
    left = _left_after(stubborn, _KILL_SECONDS)
    gone = [process for process in in_order if process not in left]
    return [EndedProcess(each.pid, targets[each].name, killed=each in stubborn) for each in gone]


def _left_after(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Not `psutil.wait_procs`, which would take the exit status of the caller's own children."""
    give_up = time.monotonic() + seconds
    while True:
        processes = list(filter(_is_alive, processes))
        if not processes or time.monotonic() >= give_up:
            return processes
        time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
