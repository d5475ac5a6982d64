"""The versions of node and the managers, remembered on disk: asking npm costs more than claiming a spare."""

import contextlib
import hashlib
import os
import re
import shutil
from pathlib import Path

from wtsafe.deps.ecosystems import runner
from wtsafe.deps.ecosystems.base import Machine, Subproject
from wtsafe.deps.ecosystems.node import package_json, settings
from wtsafe.layout import Storage
from wtsafe.system import files

# Anything else may be a version manager's shim, whose answer depends on files that we don't know.
_REAL_PROGRAMS = ("node", "nodejs", "npm-cli.js", "yarn.js")

# The files in which version managers look for a project's node.
_CHOOSE_NODE = {".nvmrc", ".node-version", ".tool-versions", "mise.toml", ".mise.toml", ".prototools"}


def of_node(project: Subproject, machine: Machine) -> str:
    """Such as 22.1.0-x64; empty if there is no node. A shim is asked once for all projects that pin the same."""
    if not machine.once("node", lambda: shutil.which("node") or ""):
        return ""
    pins = [str(package_json.read(project.path).get("volta"))]
    for folder in {project.path, project.tree}:
        for name in _CHOOSE_NODE.intersection(os.listdir(folder)):
            pins += settings.lines(folder / name)
    return machine.once(("node", *sorted(pins)), lambda: of("node", project, machine.storage))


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
