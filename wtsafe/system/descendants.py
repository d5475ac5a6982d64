"""Ending a child and everything that it started.

A descendant may leave its process group, or lose its parent. So each child also gets a mark in its
environment, which whatever it starts inherits.
"""

import contextlib
import os
import sys
import time
from typing import TYPE_CHECKING

from wtsafe.system import host

if TYPE_CHECKING:
    import psutil

# Holds the marks of all the wtsafe commands above a process, or else MUST_FINISH.
VARIABLE = "WTSAFE_STARTED_BY"
# For a process that is never ended, such as git while it updates a ref.
MUST_FINISH = "-"
GRACE_SECONDS = 3
_ORPHAN_SECONDS = 2


def marked(mark: str) -> dict[str, str]:
    """What to add to the environment of a child that `end(mark)` should find."""
    inherited = os.environ.get(VARIABLE, "").replace(MUST_FINISH, "").split()
    return {VARIABLE: " ".join([*inherited, mark])}


def end(mark: str, child: int | None = None) -> None:
    """Send SIGTERM to the marked child and its descendants, and after a grace SIGKILL.

    Give the child's process ID too, if it has not been waited for.
    """
    import psutil

    family: set[psutil.Process] = set()
    groups: set[int] = set()
    with contextlib.suppress(psutil.Error):
        if child is not None:
            family.add(psutil.Process(child))
    try:
        family = _living(mark, family, groups)
        # Oldest first, as a rule, so that no shell is left to start the next command.
        for member in sorted(family, key=lambda each: each.pid):
            ask_to_end(member)
        give_up = time.monotonic() + GRACE_SECONDS
        while family and time.monotonic() < give_up:
            time.sleep(0.05)
            family = _living(mark, family, groups)
    finally:
        # A second Ctrl-C skips the rest of the grace. One may fork as it is killed, so look again.
        for _ in range(20):
            family = _living(mark, family, groups)
            if not family:
                break
            for member in family:
                with contextlib.suppress(psutil.Error):
                    member.kill()
            time.sleep(0.02)


def ask_to_end(process: "psutil.Process") -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        process.terminate()
        process.resume()  # a stopped process would never see the signal


def must_finish(process: "psutil.Process") -> bool:
    return _marks(process) == [MUST_FINISH]


def _living(mark: str, known: "set[psutil.Process]", groups: set[int]) -> "set[psutil.Process]":
    """The processes with the mark, those known before, and all that they lead or have started.

    The process groups that members lead are added to `groups`, since a group outlives its leader.
    """
    import psutil

    places: dict[psutil.Process, tuple[int, int]] = {}  # the parent and the process group
    family = set()
    for pid in psutil.pids():
        with host.if_readable():
            process = psutil.Process(pid)
            marks = _marks(process)
            if pid == os.getpid() or marks == [MUST_FINISH] or process.status() == psutil.STATUS_ZOMBIE:
                continue
            places[process] = (process.ppid(), os.getpgid(pid))
            if mark in marks or process in known:
                family.add(process)
    while True:
        pids = {member.pid for member in family}
        groups.update(pids.intersection(places[member][1] for member in family))
        related = {each for each, (parent, group) in places.items() if parent in pids or group in groups}
        if related <= family:
            return family
        family |= related


def _marks(process: "psutil.Process") -> list[str]:
    return (host.variable_of(process, VARIABLE) or "").split()


def _end_orphan(mark: str) -> None:
    """The child's caller has died. A step that is nearly done is better finished than cut off."""
    give_up = time.monotonic() + _ORPHAN_SECONDS
    family: set[psutil.Process] = set()
    groups: set[int] = set()
    while time.monotonic() < give_up:
        family = _living(mark, family, groups)
        if not family:
            return
        time.sleep(0.1)
    end(mark)


if __name__ == "__main__":
    _end_orphan(sys.argv[1])
