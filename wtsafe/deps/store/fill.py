"""A project's way through the store: claim a prepared copy, else copy the entry, else install and fill."""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps import install, managers
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems import versions
from wtsafe.deps.ecosystems.node import lockfile, modules, settings
from wtsafe.deps.store import entries, key
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.model import DepsMethod
from wtsafe.progress import Reporter
from wtsafe.system import copier, files, host, locks
from wtsafe.text import some


class Unusable(Exception):
    """The store can't serve this project. A plain install is the answer to every doubt."""


def obtain(
    project: Subproject, name: str, scripts: bool, storage: Storage, prepared: Path | None, report: Reporter
) -> tuple[DepsMethod, tuple[str, ...]]:
    """Put the entry `name` in the project. Returns how, and the packages whose scripts have yet to run."""
    if prepared and (label := entries.claim(prepared / name, project.path)):
        entries.touch(storage, name)
        finish_copy(project)
        return "spare", label.unbuilt
    for _ in range(2):
        clear(project)
        label = None
        try:
            label = _read_label(storage, name)
            if label is None:
                with _filling(storage, name, report):
                    label = _read_label(storage, name)
                    if label is None:
                        return "install", _fill(project, name, scripts, storage, report)
            if label.refused:
                raise Unusable
            report.step(f"copying the dependencies of the {project} from the store")
            entries.copy_out(storage, name, project.path)
        except entries.Damaged as error:
            report.warn(f"the store's entry for the {project} was damaged, and is rebuilt: {error.message}.")
            entries.set_aside(storage, name, label)
        else:
            finish_copy(project)
            return "store", label.unbuilt
    raise Unusable


def ensure(project: Subproject, name: str, scripts: bool, storage: Storage, report: Reporter) -> bool:
    """Fill the entry `name` from a throw-away checkout, unless it is there. Says whether it can be used."""
    with _filling(storage, name, report):
        label = None
        with contextlib.suppress(entries.Damaged):
            label = _read_label(storage, name)
        if entries.verify(storage, name):
            entries.set_aside(storage, name, label)
            label = None
        if label is None:
            clear(project)
            _fill(project, name, scripts, storage, report)
            label = _read_label(storage, name)
    return label is not None and not label.refused


def clear(project: Subproject) -> None:
    for folder in modules.folders(project):
        files.delete(project.path / folder)


def finish_copy(project: Subproject) -> None:
    """What an install does beyond writing the folders that were copied."""
    for name in key.local_bins(project):
        with contextlib.suppress(OSError):
            mode = os.lstat(project.path / name).st_mode
            if stat.S_ISREG(mode) and not mode & 0o100:
                os.chmod(project.path / name, mode | (mode & 0o444) >> 2)
    # npm trusts its record only while no package's folder is newer.
    with contextlib.suppress(FileNotFoundError):
        os.utime(project.path / lockfile.HIDDEN)


def _read_label(storage: Storage, name: str) -> entries.Label | None:
    try:
        return entries.read_label(storage.store / name)
    except entries.Damaged:
        raise
    except WtsafeError as error:
        raise Unusable(error.message) from None


def _filling(storage: Storage, name: str, report: Reporter) -> contextlib.AbstractContextManager[None]:
    return locks.lock(
        entries.lock_file(storage, name),
        waiting_for="another install of the same dependencies",
    )


def _fill(
    project: Subproject, name: str, scripts: bool, storage: Storage, report: Reporter
) -> tuple[str, ...]:
    """Install, running no script that can read the project, and snapshot that. Returns what is unbuilt."""
    scripts = scripts and not settings.ignores_scripts(project)
    at_once = scripts and _only_self_contained_scripts(project)
    try:
        install.install(project, at_once, storage, report)
    except install.InstallFailed as failure:
        # That script may be what signs in to the registry.
        if scripts and "preinstall" in project.scripts and not failure.unreachable:
            raise Unusable from None
        raise
    found = modules.take(project)
    scripted = install.scripted(project, found.packages) if scripts else []
    built = [path for path in scripted if install.is_self_contained(project, path)]
    unbuilt = tuple(path for path in scripted if path not in built)
    if at_once and unbuilt:
        entries.publish(storage, name, project.path, [], refused="its lockfile hides an install script")
        return ()
    if not at_once:
        try:
            install.rebuild(project, built, report)
        except install.InstallFailed:
            raise Unusable from None
        found = modules.take(project)
    if lost := _lost_downloads(project, storage):
        report.warn(
            f"npm left out {some(lost)}, which this machine should have, so the install is not stored."
        )
        return unbuilt
    listing = copier.scan(project.path, found.folders)
    refused = next(_objections(project, found, listing, built), "")
    report.step("filling the store")
    try:
        if refused:
            report.info(f"the {project} is installed afresh in every tree: {refused}.")
            entries.publish(storage, name, project.path, [], refused=refused)
        else:
            entries.publish(storage, name, project.path, listing, found.folders, unbuilt)
    except (OSError, copier.Changed) as error:
        report.warn(
            f"the store could not be filled: {error.message if isinstance(error, WtsafeError) else error}"
        )
    return unbuilt


def _only_self_contained_scripts(project: Subproject) -> bool:
    """Then a plain install is pristine, and saves starting npm again."""
    locked = lockfile.packages(project)
    if locked is None or install.has_own_scripts(project) or '"packages"' not in project.lock_text[:1000]:
        return False
    return all(install.is_self_contained(project, path) for path in locked if locked[path].has_install_script)


def _lost_downloads(project: Subproject, storage: Storage) -> list[str]:
    """Native packages are optional, so npm exits 0 when it fails to fetch one. Stored, that would last."""
    if settings.omitted(project) or {"os", "cpu", "libc"}.intersection(settings.npm(project)):
        return []
    cpu = versions.of("node", project, storage).rpartition("-")[2]
    other_libc = "musl" if host.libc() else "gnu|glibc"
    return [
        path
        for path, locked in (lockfile.packages(project) or {}).items()
        if (locked.os, locked.cpu) == ([sys.platform], [cpu])
        and not (re.search(other_libc, path) or os.path.lexists(project.path / path))
    ]


def _objections(
    project: Subproject, found: modules.InstalledPackages, listing: list[copier.Folder], built: list[str]
) -> Iterator[str]:
    """Reasons why a copy of this install might not be an install."""
    strays = (path for path in found.strays if not _is_empty(project.path / path))
    yield from (f"{path} is not a package that it asked for" for path in strays)
    yield from (f"{path} {how}" for path, how in modules.mismatches(project))
    if project.manager is managers.BERRY and (project.path / ".pnp.cjs").exists():
        yield "it uses Plug'n'Play"
    here = {os.fsencode(project.path), os.fsencode(os.path.realpath(project.path))}
    # Only the manager and the scripts that ran can know where the tree is.
    written = tuple(os.fsencode(f"{path}/") for path in built)
    for folder in listing:
        for name, target, _ in folder.links:
            if os.path.normpath(os.path.join(folder.path, target)).startswith((b"/", b"..")):
                yield f"{os.fsdecode(folder.path + b'/' + name)} links outside the project"
        if os.fsdecode(folder.path) in found.folders or (folder.path + b"/").startswith(written):
            for name, *_ in folder.files:
                path = os.fsdecode(folder.path + b"/" + name)
                if any(_mentions(project.path / path, place) for place in here):
                    yield f"{path} holds the path of the tree that it was built in"


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not files.children(path)


def _mentions(path: Path, text: bytes) -> bool:
    with open(path, "rb") as stream:
        carried = b""
        while block := stream.read(1 << 20):
            if text in carried + block:
                return True
            carried = block[-len(text) :]
    return False
