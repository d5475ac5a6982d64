"""A program on a terminal of its own, 80 columns wide."""

import contextlib
import os
import pty
import select
import subprocess
import termios

_SECONDS = 60


class Terminal:
    def __init__(self, command, *, cwd):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        self._child = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, "TERM": "xterm", "COLUMNS": "80"},
            preexec_fn=lambda: os.login_tty(theirs),
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        os.close(self._ours)
        self._child.kill()
        self._child.wait()

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def read_until(self, text):
        shown = b""
        while text.encode() not in shown:
            chunk = self._read(shown)
            assert chunk, f"it ended without showing {text!r}: {shown!r}"
            shown += chunk
        return shown.decode(errors="replace")

    def read_to_end(self):
        shown = b""
        while chunk := self._read(shown):
            shown += chunk
        return shown.decode()

    def _read(self, shown):
        assert select.select([self._ours], [], [], _SECONDS)[0], f"it stalled after {shown!r}"
        # macOS ends with an empty read, and Linux with EIO.
        with contextlib.suppress(OSError):
            return os.read(self._ours, 4096)
        return b""
