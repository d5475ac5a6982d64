"""File locks. The kernel frees them on kill -9, so a lock file is never deleted: that gives two holders.

Take them in one order: land, rescue, branch, recovery, shared checkout, store key, git administration, registry.
A holder writes in the file who it is, for whoever has to wait.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from wtsafe import progress
from wtsafe.errors import WtsafeError
from wtsafe.text import span

# Tells a child which locks its callers hold, so that it fails rather than waits for them for ever.
HELD_VARIABLE = "WTSAFE_HELD_LOCKS"
# How often a waiting caller looks at who holds the lock.
_LOOK_SECONDS = 1.0


class Holder(msgspec.Struct, frozen=True):
    """What a lock file says of the process that holds it."""

    version: int
    pid: int
    doing: str
    since: float

    def __str__(self) -> str:
        clock = time.strftime("%H:%M:%S", time.localtime(self.since))
        held = f"since {clock} ({span(time.time() - self.since)})"
        if _is_running(self.pid):
            return f"process {self.pid} has held the lock {held}, for `{self.doing}`"
        return f"process {self.pid} took the lock for `{self.doing}`, and a child of it has held that {held}"


class _Held(NamedTuple):
    path: Path
    file: BinaryIO
    outlive: bool


_held: ContextVar[tuple[_Held, ...]] = ContextVar("held", default=())


@contextlib.contextmanager
def lock(path: Path, *, waiting_for: str = "", outlive: bool = False) -> Iterator[None]:
    """Hold `path`, waiting as long as it takes. Re-entrant within a thread.

    A caller that has to wait is told who holds the lock: at once if `waiting_for` says in words what the
    wait is for, and otherwise after a second, since most locks are held for an instant.

    With `outlive`, a child that survives this process keeps the lock until it ends, so that
    the next caller doesn't work beside it. That goes for the innermost such lock only.
    """
    for held in _held.get():
        if held.path == path:
            with _innermost(held):
                yield
            return
    with _open(path) as file:
        if not _acquire(file, wait=False):
            _refuse_deadlock(path)
            _wait(path, file, waiting_for, until=lambda: False)
        with _holding(_Held(path, file, outlive)):
            yield


@contextlib.contextmanager
def try_lock(
    path: Path,
    *,
    waiting_for: str = "",
    outlive: bool = False,
    patience: float = 0,
    until: Callable[[], bool] | None = None,
) -> Iterator[bool]:
    """Hold `path` if it comes free within `patience` seconds, or before `until` is true. Says whether it did."""
    with _open(path) as file:
        acquired = _acquire(file, wait=False)
        if not acquired and until:
            _refuse_deadlock(path)
            acquired = _wait(path, file, waiting_for, until)
        elif not acquired and patience:
            give_up = time.monotonic() + patience
            acquired = _wait(path, file, waiting_for, lambda: time.monotonic() > give_up)
        if not acquired:
            yield False
            return
        with _holding(_Held(path, file, outlive)):
            yield True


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


def holder(path: Path) -> Holder | None:
    """Who holds `path`. None if nobody does, or if the holder hasn't said."""
    try:
        with open(path, "rb") as file:
            found = msgspec.json.decode(file.read(4096), type=Holder)
    except (OSError, msgspec.MsgspecError):
        return None
    return found if is_held(path) else None


def for_child() -> BinaryIO | None:
    """The lock that a child should keep if this process is killed."""
    for held in reversed(_held.get()):
        if held.outlive:
            return held.file
    return None


def held_paths() -> str:
    """The value of HELD_VARIABLE for a child."""
    paths = os.environ.get(HELD_VARIABLE, "").split("\n")
    paths += [str(held.path) for held in _held.get()]
    return "\n".join(filter(None, paths))


def _open(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "a+b", buffering=0)


def _refuse_deadlock(path: Path) -> None:
    if str(path) in os.environ.get(HELD_VARIABLE, "").split("\n"):
        raise WtsafeError(
            "deadlock",
            f"the wtsafe command that started this one holds {path.name}.",
            "Don't run this from a set-up, tear-down or check command, or from a git hook.",
        )


@contextlib.contextmanager
def _holding(held: _Held) -> Iterator[None]:
    doing = progress.current().doing.encode(errors="replace").decode()
    _write(held.file, msgspec.json.encode(Holder(1, os.getpid(), doing, time.time())))
    try:
        with _innermost(held):
            yield
    finally:
        _write(held.file, b"")


@contextlib.contextmanager
def _innermost(held: _Held) -> Iterator[None]:
    before = _held.set((*_held.get(), held))
    try:
        yield
    finally:
        _held.reset(before)


def _write(file: BinaryIO, content: bytes) -> None:
    # A full disk must not keep `gc` from taking its locks.
    with contextlib.suppress(OSError):
        file.truncate(0)
        file.write(content)


def _wait(path: Path, file: BinaryIO, waiting_for: str, until: Callable[[], bool]) -> bool:
    """Queue for the lock, naming each holder in turn. False if `until` came true first."""
    acquired = _queue_in_thread(file)
    next_look = time.monotonic() + (0 if waiting_for else _LOOK_SECONDS)
    named: list[Holder | None] = []
    # The pause also gives a new holder time to write its name.
    while not acquired.wait(0.1):
        if time.monotonic() >= next_look:
            next_look = time.monotonic() + _LOOK_SECONDS
            current = holder(path)
            if not named or (current and current not in named):
                named.append(current)
                who = current or "another process holds the lock"
                progress.current().report.waiting(
                    f"waiting for {waiting_for or f'the {path.stem} lock'}: {who}"
                )
        if until():
            return False
    # The thread's descriptor and ours share one lock, so this fails only if the thread did.
    return _acquire(file, wait=True)


def _queue_in_thread(file: BinaryIO) -> threading.Event:
    """Polling never wins against those who wait in the kernel, and that wait has no timeout."""
    twin = os.dup(file.fileno())
    done = threading.Event()

    def queue() -> None:
        # If the caller has given up and closed its descriptor, closing this one frees the lock.
        with open(twin, "rb", buffering=0) as same, contextlib.suppress(WtsafeError):
            _acquire(same, wait=True)
        done.set()

    threading.Thread(target=queue, daemon=True).start()
    return done


def _is_running(pid: int) -> bool:
    import psutil

    return psutil.pid_exists(pid)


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
