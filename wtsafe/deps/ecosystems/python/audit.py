"""Auditing a venv: whose code it runs, its versions, and edits to its packages."""

import base64
import csv
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import pins, venv
from wtsafe.deps.ecosystems.tally import REINSTALL, Tally

# Distributors patch the tools that they seed a venv with, and leave the digests as they were.
_SEEDED = ("pip-", "setuptools-")


def examine(folder: Path, project: Subproject | None, tally: Tally) -> None:
    """`project` is the one beside the venv, if there is one."""
    installed = venv.distributions(folder)
    tally.packages_examined += len(installed)
    for path, place in venv.foreign(folder, tally.top):
        message = f"runs code from outside this venv and checkout: {place}"
        tally.add("foreign_venv", path, message, f"Delete the venv. {REINSTALL}")
    if project:
        _compare_versions(project, installed, tally)
    if tally.contents:
        for distribution in installed:
            record = distribution / "RECORD"
            if record.is_file() and not distribution.name.startswith(_SEEDED):
                tally.add_edits(1, _edited(record))


def _compare_versions(project: Subproject, installed: list[Path], tally: Tally) -> None:
    allowed = tally.read_pins(lambda: pins.read(project))
    for path in installed:
        written_name, _, written_version = path.stem.rpartition("-")
        name, version = pins.plain(written_name, written_version)
        if problem := tally.compare_version(allowed.get(name), version, shown=written_version):
            tally.add("version", path, problem)


def _edited(record: Path) -> Iterator[Path]:
    """The files that don't have the digest that a wheel's RECORD gives them."""
    for row in csv.reader(record.read_text(errors="replace").splitlines()):
        if len(row) != 3:
            continue
        name, recorded, _size = row
        if name.endswith(".pyc") or not recorded.startswith("sha256="):
            continue
        path = Path(os.path.normpath(record.parent.parent / name))
        digest = _digest(path)
        spellings = (base64.urlsafe_b64encode(digest).decode().rstrip("="), digest.hex())
        if recorded.removeprefix("sha256=").rstrip("=") not in spellings:
            yield path


def _digest(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
