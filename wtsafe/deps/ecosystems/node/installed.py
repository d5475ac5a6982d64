"""Whether node_modules holds what the project asks for, whoever installed it."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe import parsing
from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import (
    agreement,
    lockfile,
    managers,
    modules,
    other_lockfiles,
    package_json,
    pins,
    ranges,
    settings,
)
from wtsafe.system import files

_YARN_RECORD = "node_modules/.yarn-integrity"
_BERRY_RECORD = "node_modules/.yarn-state.yml"
_PNPM_RECORD = "node_modules/.pnpm/lock.yaml"
PLUG_N_PLAY = (".pnp.cjs", ".pnp.js")
_PLUG_N_PLAY_DATA = (*PLUG_N_PLAY, ".pnp.data.json")
_RECORDS = {
    "npm": (lockfile.HIDDEN,),
    "yarn": (_YARN_RECORD,),
    "yarn-berry": (_BERRY_RECORD, *_PLUG_N_PLAY_DATA),
    "pnpm": (_PNPM_RECORD,),
}
_OMITTING_VARIABLES = ("npm_config_omit", "npm_config_include", "npm_config_production", "npm_config_only")


def fingerprint(project: Subproject) -> object:
    packages: list[object] = []
    for folder in (".", *project.members):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path = f"{project.path}/{folder}/node_modules"
            names = sorted([name for name in os.listdir(path) if name[0] != "."])
            packages.append("/".join(names))
            if project.manager is managers.BUN:  # which keeps no record
                packages += [os.lstat(f"{path}/{name}").st_ctime_ns for name in names]
    omitting = [os.environ.get(name) or os.environ.get(name.upper()) for name in _OMITTING_VARIABLES]
    records = manifests.digest_files(project.path, _RECORDS.get(project.manager.name, ()))
    return packages, records, omitting, os.environ.get("NODE_ENV") == "production"


def differences(project: Subproject) -> Iterator[str]:
    yield from agreement.all_conflicts(project)
    if not any(os.path.isfile(project.path / name) for name in PLUG_N_PLAY):
        yield from _direct_dependencies(project)
    if project.lockfile is None:
        return
    if project.manager is managers.NPM:
        yield from _for_npm(project)
    elif project.manager is managers.YARN:
        yield from _for_yarn(project)
    elif project.manager is managers.BERRY:
        yield from _for_berry(project, project.lockfile)
    elif project.manager is managers.PNPM:
        yield from _for_pnpm(project, project.lockfile)
    else:
        yield from _for_bun(project)


def _direct_dependencies(project: Subproject) -> Iterator[str]:
    kinds = ("dependencies",) if "dev" in settings.omitted(project) else ("dependencies", "devDependencies")
    forced = agreement.forced_versions(project)
    for folder in (".", *project.members):
        manifest = package_json.read(project.path / folder)
        optional = ranges.asked_for(manifest, ("optionalDependencies",))
        for name in ranges.asked_for(manifest, kinds).keys() - optional.keys():
            package = _nearest(project, folder, name)
            if package is None:
                yield f"{name} is not installed"
            elif name not in forced:
                version = str(package_json.of_package(package).get("version", ""))
                specs = [ranges.asked_for(manifest, (kind,)).get(name) for kind in ranges.KINDS]
                if all(ranges.excludes(spec, version) for spec in specs if spec is not None):
                    yield f"{name} is {version}, which its range in package.json excludes"


def _nearest(project: Subproject, folder: str, name: str) -> Path | None:
    for above in (Path(folder), *Path(folder).parents):
        package = project.path / above / "node_modules" / name
        if os.path.lexists(package):
            return package
    return None


def _for_npm(project: Subproject) -> Iterator[str]:
    for path, how in modules.mismatches(project):
        yield f"{path} {how}"
    locked = lockfile.packages(project) or {}
    for path in lockfile.as_installed(project.path).keys() - locked.keys():
        if lockfile.is_installed_path(path) and os.path.lexists(project.path / path):
            yield _unlocked(path)


def _for_yarn(project: Subproject) -> Iterator[str]:
    try:
        record = parsing.json(_read(project, _YARN_RECORD))
        installed, direct = dict(record["lockfileEntries"]), list(map(str, record["topLevelPatterns"]))
    except (parsing.Unparsable, ValueError, LookupError, TypeError):
        yield "Yarn has left no record of an install"
        return
    sources = other_lockfiles.yarn_sources(project.lock_text)
    for pattern, source in installed.items():
        if source and sources.get(pattern) != source:
            yield _unlocked(pattern)
    asked = set(agreement.forced_versions(project))
    for folder in (".", *project.members):
        manifest = package_json.read(project.path / folder)
        asked |= {str(manifest.get("name")), *ranges.asked_for(manifest)}
    for pattern in direct:
        if pattern in sources and pattern[0] + pattern[1:].partition("@")[0] not in asked:
            yield f"{pattern} is installed, and no longer asked for"


def _for_berry(project: Subproject, lock: Path) -> Iterator[str]:
    if mapped := "".join(_read(project, name) for name in _PLUG_N_PLAY_DATA):
        found = set(re.findall(r'\["(@?[\w./-]+)", "(?:virtual:\w+#)?npm:(\d[^":]*)', mapped))
        pinned = set(pins.read(project))
        yield from (
            _unlocked(f"{name} {version}")
            for name, version in found
            if (name, pins.plain(version)) not in pinned
        )
        for folder, asked in other_lockfiles.as_asked(project).items():
            yield from (
                f"{name} is not installed for {folder}" for name in asked if f'["{name}", ' not in mapped
            )
    elif record := _read(project, _BERRY_RECORD):
        locked = other_lockfiles.berry(project.lock_text, lock)
        for document in manifests.yaml_mappings(record, project.path / _BERRY_RECORD):
            for locator in document.keys() - {"__metadata"}:
                if re.sub(r"virtual:\w+#", "", locator) not in locked:
                    yield _unlocked(locator)
    else:  # the pnpm linker
        yield from _unpinned(project)


def _for_pnpm(project: Subproject, lock: Path) -> Iterator[str]:
    installed = other_lockfiles.pnpm(_read(project, _PNPM_RECORD), project.path / _PNPM_RECORD)
    locked = other_lockfiles.pnpm(project.lock_text, lock)
    if not installed:
        yield from _unpinned(project)
    for section in ("packages", "snapshots"):
        wanted = other_lockfiles.tables(locked, section)
        for key, entry in other_lockfiles.tables(installed, section).items():
            # pnpm keeps packages that nothing uses. One that is used shows in whatever depends on it.
            if key in wanted and entry.get("dependencies") != wanted[key].get("dependencies"):
                yield _unlocked(key)
    importers = other_lockfiles.tables(locked, "importers")
    for folder, importer in other_lockfiles.tables(installed, "importers").items():
        for kind in ranges.KINDS:
            wanted = other_lockfiles.tables(importers.get(folder, {}), kind)
            for name, entry in other_lockfiles.tables(importer, kind).items():
                if entry.get("version") != wanted.get(name, {}).get("version"):
                    yield _unlocked(f"{name} {entry.get('version')}")


def _for_bun(project: Subproject) -> Iterator[str]:
    """Packages that bun no longer needs stay in node_modules, so only those that it locks are compared."""
    packages = other_lockfiles.bun(project).get("packages")
    if not isinstance(packages, dict):
        yield "bun.lockb can't be compared with what is installed"
        return
    for name, entry in packages.items():
        pin = re.match(r"\['.+?@(\d[^']*)'", str(entry))
        if pin and re.fullmatch(r"(@[^/]+/)?[^/]+", name):
            version = package_json.of_package(project.path / "node_modules" / name).get("version")
            if version and pins.plain(str(version)) != pins.plain(pin[1]):
                yield _unlocked(f"{name} {version}")


def _unpinned(project: Subproject) -> Iterator[str]:
    """For a layout in which the manager keeps no record."""
    pinned = set(pins.read(project))
    names = {name for name, _ in pinned}
    for path in modules.survey(project).packages:
        manifest = package_json.of_package(project.path / path)
        name, version = str(manifest.get("name")), str(manifest.get("version"))
        if name in names and (name, pins.plain(version)) not in pinned:
            yield _unlocked(f"{name} {version}")


def _read(project: Subproject, name: str) -> str:
    return files.read_text(project.path / name, manifests.LOCKFILE_BYTES) or ""


def _unlocked(package: str) -> str:
    return f"{package} is installed, and is not what the lockfile has"
