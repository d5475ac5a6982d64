"""Whether a project's lockfile agrees with its manifests."""

import re
from collections.abc import Iterator
from typing import Any

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import lockfile, managers, other_lockfiles, package_json, pins, ranges

_PEERS = ("peerDependencies",)


def certain_conflicts(project: Subproject) -> Iterator[str]:
    """Those that npm's or Yarn 1's frozen install may let through. Cheap enough for every create."""
    if project.lockfile is None:
        return
    if project.manager is managers.YARN:
        yield from _in_yarn(project)
    elif project.manager is managers.NPM:
        for folder, locked in lockfile.as_asked(project).items():
            manifest = package_json.read(project.path / folder)
            # For a package that the lockfile has for another's sake, `npm ci` is the judge.
            unlisted = ranges.asked_for(manifest).keys() - locked.keys()
            if unlisted:
                unlisted &= set(map(lockfile.name_of, lockfile.packages(project) or ()))
            yield from _other_names(folder, manifest, locked | dict.fromkeys(unlisted, ""))


def all_conflicts(project: Subproject) -> Iterator[str]:
    """Also those that only the manager's frozen install can settle."""
    yield from certain_conflicts(project)
    if project.lockfile is None:
        return
    asked = (
        lockfile.as_asked(project) if project.manager is managers.NPM else other_lockfiles.as_asked(project)
    )
    forced = forced_versions(project)
    for folder in (".", *project.members) if asked else ():
        manifest = package_json.read(project.path / folder)
        locked = asked.get(folder, {})
        yield from _other_names(folder, manifest, locked)
        for name, spec in ranges.asked_for(manifest).items():
            # A lockfile may spell a path, an alias or a catalogue's entry in its own way.
            comparable = name not in forced and ":" not in spec and "/" not in spec
            if comparable and locked.get(name, spec).removeprefix("npm:") != spec:
                yield f"{_manifest(folder)} asks for {name} {spec}, and the lockfile was made for {locked[name]}"
    for name, version in _locked_versions(project) if forced else ():
        if ranges.excludes(forced.get(name, ""), version):
            yield f"{name} is overridden with {forced[name]}, and the lockfile has {version}"


def forced_versions(project: Subproject) -> dict[str, str]:
    """The overrides in force, by package. One that applies only in some places has an empty range."""
    manifest = package_json.read(project.path)
    tables: list[Any] = []
    if project.manager in (managers.NPM, managers.BUN):
        tables.append(manifest.get("overrides"))
    if project.manager is not managers.NPM:
        tables.append(manifest.get("resolutions"))
    if project.manager is managers.PNPM and project.lockfile:
        tables.append(other_lockfiles.pnpm(project.lock_text, project.lockfile).get("overrides"))
        if isinstance(manifest.get("pnpm"), dict):
            tables.append(manifest["pnpm"].get("overrides"))
    everywhere: dict[str, str] = {}
    in_places: dict[str, str] = {}
    for table in tables:
        for selector, spec in table.items() if isinstance(table, dict) else ():
            if isinstance(spec, str) and re.fullmatch(r"(@[\w.-]+/)?[\w.-]+", selector):
                everywhere[selector] = spec
            else:
                in_places |= dict.fromkeys(
                    re.findall(r"(?:(?<![\w.-])@[\w.-]+/)?[\w.-]+", f"{selector} {spec}"), ""
                )
    return everywhere | in_places


def _locked_versions(project: Subproject) -> Iterator[tuple[str, str]]:
    yield from pins.read(project)
    for path, locked in (lockfile.packages(project) or {}).items():
        if lockfile.is_installed_path(path) and not locked.in_bundle:
            yield lockfile.name_of(path), locked.version


def _other_names(folder: str, manifest: dict[str, Any], locked: dict[str, str]) -> Iterator[str]:
    asked = ranges.asked_for(manifest)
    optional = ranges.asked_for(manifest, ("optionalDependencies",))
    for name in sorted(asked.keys() - locked.keys() - optional.keys()):
        yield f"{_manifest(folder)} asks for {name}, which the lockfile lacks"
    for name in sorted(locked.keys() - asked.keys() - ranges.asked_for(manifest, _PEERS).keys()):
        yield f"{_manifest(folder)} no longer asks for {name}, which the lockfile has"


def _in_yarn(project: Subproject) -> Iterator[str]:
    """`--frozen-lockfile` doesn't look at what workspace members ask for."""
    folders = (".", *project.members)
    manifests = {folder: package_json.read(project.path / folder) for folder in folders}
    exempt = {str(manifest.get("name")) for manifest in manifests.values()} | forced_versions(project).keys()
    patterns = other_lockfiles.yarn_patterns(project.lock_text)
    for folder, manifest in manifests.items():
        # Of a package that it lists twice, Yarn locks one range.
        by_kind = [ranges.asked_for(manifest, (kind,)) for kind in ranges.KINDS]
        for name, spec in ranges.asked_for(manifest).items():
            is_range = ":" not in spec and "/" not in spec
            if name in exempt or not is_range:
                continue
            if patterns.isdisjoint(f"{name}@{listed.get(name)}" for listed in by_kind):
                yield f"{_manifest(folder)} asks for {name} {spec}, which the lockfile lacks"


def _manifest(folder: str) -> str:
    return "package.json" if folder == "." else f"{folder}/package.json"
