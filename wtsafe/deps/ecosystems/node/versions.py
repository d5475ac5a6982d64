"""The versions of node and the managers, remembered on disk: asking npm costs more than claiming a spare."""

import contextlib
import hashlib
import os
import re
import shutil
from pathlib import Path

from wtsafe.deps.ecosystems import runner, shims
from wtsafe.deps.ecosystems.base import Machine, Subproject
from wtsafe.deps.ecosystems.node import package_json, settings
from wtsafe.layout import Storage
from wtsafe.system import files

# Anything else may be a wrapper, whose answer depends on files that we don't know.
_ENTRY_POINTS = ("npm-cli.js", "yarn.js", "pnpm.js", "pnpm.cjs", "pnpm.mjs")
_BINARIES = ("node", "nodejs", "pnpm", "bun", "bun.exe")
_SMALLEST_BINARY = 10_000
# The fields of package.json by which a project chooses its node or its manager.
_CHOOSING_FIELDS = ("packageManager", "devEngines", "engines", "volta")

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
    note = _note(program, project, storage)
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


def _note(program: str, project: Subproject, storage: Storage) -> Path | None:
    """Where this program's version is remembered. None if it may change while all that we know stays the same."""
    real = runner.locate(program, project)
    manifest = package_json.read(project.path)
    pinned = manifest.get("packageManager")
    identity: list[object] | None = None
    reached = [real]
    if shims.is_shim(program):
        identity = _behind_shim(program, project)
        reached = [path.resolve() for path in shims.targets(program)]
    elif _is_real(real):
        identity = shims.file_state(real)
    if identity is None:
        return None
    if not pinned and any("corepack" in path.parts for path in reached):
        return None
    # These two hand over to the release that the project names.
    if program == "yarn":
        identity += [
            pinned,
            *(files.read_text(project.path / rc, 1 << 20) for rc in (".yarnrc", ".yarnrc.yml")),
        ]
    elif program == "pnpm":
        identity += [pinned, manifest.get("devEngines")]
    return storage.store / "versions-1" / hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]


def _is_real(path: Path) -> bool:
    if "shims" in path.parts:
        return False
    return path.name in _ENTRY_POINTS or (path.name in _BINARIES and path.stat().st_size >= _SMALLEST_BINARY)


def _behind_shim(program: str, project: Subproject) -> list[object] | None:
    state = shims.state(program, project.path)
    chosen = []
    for folder in (project.path, *project.path.parents):
        manifest = package_json.of_package(folder) if os.access(folder / "package.json", os.R_OK) else {}
        chosen += [(name, manifest[name]) for name in _CHOOSING_FIELDS if name in manifest]
    if state is None or "extends" in ascii(chosen):  # Volta then reads another file
        return None
    return [program, state, chosen]
