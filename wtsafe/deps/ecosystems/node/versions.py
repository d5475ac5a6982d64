"""The versions of node and the managers, remembered on disk: asking npm costs more than claiming a spare."""

import contextlib
import hashlib
import re
from pathlib import Path

from wtsafe.deps.ecosystems import runner
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import package_json
from wtsafe.layout import Storage
from wtsafe.system import files

# Anything else may be a version manager's shim, whose answer depends on files that we don't know.
_REAL_PROGRAMS = ("node", "nodejs", "npm-cli.js", "yarn.js")


def of(program: str, project: Subproject, storage: Storage) -> str:
    """The version that runs in this project; empty if it won't say."""
    note = _note(runner.locate(program, project), project, storage)
    with contextlib.suppress(OSError, ValueError):
        if note and (remembered := note.read_text()):
            return remembered
    # An Intel node on an ARM Mac installs other packages.
    ask = ["-p", "process.version + '-' + process.arch"] if program == "node" else ["--version"]
    answer = runner.ask([program, *ask], project)
    version = re.search(r"^v?(\d+\.\d+\S*)$", answer.output, re.MULTILINE)
    if answer.status or not version:
        return ""
    if note:
        files.write_atomic(note, version[1], durable=False)
    return version[1]


def _note(real: Path, project: Subproject, storage: Storage) -> Path | None:
    """Where this program's version is remembered. None if it may change while the file stays the same."""
    pinned = package_json.read(project.path).get("packageManager")
    if real.name not in _REAL_PROGRAMS or "shims" in real.parts:
        return None
    if "corepack" in real.parts and not pinned:
        return None
    status = real.stat()
    if real.name.startswith("node") and status.st_size < 10_000:
        return None  # a wrapper script
    identity = [real, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if real.name == "yarn.js":  # it hands over to the release that the project names
        identity += [
            pinned,
            *(files.read_text(project.path / rc, 1 << 20) for rc in (".yarnrc", ".yarnrc.yml")),
        ]
    return storage.store / "versions-1" / hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]
