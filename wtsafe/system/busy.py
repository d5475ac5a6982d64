"""Which processes are at work in a folder. Other users' processes can't be seen, unless by root."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from wtsafe.model import Record

if TYPE_CHECKING:
    import psutil


Caller = Literal["ignored", "open files", "counted"]

# A process that serves a confined caller sets this to that caller's ID, since it is not its descendant.
asked_by = 0


class Worker(Record, frozen=True):
    pid: int
    name: str


def processes_in(paths: Iterable[Path], *, caller: Caller = "ignored") -> dict[Path, list[Worker]]:
    """For each of these folders that is in use, the processes that use it. One scan serves them all.

    A process uses a folder if its current folder or an open file is inside, or WTSAFE_TREE names it.
    The caller, the processes that started it and the readers of its output count as `caller` says.
    """
    import psutil

    folders = {os.path.realpath(path): path for path in paths}
    found: dict[Path, list[Worker]] = {}
    if not folders:
        return found
    own = set() if caller == "counted" else _callers()
    for pid in psutil.pids():
        if pid in own and caller == "ignored":
            continue
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            places = _open_files(process) if pid in own else _places(process)
            used = {folders[f] for place in places for f in _lineage(place) if f in folders}
            if used and (caller == "counted" or not _reads_our_output(pid)):
                worker = Worker(pid, process.name())
                for path in used:
                    found.setdefault(path, []).append(worker)
    return found


def _callers() -> set[int]:
    import psutil

    found = set()
    for pid in filter(None, (os.getpid(), asked_by)):
        with contextlib.suppress(psutil.Error):
            found |= {pid, *(parent.pid for parent in psutil.Process(pid).parents())}
    return found


def describe(workers: list[Worker]) -> str:
    named = ", ".join(f"{worker.name} (pid {worker.pid})" for worker in workers[:3])
    return named + (f" and {len(workers) - 3} more" if len(workers) > 3 else "")


def _places(process: "psutil.Process") -> set[str]:
    import psutil

    places = {process.cwd()}
    with contextlib.suppress(psutil.Error, OSError):
        places.add(process.environ().get("WTSAFE_TREE", ""))
    with contextlib.suppress(psutil.Error, OSError):
        places.update(_open_files(process))
    return places


def _open_files(process: "psutil.Process") -> Iterable[str]:
    descriptors = f"/proc/{process.pid}/fd"
    if not os.path.isdir(descriptors):
        return [file.path for file in process.open_files()]
    # psutil would also stat each file, which hangs on a dead network mount.
    return [_link(f"{descriptors}/{name}") for name in os.listdir(descriptors)]


def _lineage(place: str) -> Iterable[str]:
    while place.startswith("/"):
        yield place
        place = place.rpartition("/")[0]


def _reads_our_output(pid: int) -> bool:
    """As `sort` and `tee` do in `wtsafe remove x | sort | tee log`."""
    import psutil

    source = _link(f"/proc/{pid}/fd/0")
    if not source.startswith("pipe:"):
        return False
    pipes = _output_pipes(os.getpid())
    if not pipes or source in pipes:
        return source in pipes
    # The further commands of a pipeline are in our process group.
    unvisited = {other for other in psutil.pids() if _in_our_group(other)}
    while readers := {other for other in unvisited if _link(f"/proc/{other}/fd/0") in pipes}:
        unvisited -= readers
        pipes.update(*map(_output_pipes, readers))
    return source in pipes and _in_our_group(pid)


def _output_pipes(pid: int) -> set[str]:
    outputs = (_link(f"/proc/{pid}/fd/{number}") for number in (1, 2))
    return {output for output in outputs if output.startswith("pipe:")}


def _in_our_group(pid: int) -> bool:
    try:
        return os.getpgid(pid) == os.getpgrp()
    except OSError:
        return False


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def workers_in(path: Path, caller: Caller) -> list[Worker]:
    """Who is at work there, leaving out a passer-by such as a polling `git status`."""
    for pause in (0.05, 0.25, 0):
        workers = processes_in([path], caller=caller).get(path, [])
        if not workers:
            break
        time.sleep(pause)
    return workers
