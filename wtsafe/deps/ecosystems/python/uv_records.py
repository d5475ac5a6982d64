"""uv.lock repeats each workspace member's requirements, in uv's own spelling. This compares the two."""

import functools
import re
import urllib.parse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from wtsafe import layout
from wtsafe.deps.ecosystems.python import pins
from wtsafe.deps.ecosystems.python.declared import Declared, items, plain_name, strings, table, value
from wtsafe.deps.ecosystems.python.lockfile import read_lockfile
from wtsafe.deps.ecosystems.python.wanted import Asked

_FOLDERS = ("editable", "virtual", "directory", "path")
# uv records no version for a requirement that has one of these.
PLACES = {*_FOLDERS, "git", "url"}
_GIT_REFS = ("rev", "tag", "branch")
_EXTRA = r"""extra == ["']([^"']+)["']"""

# uv rewrites markers, so they are compared by what they say of these machines and Pythons.
_MACHINE_KEYS = ("sys_platform", "platform_system", "os_name", "platform_machine")
_MACHINES = (
    ("linux", "Linux", "posix", "x86_64"),
    ("linux", "Linux", "posix", "aarch64"),
    ("darwin", "Darwin", "posix", "x86_64"),
    ("darwin", "Darwin", "posix", "arm64"),
    ("win32", "Windows", "nt", "AMD64"),
)
_PYTHONS = tuple(f"3.{minor}.99" for minor in range(8, 17))


class _Wish(NamedTuple):
    name: str
    extras: frozenset[str]
    versions: SpecifierSet
    for_extra: str  # empty for a plain dependency
    where: tuple[str, ...]  # one machine and Python that it applies to


def differing(asked: Asked, folder: str, locked: list[dict[str, Any]]) -> list[str]:
    """The names about which the manifest in `folder` and its record in the lockfile differ."""
    package = asked.packages[folder]
    entry = next((each for each in locked if each.get("name") == package.name), None)
    if entry is None:
        return [] if package.uv.get("managed") is False else [package.name]
    if "metadata" not in entry and any(key.endswith("dependencies") for key in entry):
        return []  # a lockfile that repeats nothing
    lock = read_lockfile(asked.project)
    found: set[str] = set()
    try:
        pythons = SpecifierSet(str(lock.get("requires-python", "")))
        for lines, rows in _lists(package, entry):
            found |= _other_wishes(package, lines, rows, pythons)
            found |= _other_sources(asked, package, lines, rows)
        if package is asked.root:
            found |= _unrecorded_limits(package, lock)
    except (ValueError, KeyError):  # a marker or a version that only uv understands
        pass
    return sorted(found - {package.name})


def _lists(package: Declared, entry: dict[str, Any]) -> Iterator[tuple[dict[str, list[str]], list[Any]]]:
    """Each list of requirements, by extra, with the lockfile's rows for it."""
    if package.is_static:
        optional = table(package.project, "optional-dependencies")
        lines = {plain_name(name): strings(optional, name) for name in optional}
        lines[""] = strings(package.project, "dependencies")
        yield lines, items(entry, "metadata", "requires-dist")
    groups, recorded = package.uv_groups, table(entry, "metadata", "requires-dev")
    for name in {*groups, *recorded}:
        yield {"": groups.get(name, [])}, items(recorded, name)


def _other_wishes(
    package: Declared, lines: dict[str, list[str]], rows: list[Any], pythons: SpecifierSet
) -> set[str]:
    ours: set[_Wish] = set()
    for extra, listed in lines.items():
        for requirement in _parsed(listed):
            ours.update(_wishes(requirement, extra, pythons))
    theirs = {wish for row in rows for wish in _wishes(_as_requirement(row), "", pythons)}
    placed = {value(row, "name") for row in rows if PLACES.intersection(table(row))}
    # A build backend may replace a package's mention of its own extras with their content.
    inlined = {
        wish for wish in theirs if wish.for_extra and _names_itself(package, lines.get(wish.for_extra))
    }
    ours, theirs, inlined = (
        {wish._replace(versions=SpecifierSet()) if wish.name in placed else wish for wish in side}
        for side in (ours, theirs, inlined)
    )
    return {wish.name for wish in (ours - theirs) | (theirs - ours - inlined)}


def _names_itself(package: Declared, lines: list[str] | None) -> bool:
    return any(plain_name(re.split(r"[\[ ]", line)[0]) == package.name for line in lines or ())


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    return filter(None, map(pins.parse, lines))


