"""The members of a Node workspace."""

import fnmatch
import functools
import os
import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path

from wtsafe import parsing
from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, package_json
from wtsafe.system import files

PNPM_FILE = "pnpm-workspace.yaml"
_MAX_PATTERNS = 10_000  # with their braces expanded


def members(project: Subproject) -> list[str]:
    source, patterns = _patterns(project)
    subfolders = functools.cache(functools.partial(_subfolders, project.path))
    found: set[str] = set()
    for plain, excluded in _expanded(patterns, source):
        matched = _folders_matching(plain, subfolders)
        if excluded:
            found -= matched
        else:
            found |= matched
    return sorted(name for name in found - {"."} if os.path.isfile(project.path / name / "package.json"))


def _patterns(project: Subproject) -> tuple[Path, list[str]]:
    """The file that lists the members, and its patterns."""
    source = project.path / "package.json"
    listed = package_json.read(project.path).get("workspaces")
    if project.manager is managers.PNPM:
        source, listed = project.path / PNPM_FILE, None
        if text := files.read_text(source, manifests.MANIFEST_BYTES):
            listed = next(iter(manifests.yaml_mappings(text, source)), None)
    if isinstance(listed, dict):
        listed = listed.get("packages")
    if not isinstance(listed, list):
        return source, []
    return source, [pattern for pattern in listed if isinstance(pattern, str)]


def _expanded(patterns: list[str], source: Path) -> list[tuple[str, bool]]:
    """The patterns without braces, each with whether it excludes."""
    expanded = []
    for pattern in patterns:
        try:
            expanded += [(plain, pattern.startswith("!")) for plain in parsing.braces(pattern.lstrip("!"))]
        except parsing.Unparsable as error:
            raise manifests.unreadable(source, f"among its workspaces, {error}") from None
        if len(expanded) > _MAX_PATTERNS:
            raise manifests.unreadable(source, f"it has more than {_MAX_PATTERNS:,} workspace patterns")
    return expanded


def _folders_matching(pattern: str, subfolders: Callable[[str], list[str]]) -> set[str]:
    """Glob libraries would leave the project, and walk all of node_modules for `**`.

    Each part of the pattern visits a folder once, however many ways lead there.
    """
    folders = {"."}
    previous = ""
    for part in posixpath.normpath(pattern).split("/"):
        if part == "**" and previous != "**":
            deeper = folders
            while deeper:
                deeper = set(_children_matching(deeper, "*", subfolders)) - folders
                folders = folders | deeper
        elif part not in (".", "**"):
            folders = set(_children_matching(folders, part, subfolders))
        previous = part
    return folders


def _children_matching(folders: set[str], part: str, subfolders: Callable[[str], list[str]]) -> Iterator[str]:
    for folder in folders:
        for name in fnmatch.filter(subfolders(folder), part):
            if part.startswith(".") or not name.startswith("."):
                yield posixpath.normpath(f"{folder}/{name}")


def _subfolders(top: Path, folder: str) -> list[str]:
    with os.scandir(top / folder) as listing:
        names = [item.name for item in listing if item.is_dir(follow_symlinks=False)]
    return [name for name in names if name != "node_modules"]
