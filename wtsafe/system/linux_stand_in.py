"""A parent that stands in for its child: whoever started it sees the child's signals, stops and status."""

import contextlib
import os
import resource
import signal
import socket
from typing import NoReturn

from wtsafe.system import process

_STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_ENDINGS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_PASSED_ON = {
    *_ENDINGS,
    *_STOPS,
    signal.SIGCONT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGWINCH,
}


class StandIn:
    """Make it before forking. The child calls `release`; the parent `attach`, and `attend` whenever it is readable."""

    def __init__(self) -> None:
        self.status: int | None = None  # as `waitpid` gives it, once the child has ended
        self.is_told_to_end = False  # by a signal that came when there was no child to take it
        self._child = 0
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)

    def release(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def attach(self, child: int) -> None:
        self._child = child
        self._witness, theirs = socket.socketpair()
        self.witness_pid = process.fork(lambda: _witness(theirs))
        theirs.close()
        self._arrived, wake = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        signal.set_wakeup_fd(wake)
        for number in (*_PASSED_ON, signal.SIGCHLD):
            signal.signal(number, _only_wake)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    def fileno(self) -> int:
        return self._arrived

    def attend(self) -> None:
        with contextlib.suppress(BlockingIOError):
            for number in os.read(self._arrived, 1024):
                if self.status is not None:
                    self.is_told_to_end |= number in _ENDINGS
                elif number in _PASSED_ON and not self._child_has_it(number):
                    os.kill(self._child, number)
        if self.status is not None:
            return
        pid, status = os.waitpid(self._child, os.WNOHANG | os.WUNTRACED)
        if not pid:
            return
        if not os.WIFSTOPPED(status):
            self.status = status
        elif (stop := os.WSTOPSIG(status)) in _STOPS:
            # So that the shell above gets its prompt back. Whoever sent SIGSTOP will wake the child alone.
            signal.signal(stop, signal.SIG_DFL)
            signal.raise_signal(stop)
            signal.signal(stop, _only_wake)

    def end_like_child(self) -> NoReturn:
        assert self.status is not None
        self._witness.close()
        os.waitpid(self.witness_pid, 0)
        end_with(os.waitstatus_to_exitcode(self.status))

    def _child_has_it(self, number: int) -> bool:
        """Whether the signal went to our whole process group, as Ctrl-C does, and the child is in that."""
        try:
            self._witness.send(bytes([number]))
            to_group = self._witness.recv(1) == b"y"
        except OSError:
            return False
        return to_group and os.getpgid(self._child) == os.getpgrp()


def end_with(code: int) -> NoReturn:
    """Exit with this status, or if it is negative die of that signal."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code if code >= 0 else 128 - code)


def _only_wake(number: int, frame: object) -> None:
    """Python has written the signal's number to the wake-up pipe."""


def _witness(parent: socket.socket) -> int:
    """A signal doesn't say whether it was sent to a group. This member of the group is asked if it got it too."""
    os.closerange(0, parent.fileno())
    os.closerange(parent.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    while asked := parent.recv(1):
        parent.send(b"y" if signal.sigtimedwait(asked, 0) else b"n")
    return 0
