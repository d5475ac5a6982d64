"""The members of a Node workspace."""

import fnmatch
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, package_json
from wtsafe.system import files

PNPM_FILE = "pnpm-workspace.yaml"
_MAX_EXPANSIONS = 1000


def members(project: Subproject) -> list[str]:
    source, patterns = _patterns(project)
    found: set[str] = set()
    for pattern in patterns:
        matched: set[str] = set()
        for plain in _expand_braces(pattern.lstrip("!"), source):
            matched.update(_packages_matching(project.path, ".", posixpath.normpath(plain).split("/")))
        if pattern.startswith("!"):
            found -= matched
        else:
            found |= matched
    return sorted(found - {"."})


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


def _expand_braces(pattern: str, source: Path) -> list[str]:
    if "{" not in pattern:
        return [pattern]
    import bracex  # here, because few patterns have braces

    try:
        return bracex.expand(pattern, limit=_MAX_EXPANSIONS)
    except (bracex.ExpansionLimitException, RecursionError):
        cause = f"a workspace pattern has more than {_MAX_EXPANSIONS} alternatives"
        raise manifests.unreadable(source, cause) from None


def _packages_matching(top: Path, folder: str, parts: list[str]) -> Iterator[str]:
    """Folders with a package.json. Glob libraries would leave `top`, and walk all of node_modules for `**`."""
    if not parts or parts == ["."]:
        if os.path.isfile(top / folder / "package.json"):
            yield posixpath.normpath(folder)
        return
    part, *rest = parts
    if part == "**":
        yield from _packages_matching(top, folder, rest)
        rest = parts
    with os.scandir(top / folder) as listing:
        names = [item.name for item in listing if item.is_dir(follow_symlinks=False)]
    for name in fnmatch.filter(names, part):
        hidden = name.startswith(".") and not part.startswith(".")
        if name != "node_modules" and not hidden:
            yield from _packages_matching(top, f"{folder}/{name}", rest)
