"""File locks. The kernel frees them on kill -9, so a lock file is never deleted: that gives two holders.

Take them in one order: land, branch, store key, git administration, registry.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wtsafe.errors import WtsafeError

# Tells a child which locks its callers hold, so that it fails rather than waits for them for ever.
HELD_VARIABLE = "WTSAFE_HELD_LOCKS"


class _Held(NamedTuple):
    path: Path
    file: BinaryIO
    outlive: bool


_held: ContextVar[tuple[_Held, ...]] = ContextVar("held", default=())


@contextlib.contextmanager
def lock(path: Path, *, waiting: Callable[[], None] | None = None, outlive: bool = False) -> Iterator[None]:
    """Hold `path`, waiting as long as it takes. Re-entrant within a thread.

    With `outlive`, a child that survives this process keeps the lock until it ends, so that
    the next caller doesn't work beside it. That goes for the innermost such lock only.
    """
    if any(held.path == path for held in _held.get()):
        yield
        return
    with _open(path) as file:
        if not _acquire(file, wait=False):
            if str(path) in os.environ.get(HELD_VARIABLE, "").split("\n"):
                raise WtsafeError(
                    "deadlock",
                    f"the wtsafe command that started this one holds {path.name}.",
                    "Don't run this from a set-up, tear-down or check command, or from a git hook.",
                )
            if waiting:
                waiting()
            _acquire(file, wait=True)
        with _holding(_Held(path, file, outlive)):
            yield


@contextlib.contextmanager
def try_lock(path: Path, *, outlive: bool = False, patience: float = 0) -> Iterator[bool]:
    """Hold `path` if it comes free within `patience` seconds, and say whether it did."""
    with _open(path) as file:
        if _acquire(file, wait=False) or (patience and _acquire_within(file, patience)):
            with _holding(_Held(path, file, outlive)):
                yield True
        else:
            yield False


@contextlib.contextmanager
def mark_alive(path: Path) -> Iterator[None]:
    """Hold a lock that nobody waits for, so that `is_held` tells whether this process still lives."""
    with _open(path) as file:
        _acquire(file, wait=True)
        yield


def is_held(path: Path) -> bool:
    """Whether anyone holds `path` just now. Creates nothing."""
    try:
        with open(path, "rb") as file:
            return not _acquire(file, wait=False, shared=True)
    except FileNotFoundError:
        return False


def for_child() -> BinaryIO | None:
    """The lock that a child should keep if this process is killed."""
    return next((held.file for held in reversed(_held.get()) if held.outlive), None)


def held_paths() -> str:
    inherited = os.environ.get(HELD_VARIABLE, "")
    return "\n".join(filter(None, [inherited, *(str(held.path) for held in _held.get())]))


def _open(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "a+b")


@contextlib.contextmanager
def _holding(held: _Held) -> Iterator[None]:
    before = _held.set((*_held.get(), held))
    try:
        yield
    finally:
        _held.reset(before)


def _acquire_within(file: BinaryIO, seconds: float) -> bool:
    """Polling never wins against those who wait in the kernel, and that wait has no timeout."""
    twin, acquired = os.dup(file.fileno()), threading.Event()

    def queue() -> None:
        # The two share one lock. If the caller has given up and closed its own, this frees it.
        with open(twin, "rb", buffering=0) as same:
            _acquire(same, wait=True)
        acquired.set()

    threading.Thread(target=queue, daemon=True).start()
    return acquired.wait(seconds)


def _acquire(file: BinaryIO, *, wait: bool, shared: bool = False) -> bool:
    import portalocker

    # Waiting in the kernel, not polling, serves 64 contenders without starving any.
    flags = portalocker.LOCK_SH if shared else portalocker.LOCK_EX
    try:
        portalocker.lock(file, flags if wait else flags | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return False
    except portalocker.LockException as error:
        raise WtsafeError(
            "no_locks", f"{file.name} can't be locked: {error}", "Use a filesystem that has file locks."
        ) from None
    return True
