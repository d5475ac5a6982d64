"""Optional packages that npm should have installed. When it fails to fetch one, it still exits 0.

The other managers fail instead.
"""

import os
import posixpath
import re

from wtsafe.deps.ecosystems.base import Machine, Subproject
from wtsafe.deps.ecosystems.node import lockfile, package_json, ranges, settings, versions
from wtsafe.deps.ecosystems.node.lockfile import Locked
from wtsafe.system.host import native


def lost(project: Subproject, machine: Machine, *, built: bool) -> list[str]:
    """With `built`, install scripts have run, and npm drops an optional package whose script fails."""
    locked = lockfile.packages(project) or {}
    absent = {path for path in locked if not os.path.lexists(f"{project.path}/{path}")}
    omitted = settings.omitted(project)
    if not absent or "optional" in omitted:
        return []
    found = []
    for path in sorted(_wanted_by_installed(project, locked, absent)):
        package = locked[path]
        if "dev" in omitted and (package.dev or package.dev_optional):
            continue
        if "peer" in omitted and package.peer:
            continue
        needed = _with_what_it_needs(locked, path)
        if built and any(locked[each].has_install_script for each in needed):
            continue
        if all(_suits(project, machine, each, locked[each]) for each in needed):
            found.append(path)
    return found


def _wanted_by_installed(project: Subproject, locked: dict[str, Locked], absent: set[str]) -> set[str]:
    asks = {path: package.optional_dependencies for path, package in locked.items() if path not in absent}
    asks[""] = ranges.asked_for(package_json.read(project.path), ("optionalDependencies",))
    reached = {_resolve(locked, path, name) for path, names in asks.items() for name in names}
    return reached & absent


def _with_what_it_needs(locked: dict[str, Locked], path: str) -> set[str]:
    found, pending = {path}, [path]
    while pending:
        current = pending.pop()
        package = locked[current]
        peers = package.peer_dependencies.keys() - package.peer_dependencies_meta.keys()
        for name in (package.dependencies.keys() | peers) - package.optional_dependencies.keys():
            reached = _resolve(locked, current, name)
            if reached and reached not in found:
                found.add(reached)
                pending.append(reached)
    return found


def _resolve(locked: dict[str, Locked], folder: str, name: str) -> str:
    """The package that `require(name)` would load in this folder; empty if none."""
    while True:
        candidate = posixpath.join(folder, "node_modules", name)
        if candidate in locked:
            return candidate
        if folder in ("", "/"):
            return ""
        folder = posixpath.dirname(folder)


def _suits(project: Subproject, machine: Machine, path: str, package: Locked) -> bool:
    chosen = settings.npm(project) if package.os or package.cpu or package.libc else {}
    if not _allows(package.os, chosen.get("os", native.NAME)):
        return False
    node, _, cpu = versions.of_node(project, machine).rpartition("-")
    if not _allows(package.cpu, chosen.get("cpu", cpu)):
        return False
    libc = chosen.get("libc") or ("glibc" if native.libc() else "musl")
    if not _allows(package.libc, libc):
        return False
    # Older lockfiles don't record the libc, which the name then tells.
    if package.os and re.search("musl" if libc == "glibc" else "gnu|glibc", path):
        return False
    engines = package.engines if isinstance(package.engines, dict) else {}
    if "npm" in engines and ranges.excludes(
        str(engines["npm"]), versions.of("npm", project, machine.storage)
    ):
        return False
    return not ("node" in engines and ranges.excludes(str(engines["node"]), node))


def _allows(listed: list[str] | str, value: str) -> bool:
    names = [listed] if isinstance(listed, str) else listed
    if f"!{value}" in names:
        return False
    wanted = {name for name in names if name and not name.startswith("!")}
    return not wanted or value in wanted or "any" in wanted
