"""Comparing a lockfile with its manifests, by reading alone.

`uv lock --check` may build the project, and also fails where the user's index is a mirror of the locked one.
"""

import hashlib
import json
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from wtsafe.deps.ecosystems.python import managers, pins, uv_records
from wtsafe.deps.ecosystems.python.declared import Declared, plain_name, table, value
from wtsafe.deps.ecosystems.python.lockfile import locked_packages, read_lockfile
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.errors import WtsafeError


def find(asked: Asked) -> str:
    """How they certainly disagree; empty if they don't."""
    project = asked.project
    if project.manager is managers.PIP or project.lockfile is None:
        return ""
    try:
        locked = locked_packages(project)
    except WtsafeError:  # the manager will say what is wrong with it
        return ""
    for folder, package in asked.packages.items():
        names = _not_locked(asked, package, locked)
        if project.manager is managers.UV and package.project:
            names += uv_records.differing(asked, folder, locked)
        if names:
            manifest = "pyproject.toml" if folder == "." else f"{folder}/pyproject.toml"
            return f"{project.lockfile.name} disagrees with {manifest} about {names[0]}"
    return ""


def poetry_hash_differs(asked: Asked) -> bool:
    """Whether poetry.lock's `content-hash` is not the one that Poetry 1 or 2 gives this manifest."""
    root = asked.root
    if "dependency-groups" in root.toml:  # releases differ over these
        return False
    keys = ("dependencies", "source", "extras", "dev-dependencies")
    present = {key: root.poetry[key] for key in (*keys, "group") if key in root.poetry}
    standard_keys = ("requires-python", "dependencies", "optional-dependencies")
    standard = {key: root.project[key] for key in standard_keys if key in root.project}
    forms = (dict.fromkeys(keys) | present, {"project": standard, "tool": {"poetry": present}})
    texts = (json.dumps(form, sort_keys=True, default=str) for form in forms)
    recorded = value(read_lockfile(asked.project), "metadata", "content-hash")
    return all(hashlib.sha256(text.encode()).hexdigest() != recorded for text in texts)


def _not_locked(asked: Asked, package: Declared, locked: list[dict[str, Any]]) -> list[str]:
    """The unconditional requirements that no locked version meets."""
    settings = table(read_lockfile(asked.project), "manifest")
    if "overrides" in settings or "excludes" in settings:
        return []
    by_name: dict[str, list[dict[str, Any]]] = {package.name: [{}]}
    for entry in locked:
        by_name.setdefault(plain_name(str(entry.get("name"))), []).append(entry)
    missing = []
    for requirement in filter(None, map(pins.parse, package.dependencies + asked.group_lines(package))):
        entries = by_name.get(pins.name_of(requirement), [])
        if not requirement.marker and not any(_meets(entry, requirement.specifier) for entry in entries):
            missing.append(requirement.name)
    return missing


def _meets(entry: dict[str, Any], versions: SpecifierSet) -> bool:
    if "version" not in entry or uv_records.PLACES.intersection(table(entry, "source")):
        return True
    try:
        return versions.contains(str(entry["version"]), prereleases=True)
    except InvalidVersion:
        return True
