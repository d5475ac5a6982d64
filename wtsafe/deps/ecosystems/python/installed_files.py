"""Which files in a venv an installer wrote, by its packages' RECORD files."""

import base64
import csv
import functools
import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems.python import venv

_SCAFFOLD = re.compile(
    r"pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock|lib/[^/]+/site-packages/(_virtualenv\.(py|pth)|[^/]+\.virtualenv)"
)
_INTERPRETER = re.compile(r"lib64|bin/(python|pypy|𝜋thon)[\d.t]*")
_ACTIVATOR = re.compile(r"bin/((de)?activate(\.\w+|_this\.py)?|pydoc\.bat)", re.IGNORECASE)
# A venv's activation scripts are written within this many nanoseconds.
_AT_ONCE = 100_000_000
# Distributors patch the tools that they seed a venv with, and leave the digests as they were.
_SEEDED = ("pip-", "setuptools-")


class _Listed(NamedTuple):
    digest: str
    record: Path


class VenvFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(self, path: str) -> bool:
        name = path[len(str(self.folder)) + 1 :]
        if listed := self._listed.get(path):
            return _is_as_listed(path, listed)
        if _ACTIVATOR.fullmatch(name):
            # People add their own variables to these.
            return os.lstat(path).st_ctime_ns - self._activators_written < _AT_ONCE
        return bool(_SCAFFOLD.fullmatch(name) or _INTERPRETER.fullmatch(name))

    @functools.cached_property
    def _activators_written(self) -> int:
        scripts = [
            path for path in (self.folder / "bin").iterdir() if _ACTIVATOR.fullmatch(f"bin/{path.name}")
        ]
        return min(path.lstat().st_ctime_ns for path in scripts)

    @functools.cached_property
    def _listed(self) -> dict[str, _Listed]:
        found = {}
        for distribution in venv.distributions(self.folder):
            record = distribution / "RECORD"
            try:
                rows = list(csv.reader(os.fsdecode(record.read_bytes()).splitlines()))
            except (OSError, csv.Error):
                continue
            for row in rows:
                if len(row) == 3:
                    found[os.path.normpath(f"{distribution.parent}/{row[0]}")] = _Listed(row[1], record)
        return found


def _is_as_listed(path: str, listed: _Listed) -> bool:
    algorithm, _, recorded = listed.digest.partition("=")
    if algorithm in ("sha256", "sha384", "sha512"):
        with open(path, "rb") as stream:
            digest = hashlib.file_digest(stream, algorithm).digest()
        if recorded.rstrip("=") in (base64.urlsafe_b64encode(digest).decode().rstrip("="), digest.hex()):
            return True
        if not listed.record.parent.name.startswith(_SEEDED):
            return False
    # An installer writes RECORD last.
    status, record = os.lstat(path), listed.record.lstat()
    return 0 <= record.st_ctime_ns - status.st_ctime_ns < 60e9 or path.startswith(f"{listed.record.parent}/")
