"""What is in a project's node_modules folders: packages, and by allow-list, whatever doesn't belong."""

import os
import re
from pathlib import Path

from wtsafe.deps.ecosystems.base import InstalledPackages, Subproject
from wtsafe.deps.ecosystems.node import lockfile, package_json, settings

# The managers' own files.
_METADATA = {
    *(".bin", ".package-lock.json", ".yarn-integrity", ".yarn-state.yml", ".package-map.json"),
    *(".modules.yaml", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json", ".pnpm-config"),
    ".pnpm_patches",
}
# Folders of `<package>@<version>/node_modules`.
_VIRTUAL_STORES = (".pnpm", ".bun", ".store")


def local_folders(project: Subproject) -> list[str]:
    """Workspace members, and the folders inside the project that its lockfile links to."""
    locked = lockfile.packages(project) or {}
    linked = (path for path in locked if not lockfile.is_installed_path(path) and _is_inside(project, path))
    return sorted({*project.members, *linked})


def _is_inside(project: Subproject, path: str) -> bool:
    top = os.path.realpath(project.path)
    return os.path.realpath(os.path.join(top, path)) == f"{top}/{path}"


def folders(project: Subproject) -> list[str]:
    """Where the project's manager may install."""
    return ["node_modules", *(f"{local}/node_modules" for local in local_folders(project))]


def survey(project: Subproject, top: Path | None = None) -> InstalledPackages:
    """Survey the project's install, or the one in `top`, another checkout's copy of the project.

    With an npm lockfile, only the packages that it names are allowed. Otherwise any package is.
    """
    top = top or project.path
    locked = lockfile.packages(project)
    found = InstalledPackages([name for name in folders(project) if (top / name).is_dir()], [], [], [])
    pending = list(found.folders)
    while pending:
        folder = pending.pop()
        with os.scandir(top / folder) as listing:
            items = list(listing)
        for item in items:
            path = f"{folder}/{item.name}"
            is_folder = item.is_dir(follow_symlinks=False)
            if item.name in _METADATA:
                continue
            if is_folder and item.name.startswith("@"):
                pending.append(path)
            elif is_folder and item.name in _VIRTUAL_STORES and locked is None:
                inner = (f"{path}/{name}/node_modules" for name in (".", *os.listdir(item)))
                pending += [os.path.normpath(name) for name in inner if (top / name).is_dir()]
            elif not (_is_package(item) if locked is None else path in locked):
                found.strays.append(path)
            elif item.is_symlink():
                found.links.append(path)
            else:
                found.packages.append(path)
                nested = f"{item.path}/node_modules"
                if os.path.isdir(nested) and not os.path.islink(nested):
                    pending.append(f"{path}/node_modules")
    for paths in found:
        paths.sort()
    return found


def _is_package(item: os.DirEntry[str]) -> bool:
    if item.name.startswith("."):
        return False
    return item.is_symlink() or os.path.isfile(f"{item.path}/package.json")


def package_of(path: str) -> str:
    """The folder of the innermost package that holds this path; empty if none does."""
    match = re.match(r"(?:.*/)?node_modules/(@[^/]+/)?[^/]+", path)
    return match[0] if match else ""


def local_bins(project: Subproject) -> list[str]:
    """The files that workspace members offer as commands."""
    found = []
    for local in local_folders(project):
        declared = package_json.of_package(project.path / local).get("bin") or {}
        targets = declared.values() if isinstance(declared, dict) else [declared]
        for target in targets:
            inside = os.path.normpath(f"/{target}").lstrip("/")
            found.append(f"{local}/{inside}")
    return found


def mismatches(project: Subproject, top: Path | None = None) -> list[tuple[str, str]]:
    """The packages that are not as npm's lockfile has them, and how. It reads each package.json,
    because npm's hidden lockfile and `npm ls` both miss a package that was swapped."""
    top = top or project.path
    recorded = lockfile.as_installed(top)
    omitted = settings.omitted(project)
    found = []
    for path, locked in (lockfile.packages(project) or {}).items():
        if not lockfile.is_installed_path(path):
            continue
        if os.path.lexists(top / path):
            if how := _difference(top, path, locked, recorded.get(path, locked)):
                found.append((path, how))
        elif not _may_be_absent(locked, omitted):
            found.append((path, "is missing"))
    return found


def _may_be_absent(locked: lockfile.Locked, omitted: set[str]) -> bool:
    if locked.optional or locked.extraneous:
        return True
    if "dev" in omitted and (locked.dev or locked.dev_optional):
        return True
    return "peer" in omitted and locked.peer


def _difference(top: Path, path: str, locked: lockfile.Locked, recorded: lockfile.Locked) -> str:
    if (top / path).is_symlink():
        target = os.readlink(top / path)
        reached = os.path.normpath(os.path.join(os.path.dirname(path), target))
        expected = locked.link and reached == os.path.normpath(locked.source)
        return "" if expected else f"is a link to {target}"
    if locked.link:
        return f"should be a link to {locked.source}"
    version = str(package_json.of_package(top / path).get("version", "")).lstrip("v=")
    if locked.version and version.partition("+")[0] != locked.version.lstrip("v=").partition("+")[0]:
        return f"is {version or 'unreadable'}, where the lockfile has {locked.version}"
    if _has_other_source(locked, recorded):
        return "came from another archive or commit than the lockfile's"
    return ""


def _has_other_source(locked: lockfile.Locked, recorded: lockfile.Locked) -> bool:
    both_hashed = locked.integrity.startswith("sha512-") and recorded.integrity.startswith("sha512-")
    if both_hashed and locked.integrity.split()[0] != recorded.integrity.split()[0]:
        return True
    both_from_git = locked.source.startswith("git") and recorded.source.startswith("git")
    return both_from_git and locked.source.rpartition("#")[2] != recorded.source.rpartition("#")[2]
