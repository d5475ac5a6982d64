"""Reading the lockfiles of Yarn, pnpm and bun. `lockfile.py` reads npm's."""

import functools
import re
from pathlib import Path
from typing import Any

from wtsafe import parsing
from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, ranges


def as_asked(project: Subproject) -> dict[str, dict[str, str]]:
    """For each workspace folder, what it asked for when the lockfile was made. Empty if that isn't recorded."""
    if project.lockfile is None:
        return {}
    found = {}
    if project.manager is managers.BERRY:
        for resolution, entry in berry(project.lock_text, project.lockfile).items():
            if "@workspace:" in resolution:
                found[resolution.partition("@workspace:")[2]] = ranges.asked_for(entry)
    elif project.manager is managers.PNPM:
        for folder, importer in tables(pnpm(project.lock_text, project.lockfile), "importers").items():
            listed = {name: entry for kind in ranges.KINDS for name, entry in tables(importer, kind).items()}
            specifiers = {name: str(entry.get("specifier")) for name, entry in listed.items()}
            found[folder] = specifiers | ranges.asked_for(importer, ("specifiers",))  # before pnpm 8
    elif project.manager is managers.BUN:
        for folder, workspace in tables(bun(project), "workspaces").items():
            found[folder or "."] = ranges.asked_for(workspace)
    return found


def tables(document: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    """The mappings inside the mapping at `key`."""
    outer = document.get(key)
    if not isinstance(outer, dict):
        return {}
    return {name: inner for name, inner in outer.items() if isinstance(inner, dict)}


def yarn_patterns(text: str) -> set[str]:
    """Every `name@range` that Yarn 1 has locked."""
    return {pattern for heading in re.findall(r"(?m)^([^\s#].*):$", text) for pattern in _patterns(heading)}


def yarn_sources(text: str) -> dict[str, str]:
    """Where Yarn 1 gets each `name@range`."""
    entries = re.findall(r'(?m)^([^\s#].*):\n(?:  .*\n)*?  resolved "?([^"\n]*)', text)
    return {pattern: source for heading, source in entries for pattern in _patterns(heading)}


def _patterns(heading: str) -> list[str]:
    return [pattern.strip('"') for pattern in heading.split(", ")]


@functools.lru_cache(maxsize=2)
def berry(text: str, path: Path) -> dict[str, dict[str, Any]]:
    """The entries, by resolution."""
    entries = (entry for document in manifests.yaml_mappings(text, path) for entry in document.values())
    return {
        str(entry["resolution"]): entry
        for entry in entries
        if isinstance(entry, dict) and "resolution" in entry
    }


@functools.lru_cache(maxsize=2)
def pnpm(text: str, path: Path) -> dict[str, Any]:
    """The project's document. One for pnpm's own packages may come before it."""
    documents = manifests.yaml_mappings(text, path)
    return documents[-1] if documents else {}


def bun(project: Subproject) -> dict[str, Any]:
    """Empty for the binary bun.lockb."""
    if project.lockfile is None or project.lockfile.suffix == ".lockb":
        return {}
    without_last_commas = re.sub(r",(\n\s*[}\]])", r"\1", project.lock_text)
    try:
        document = parsing.json(without_last_commas)
    except parsing.Unparsable as error:
        raise manifests.unreadable(project.lockfile, str(error)) from None
    return document if isinstance(document, dict) else {}
