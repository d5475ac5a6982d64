"""Making an install that can be copied to another tree, and finishing the copy there."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from wtsafe.deps.ecosystems.base import InstalledPackages, Machine, PristineInstall, StoreUnusable, Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, modules, optional, package_json, scripts, settings
from wtsafe.deps.ecosystems.node.install import NodeRunner
from wtsafe.deps.ecosystems.runner import InstallFailed
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import copier, files
from wtsafe.text import some


def finish_copy(project: Subproject) -> None:
    """What an install does beyond writing the folders that were copied."""
    for name in modules.local_bins(project):
        with contextlib.suppress(OSError):
            mode = os.lstat(project.path / name).st_mode
            if stat.S_ISREG(mode) and not mode & stat.S_IXUSR:
                executable_by_readers = (mode & 0o444) >> 2
                os.chmod(project.path / name, mode | executable_by_readers)
    if project.manager is managers.NPM:
        _note_own_version(project)
    # npm trusts its record only while no package's folder is newer.
    with contextlib.suppress(FileNotFoundError):
        os.utime(project.path / lockfile.HIDDEN)


def _note_own_version(project: Subproject) -> None:
    """The copy may have been made for another version of the project."""
    record = project.path / lockfile.HIDDEN
    wanted = lockfile.own_version(project.lock_text)
    if not wanted or not record.is_file():
        return
    text = os.fsdecode(record.read_bytes())
    noted = lockfile.own_version(text)
    if noted and noted[1] != wanted[1]:
        corrected = text[: noted.start(1)] + wanted[1] + text[noted.end(1) :]
        files.write_atomic(record, corrected, durable=False)


def install_pristine(
    project: Subproject, storage: Storage, report: Reporter, *, with_scripts: bool
) -> PristineInstall:
    """Install, running no script that can read the project."""
    if settings.ignores_scripts(project):
        with_scripts = False
    in_one_step = with_scripts and _only_self_contained_scripts(project)
    try:
        NodeRunner(project, report).install(storage, scripts=in_one_step)
    except InstallFailed as failure:
        # That script may be what signs in to the registry.
        skipped_preinstall = with_scripts and "preinstall" in package_json.scripts(project.path)
        if skipped_preinstall and not failure.unreachable:
            raise StoreUnusable from None
        raise
    made = make_pristine(project, storage, report, lambda _: in_one_step, with_scripts=with_scripts)
    if in_one_step and made.unbuilt:
        return PristineInstall(refused="its lockfile hides an install script")
    return made


def make_pristine(
    project: Subproject,
    storage: Storage,
    report: Reporter,
    is_built: Callable[[str], bool],
    *,
    with_scripts: bool,
) -> PristineInstall:
    """Build the installed packages whose builds can be stored, and examine the result."""
    found = modules.survey(project)
    scripted = scripts.packages_with_scripts(project, found.packages) if with_scripts else []
    built = [path for path in scripted if scripts.is_self_contained(project, path)]
    unbuilt = tuple(path for path in scripted if path not in built)
    if pending := [path for path in built if not is_built(path)]:
        try:
            scripts.rebuild(project, pending, report)
        except InstallFailed:
            raise StoreUnusable from None
        found = modules.survey(project)
    if lost := optional.lost(project, Machine(storage), built=False):
        incomplete = f"npm left out {some(lost)}"
        return PristineInstall(unbuilt=unbuilt, incomplete=incomplete)
    listing = copier.scan(project.path, found.folders)
    refused = next(_objections(project, found, listing, built), "")
    return PristineInstall(found.folders, listing, unbuilt, refused)


def _only_self_contained_scripts(project: Subproject) -> bool:
    """Then a plain install is pristine, and saves starting npm again."""
    locked = lockfile.packages(project)
    if locked is None or scripts.has_own_scripts(project):
        return False
    # A lockfile of version 1 doesn't say which packages have scripts.
    if not lockfile.lists_packages(project):
        return False
    return all(scripts.is_self_contained(project, path) for path in locked if locked[path].has_install_script)


def _objections(
    project: Subproject, found: InstalledPackages, listing: list[copier.Folder], built: list[str]
) -> Iterator[str]:
    """Reasons why a copy of this install might not be an install."""
    for path in found.strays:
        if not _is_empty(project.path / path):
            yield f"{path} is not a package that it asked for"
    for path, how in modules.mismatches(project):
        yield f"{path} {how}"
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
                if any(files.holds(project.path / path, place) for place in here):
                    yield f"{path} holds the path of the tree that it was built in"


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not files.children(path)
