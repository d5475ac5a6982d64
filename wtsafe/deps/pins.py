"""The registry versions that a lockfile allows, for managers whose lockfile doesn't say where each goes."""

import re
from collections import defaultdict

from wtsafe.deps.discover import Subproject

_NODE = r"(@?[\w.~/-]+)"
_TOML = r'^name = "(.+)"\nversion = "(.+)"'
_PATTERNS = {
    "yarn": rf'^"?(?:\S+@npm:)?{_NODE}@.*:\n  version "(.+)"',
    "yarn-berry": rf'^  resolution: "{_NODE}@npm:(\d[^":]*)',
    "pnpm": rf"^  '?/?{_NODE}@(\d[^\s(':]*)",
    "bun": rf'\["{_NODE}@(\d[^"]*)"',
    "uv": _TOML,
    "poetry": _TOML,
    "pip": r"^([\w.-]+)(?:\[.*\])? *== *([\w.!+]+)(?![\w.!+*])",
}


def read(project: Subproject) -> dict[str, set[str]]:
    """The versions of each package. Both are in the form that `plain` gives."""
    found = defaultdict(set)
    if project.manager.name in _PATTERNS and project.lockfile and project.lockfile.suffix != ".lockb":
        for pin in re.findall(_PATTERNS[project.manager.name], project.lock_text, re.MULTILINE):
            name, version = plain(project, *pin)
            found[name].add(version)
    return dict(found)


def plain(project: Subproject, name: str, version: str) -> tuple[str, str]:
    """One spelling for names and versions that mean the same."""
    version = version.lstrip("v").partition("+")[0]
    if project.manager.language == "node":
        return name, version
    return re.sub(r"[-_.]+", "-", name).lower(), re.sub(r"(\.0)+$", "", version)
