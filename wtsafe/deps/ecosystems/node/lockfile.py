"""What npm's lockfile says should be installed."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, ranges
from wtsafe.errors import WtsafeError
from wtsafe.system import files

HIDDEN = "node_modules/.package-lock.json"


class Locked(msgspec.Struct, frozen=True, rename="camel"):
    name: str = ""  # only for an alias
    version: str = ""
    resolved: str | bool = ""
    integrity: str = ""
    link: bool = False
    dev: bool = False
    peer: bool = False
    optional: bool = False
    dev_optional: bool = False
    extraneous: bool = False
    has_install_script: bool = False
    os: list[str] | str = ""
    cpu: list[str] | str = ""
    libc: list[str] | str = ""
    engines: Any = None
    in_bundle: bool = False
    bin: Any = None
    dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    optional_dependencies: dict[str, Any] = {}
    peer_dependencies: dict[str, Any] = {}
    peer_dependencies_meta: dict[str, Any] = {}

    @property
    def source(self) -> str:
        return self.resolved if isinstance(self.resolved, str) else ""


class _Nested(Locked, frozen=True):
    dependencies: dict[str, "_Nested"] = {}


class _Lockfile(msgspec.Struct):
    packages: dict[str, Locked] | None = None
    dependencies: dict[str, _Nested] = {}


def packages(project: Subproject) -> dict[str, Locked] | None:
    """The locked packages and local folders, by path in the project. None without an npm lockfile."""
    if project.manager is not managers.NPM or not project.lockfile:
        return None
    return {path: locked for path, locked in _parse(project.lock_text, project.lockfile).items() if path}


def lists_packages(project: Subproject) -> bool:
    """False for a lockfile of version 1, which says much less about each."""
    return '"packages"' in project.lock_text[:1000]


def own_version(text: str) -> re.Match[str] | None:
    """The project's version, with which a lockfile and npm's record both begin."""
    return re.match(r'\{\s*"name":\s*"[^"]*",\s*"version":\s*"([^"]+)"', text)


def as_asked(project: Subproject) -> dict[str, dict[str, str]]:
    """For each workspace folder, what it asked for when the lockfile was made. Version 1 doesn't say."""
    locked = _parse(project.lock_text, project.lockfile) if project.lockfile else {}
    found = {}
    for path in ("", *project.members):
        if entry := locked.get(path):
            found[path or "."] = ranges.asked_for(msgspec.to_builtins(entry))
    return found


def as_installed(project: Path) -> dict[str, Locked]:
    """npm's own record of its last install there. It may be stale, so it can only add suspicion."""
    try:
        return _parse(files.read_text(project / HIDDEN, manifests.LOCKFILE_BYTES) or "{}", project / HIDDEN)
    except WtsafeError:
        return {}


def is_installed_path(path: str) -> bool:
    return "/node_modules/" in f"/{path}/" and not path.startswith("../")


def name_of(path: str) -> str:
    return path.rpartition("node_modules/")[2]


@functools.lru_cache(maxsize=2)
def _parse(text: str, path: Path) -> dict[str, Locked]:
    try:
        lockfile = msgspec.json.decode(text, type=_Lockfile)
    except (msgspec.DecodeError, RecursionError) as error:
        conflict = "\n<<<<<<< " in text
        raise manifests.unreadable(path, "it has conflict markers" if conflict else str(error)) from None
    if lockfile.packages is None:
        return dict(_flatten(lockfile.dependencies, ""))
    return lockfile.packages


def _flatten(dependencies: dict[str, _Nested], parent: str) -> Iterator[tuple[str, Locked]]:
    """Version 1 nests its packages, and has an alias, a path or a URL where the version would be."""
    for name, locked in dependencies.items():
        path = f"{parent}node_modules/{name}"
        if locked.version.startswith("file:") and not locked.integrity:
            yield path, Locked(resolved=locked.version.removeprefix("file:"), link=True)
            continue
        if locked.version[:1].isdigit():
            yield path, locked
        else:
            yield path, msgspec.structs.replace(locked, name=name, version="", resolved=locked.version)
        yield from _flatten(locked.dependencies, f"{path}/")
