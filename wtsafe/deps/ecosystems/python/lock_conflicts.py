"""Comparing a lockfile with its manifests, by reading alone.

`uv lock --check` may build the project, and also fails where the user's index is a mirror of the locked one.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from wtsafe.deps.ecosystems.python import managers, pins
from wtsafe.deps.ecosystems.python.declared import Declared, items, plain_name, strings, table, value
from wtsafe.deps.ecosystems.python.lockfile import locked_packages, read_lockfile
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.errors import WtsafeError

# uv records no version for a requirement that has one of these.
_PLACES = {"editable", "virtual", "directory", "path", "git", "url"}


class _Wish(NamedTuple):
    """A requirement, less its markers: uv rewrites those."""

    name: str
    extras: frozenset[str]
    versions: SpecifierSet
    optional: bool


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
            names += _recorded_differently(package, locked)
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
    if "version" not in entry or _PLACES.intersection(table(entry, "source")):
        return True
    try:
        return versions.contains(str(entry["version"]), prereleases=True)
    except InvalidVersion:
        return True


def _recorded_differently(package: Declared, locked: list[dict[str, Any]]) -> list[str]:
    """uv.lock repeats each workspace member's requirements. Returns the names in which they differ."""
    entry = next((each for each in locked if each.get("name") == package.name), None)
    if entry is None:
        return [] if package.uv.get("managed") is False else [package.name]
    if "metadata" not in entry and any(key.endswith("dependencies") for key in entry):
        return []  # a lockfile that repeats nothing
    pairs = []
    if not {"dependencies", "optional-dependencies"}.intersection(strings(package.project, "dynamic")):
        wishes = _from_lines(strings(package.project, "dependencies"), optional=False)
        for lines in table(package.project, "optional-dependencies").values():
            wishes += _from_lines(strings(lines), optional=True)
        pairs.append((wishes, items(entry, "metadata", "requires-dist")))
    groups, recorded_groups = package.uv_groups, table(entry, "metadata", "requires-dev")
    for name in {*groups, *recorded_groups}:
        pairs.append((_from_lines(groups.get(name, ()), optional=False), items(recorded_groups, name)))
    differing: set[str] = set()
    for wishes, rows in pairs:
        placed = {value(row, "name") for row in rows if _PLACES.intersection(table(row))}
        ours, theirs = (
            {wish._replace(versions=SpecifierSet()) if wish.name in placed else wish for wish in side}
            for side in (wishes, _from_rows(rows))
        )
        differing.update(wish.name for wish in ours ^ theirs)
    # A build backend may replace a package's mention of its own extras with their content.
    return sorted(differing - {package.name})


def _from_lines(lines: Iterable[str], *, optional: bool) -> list[_Wish]:
    found = []
    for each in filter(None, map(pins.parse, lines)):
        for_an_extra = optional or "extra ==" in str(each.marker)
        found.append(_Wish(pins.name_of(each), pins.extras_of(each), each.specifier, for_an_extra))
    return found


def _from_rows(rows: list[Any]) -> list[_Wish]:
    found = []
    for row in map(table, rows):
        try:
            versions = SpecifierSet(str(row.get("specifier", "")))
        except InvalidSpecifier:
            continue
        extras = frozenset(strings(row, "extras"))
        found.append(_Wish(str(row.get("name")), extras, versions, "extra ==" in str(row.get("marker"))))
    return found
