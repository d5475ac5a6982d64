"""Which processes are at work in a folder. Other users' processes can't be seen, unless by root."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from wtsafe import layout
from wtsafe.model import Record
from wtsafe.system import host
from wtsafe.system.host import native

if TYPE_CHECKING:
    import psutil


Caller = Literal["ignored", "open files", "counted"]

# A process that serves a confined caller sets this to that caller's ID, since it is not its descendant.
asked_by = 0
# And this to the processes that only keep that caller's confinement going.
helpers: list[int] = []


class Worker(Record, frozen=True):
    pid: int
    name: str


def processes_in(paths: Iterable[Path], *, caller: Caller = "ignored") -> dict[Path, list[Worker]]:
    """For each of these folders that is in use, the processes that use it. One scan serves them all.

    A process uses a folder if its current folder or an open file is inside, or WTSAFE_TREE names it.
    The caller, the processes that started it and the readers of its output count as `caller` says.
    """
    import psutil

    folders = {str(layout.real_path(path)): path for path in paths}
    folded = set(map(layout.fold, folders))
    found: dict[Path, list[Worker]] = {}
    if not folders:
        return found
    own = set() if caller == "counted" else _callers()
    for pid in psutil.pids():
        if pid in own and caller == "ignored":
            continue
        with host.if_readable():
            process = psutil.Process(pid)
            places = native.open_files(process) if pid in own else _places(process)
            # Ask the disk only about likely ones: another may be on a dead network mount.
            likely = {f for place in places for f in _lineage(place) if layout.fold(f) in folded}
            spelt = likely | {str(layout.real_path(folder)) for folder in likely}
            used = {folders[folder] for folder in spelt if folder in folders}
            if used and (caller == "counted" or not native.reads_our_output(process, asked_by)):
                worker = Worker(pid, process.name())
                for path in used:
                    found.setdefault(path, []).append(worker)
    return found


def _callers() -> set[int]:
    import psutil

    found = set(helpers)
    for pid in filter(None, (os.getpid(), asked_by)):
        with host.if_readable():
            found |= {pid, *(parent.pid for parent in psutil.Process(pid).parents())}
    return found


def describe(workers: list[Worker]) -> str:
    named = ", ".join(f"{worker.name} (pid {worker.pid})" for worker in workers[:3])
    return named + (f" and {len(workers) - 3} more" if len(workers) > 3 else "")


def _places(process: "psutil.Process") -> set[str]:
    places = {process.cwd(), host.variable_of(process, "WTSAFE_TREE") or ""}
    with host.if_readable():
        places.update(native.open_files(process))
    return places


def _lineage(place: str) -> Iterable[str]:
    while place.startswith("/"):
        yield place
        place = place.rpartition("/")[0]


def workers_in(path: Path, caller: Caller) -> list[Worker]:
    """Who is at work there, leaving out a passer-by such as a polling `git status`."""
    for pause in (0.05, 0.25, 0):
        workers = processes_in([path], caller=caller).get(path, [])
        if not workers:
            break
        time.sleep(pause)
    return workers
