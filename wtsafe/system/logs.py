"""Files that keep what installers, set-up commands and checks print. Making one deletes the old ones."""

import contextlib
import os
import re
import time
from collections import deque
from pathlib import Path
from typing import BinaryIO

from wtsafe import layout
from wtsafe.system import files

MOST_LOGS = 200
LONGEST_KEPT = 7 * 86400
# Of a longer output, this much of the start is kept, and as much of the end.
HALF_BYTES = 512 << 10


class OutputLog:
    """The file is made with the first line. If it can't be written, the work goes on without it."""

    def __init__(self, name: str, heading: str) -> None:
        self.path: Path | None = None
        self._name = re.sub(r"[^A-Za-z0-9._]+", "-", name)[:60]
        self._heading = heading
        self._stream: BinaryIO | None = None
        self._failed = False
        self._bytes_seen = 0
        self._end: deque[bytes] = deque()
        self._end_bytes = 0
        self._lines_dropped = 0

    def write(self, line: str) -> None:
        data = line.encode(errors="replace") + b"\n"
        self._bytes_seen += len(data)
        if self._bytes_seen <= HALF_BYTES:
            self._append(data)
            return
        self._end.append(data)
        self._end_bytes += len(data)
        while self._end_bytes > HALF_BYTES:
            self._end_bytes -= len(self._end.popleft())
            self._lines_dropped += 1

    def close(self) -> None:
        if self._lines_dropped:
            self._append(f"[wtsafe left out {self._lines_dropped:,} lines here]\n".encode())
        if self._end:
            self._append(b"".join(self._end))
        if self._stream:
            with contextlib.suppress(OSError):
                self._stream.close()

    def _append(self, data: bytes) -> None:
        if self._failed:
            return
        try:
            self._stream = self._stream or self._open()
            self._stream.write(data)
            # So that `tail -f` follows it, and a kill loses nothing.
            self._stream.flush()
        except OSError:
            self._failed = True
            self.path = None

    def _open(self) -> BinaryIO:
        # Private, because an installer may print a registry's token.
        folder().mkdir(0o700, parents=True, exist_ok=True)
        _make_room()
        self.path = folder() / f"{time.strftime('%Y%m%d-%H%M%S')}-{self._name}-{files.new_token()[:6]}.log"
        stream = os.fdopen(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        stream.write(f"{self._heading}\n\n".encode(errors="replace"))
        return stream


def folder() -> Path:
    return layout.user_data() / "logs"


def _make_room() -> None:
    dated = []
    for path in folder().glob("????????-??????-*.log"):
        # Another command may be doing the same.
        with contextlib.suppress(FileNotFoundError):
            dated.append((path.lstat().st_mtime, path))
    for place, (written, path) in enumerate(sorted(dated, reverse=True), start=1):
        if place >= MOST_LOGS or time.time() - written > LONGEST_KEPT:
            with contextlib.suppress(OSError):
                path.unlink()
