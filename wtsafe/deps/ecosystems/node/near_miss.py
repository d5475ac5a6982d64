"""Bringing an npm install of one lockfile in line with another, so that it equals `npm ci`."""

import contextlib
import os
import posixpath
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from wtsafe.deps.ecosystems.base import PristineInstall, StoreUnusable, Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, relocate, settings
from wtsafe.deps.ecosystems.node.install import NodeRunner
from wtsafe.deps.ecosystems.node.lockfile import Locked
from wtsafe.deps.ecosystems.runner import InstallFailed
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import files

_UPDATE = ("npm", "install", "--no-save", "--package-lock", "--prefer-offline", "--no-audit", "--no-fund")

Packages = dict[str, Locked]


def distance(project: Subproject, stored: Path) -> int | None:
    if project.manager is not managers.NPM or not lockfile.lists_packages(project):
        return None
    before, after = _installed(lockfile.as_installed(stored)), _installed(lockfile.packages(project) or {})
    kept = _kept(before, after)
    # Most optional packages that weren't installed are for other machines.
    added = {path for path in after.keys() - before.keys() if not after[path].optional}
    removed = before.keys() - kept
    changed = [path for path in added | removed if not (after.get(path) or before[path]).link]
    if not kept or len(changed) > len(kept) or _commands_compete(before, after, kept):
        return None
    return len(changed)


def update(
    project: Subproject, storage: Storage, report: Reporter, seed: Callable[[], None], *, with_scripts: bool
) -> PristineInstall:
    # `npm install` accepts a manifest that disagrees with the lockfile. This comes before the seed,
    # because some releases delete node_modules even in a dry run.
    _run(project, (*project.manager.install, "--dry-run"), report)
    seed()
    before = _installed(lockfile.as_installed(project.path))
    kept = _kept(before, _installed(lockfile.packages(project) or {}))
    # npm itself would keep the old code of a package that has the same version and a new digest.
    _delete(project, sorted(before.keys() - kept))
    (project.path / lockfile.HIDDEN).unlink(missing_ok=True)
    _run(project, _UPDATE, report)
    with_scripts = with_scripts and not settings.ignores_scripts(project)
    return relocate.make_pristine(project, storage, report, kept.__contains__, with_scripts=with_scripts)


def _run(project: Subproject, command: tuple[str, ...], report: Reporter) -> None:
    manager = project.manager
    try:
        NodeRunner(project, report).run(command + manager.no_scripts, manager.env_no_scripts)
    except InstallFailed as failure:
        if failure.unreachable:
            raise
        raise StoreUnusable from None


def _installed(packages: Packages) -> Packages:
    """Without workspace folders. Each link gets the commands of its target."""
    found = {}
    for path, locked in packages.items():
        if locked.link and locked.source in packages:
            found[path] = replace(locked, bin=packages[locked.source].bin)
        elif lockfile.is_installed_path(path):
            found[path] = locked
    return found


def _kept(before: Packages, after: Packages) -> set[str]:
    """The packages that can stay. No link does, because its target may offer other commands now."""
    same = {path for path in before.keys() & after.keys() if _is_same(before[path], after[path])}
    changed_names = set(map(lockfile.name_of, before.keys() - same))
    kept = set()
    for path in sorted(same):
        locked = after[path]
        needs = locked.dependencies.keys() | locked.optional_dependencies.keys()
        if locked.has_install_script and not changed_names.isdisjoint(needs):
            continue  # its build may hold part of them
        if _owner(path) in kept or not lockfile.is_installed_path(_owner(path)):
            kept.add(path)
    # A package that comes inside another's archive can't be fetched alone.
    if any(before[path].in_bundle and _owner(path) in kept for path in before.keys() - kept):
        return set()
    return kept


def _owner(path: str) -> str:
    return path.rpartition("/node_modules/")[0]


def _is_same(old: Locked, new: Locked) -> bool:
    if old.link or new.link or not (new.integrity or new.in_bundle):
        return False
    if old.source and new.source and old.source != new.source:
        return False
    return _identity(old) == _identity(new)


def _identity(locked: Locked) -> tuple[object, ...]:
    return locked.name, locked.version, locked.integrity, locked.in_bundle, locked.bin


def _commands_compete(before: Packages, after: Packages, kept: set[str]) -> bool:
    """Where two packages offer one command, the one that is installed first gets it."""
    for packages in (before, after):
        offers = Counter(command for path in packages for command in _commands(path, packages[path]))
        for path in packages.keys() - kept:
            if any(offers[command] > 1 for command in _commands(path, packages[path])):
                return True
    return False


def _commands(path: str, locked: Locked) -> list[str]:
    names = locked.bin if isinstance(locked.bin, dict) else ()
    return [f"{_bin_folder(path)}/{name}" for name in names]


def _bin_folder(path: str) -> str:
    return path.rpartition("node_modules/")[0] + "node_modules/.bin"


def _delete(project: Subproject, paths: list[str]) -> None:
    """Delete these packages, their commands, and the folders that held nothing else."""
    for path in paths:
        if posixpath.normpath(path) != path or path.startswith("/"):
            raise StoreUnusable
        files.delete(project.path / path)
    bin_folders = set(map(_bin_folder, paths))
    for folder in bin_folders:
        for command in files.children(project.path / folder):
            if not command.exists():
                command.unlink()
    holders = bin_folders.union(map(posixpath.dirname, paths), map(posixpath.dirname, bin_folders))
    for folder in sorted(holders, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(project.path / folder)