def _as_requirement(row: Any) -> Requirement:
    marker = value(row, "marker")
    line = f"{value(row, 'name')}[{','.join(strings(row, 'extras'))}]{value(row, 'specifier') or ''}"
    return Requirement(f"{line}; {marker}" if marker else line)


def _wishes(requirement: Requirement, extra: str, pythons: SpecifierSet) -> Iterator[_Wish]:
    marker = str(requirement.marker or "")
    name, extras = pins.name_of(requirement), pins.extras_of(requirement)
    for each in [extra] if extra else map(plain_name, re.findall(_EXTRA, marker) or [""]):
        for where in _where(marker, each, pythons):
            yield _Wish(name, extras, requirement.specifier, each, where)


@functools.lru_cache(maxsize=1024)
def _where(marker: str, extra: str, pythons: SpecifierSet) -> list[tuple[str, ...]]:
    condition = Marker(marker) if marker else None
    found: list[tuple[str, ...]] = []
    named = (each.version.removesuffix(".*") for each in pythons)
    for full in pythons.filter([*_PYTHONS, *named]):
        python = ".".join(full.split(".")[:2])
        for machine in _MACHINES:
            facts = dict(zip(_MACHINE_KEYS, machine, strict=True))
            facts |= {"python_version": python, "python_full_version": full, "extra": extra}
            if condition is None or condition.evaluate(facts):
                found.append((full, *machine))
    return found


def _other_sources(asked: Asked, package: Declared, lines: dict[str, list[str]], rows: list[Any]) -> set[str]:
    """The names that should come from a folder, a repository or an address and don't, or the reverse."""
    if asked.root.uv.get("no-sources") or asked.root.uv.get("no-sources-package"):
        return set()
    declared: dict[str, tuple[Path, list[Any]]] = {}
    for owner in (asked.root, package):
        for name in table(owner.uv, "sources"):
            declared[plain_name(name)] = owner.folder, items(owner.uv, "sources", name)
    requirements = [each for listed in lines.values() for each in _parsed(listed)]
    exempt = {pins.name_of(each) for each in requirements if each.url}
    exempt |= {each.name for each in asked.packages.values()}
    found = set()
    for row in map(table, rows):
        name = str(row.get("name"))
        folder, sources = declared.get(name, (package.folder, []))
        placed = [each for each in map(table, sources) if {"path", "git", "url"}.intersection(each)]
        if name in exempt:
            continue
        if PLACES.intersection(row):
            agrees = any(_is_same_place(each, folder, row, asked.project.path) for each in placed)
        else:
            agrees = all({"marker", "extra", "group"}.intersection(each) for each in placed)
        if not agrees:
            found.add(name)
    return found


def _is_same_place(source: dict[str, Any], folder: Path, row: dict[str, Any], top: Path) -> bool:
    if "path" in source:
        recorded = [layout.real_path(top / path) for key in _FOLDERS for path in strings(row, key)]
        return layout.real_path(folder / str(source["path"])) in recorded
    kind = "git" if "git" in source else "url"
    # uv leaves credentials out of an address, and adds the ref as a query.
    ours, theirs = (urllib.parse.urlsplit(str(each.get(kind, ""))) for each in (source, row))
    if "@" in ours.path:  # a ref in pip's spelling
        return kind in row
    if _plain_path(ours.path) != _plain_path(theirs.path):
        return False
    query = dict(urllib.parse.parse_qsl(theirs.query.replace("+", "%2B")))
    return kind == "url" or _git_ref(source) == _git_ref(query)


def _git_ref(fields: dict[str, Any]) -> Any:
    return next((fields[key] for key in _GIT_REFS if key in fields), None)


def _plain_path(path: str) -> str:
    return urllib.parse.unquote(path).lower().rstrip("/").removesuffix(".git")


def _unrecorded_limits(root: Declared, lock: dict[str, Any]) -> set[str]:
    """Constraints and overrides. The lockfile may have more, from a uv.toml."""
    found = set()
    for key in ("constraint", "override"):
        rows = items(lock, "manifest", f"{key}s")
        placed = {value(row, "name") for row in rows if PLACES.intersection(table(row))}
        recorded = {(pins.name_of(each), each.specifier) for each in map(_as_requirement, rows)}
        for each in _parsed(strings(root.uv, f"{key}-dependencies")):
            if pins.name_of(each) not in placed and (pins.name_of(each), each.specifier) not in recorded:
                found.add(pins.name_of(each))
    return found
