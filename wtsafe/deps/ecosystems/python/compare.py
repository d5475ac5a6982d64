"""Comparing what a venv holds with what its project asks for, whoever installed it."""

import contextlib
import json
import os
import urllib.parse
from collections.abc import Iterable, Iterator
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import InvalidVersion

from wtsafe import layout
from wtsafe.deps.ecosystems.python import interpreter, lock_conflicts, managers, pins, requirement_files, venv
from wtsafe.deps.ecosystems.python.declared import FILES, Declared, plain_name, table, value
from wtsafe.deps.ecosystems.python.wanted import Asked

_SEEDED = ("pip", "setuptools", "wheel", "pkg-resources")


class _Installed:
    """One package in a venv."""

    def __init__(self, path: Path, source: Path | None = None) -> None:
        self.distribution = PathDistribution(path)
        self.since = path.lstat().st_mtime_ns
        self.origin: Any = None
        with contextlib.suppress(ValueError):
            self.origin = json.loads(self.distribution.read_text("direct_url.json") or "null")
        self.url = str(value(self.origin, "url") or "")
        self.source = source  # the folder or archive that it was made from
        if self.url.startswith("file:") and not value(self.origin, "vcs_info"):
            self.source = layout.real_path(urllib.parse.unquote(urllib.parse.urlsplit(self.url).path))
        name, _, rest = path.stem.partition("-")
        self.name = plain_name(name)
        self.version = rest.partition("-")[0] or str(self.distribution.version)


def differences(asked: Asked) -> Iterator[str]:
    folder = asked.project.path / venv.NAME
    version = venv.python_version(folder)
    if wish := interpreter.mismatch(asked, version):
        yield f"its venv has Python {version}, but {wish}"
    for package in asked.packages.values():
        if package.error:
            raise package.error
    if asked.project.manager is managers.POETRY and lock_conflicts.poetry_hash_differs(asked):
        yield "poetry.lock was not made from this pyproject.toml (`poetry lock` makes it again)"
    yield from _Comparison(asked, folder, version).differences()


class _Comparison:
    """Follows requirements from the project through the installed packages' own metadata."""

    def __init__(self, asked: Asked, folder: Path, version: str) -> None:
        self.asked = asked
        self.folder = folder
        self.is_locked = asked.project.manager is not managers.PIP
        self.markers = {"python_full_version": version, "python_version": ".".join(version.split(".")[:2])}
        found = [_Installed(path) for path in venv.distributions(folder)]
        found += [_Installed(path, source) for path, source in venv.eggs(folder)]
        self.installed = {each.name: each for each in found}
        self.by_source = {each.source: each for each in found if each.source}
        self.own = {package.name: package for package in asked.packages.values() if package.is_static}
        self.reached: set[tuple[str, str]] = set()  # packages with their extras; "" is the package itself
        self.pending: list[tuple[str, str]] = []  # requirements, each with the extra that is being followed

    def differences(self) -> Iterator[str]:
        for package in self.asked.packages.values():
            yield from self._start_from(package)
        self.pending += [(line, "") for line in self.asked.lines.requirements]
        while self.pending:
            if difference := self._follow(*self.pending.pop()):
                yield difference
        for constraint in filter(None, map(pins.parse, self.asked.lines.constraints)):
            found = self.installed.get(pins.name_of(constraint))
            if found and self._applies(constraint, "") and not _is_allowed(found, constraint):
                yield f"{found.name} is {found.version}, not {constraint.specifier}"
        yield from self._unlocked_or_left_over()

    def _start_from(self, package: Declared) -> Iterator[str]:
        self.pending += [(line, "") for line in self.asked.group_lines(package)]
        found = self.by_source.get(layout.real_path(package.folder))
        if package.is_static:
            # Its metadata is as old as its install, so the manifest speaks for it.
            self._reach_own(package, ("", *self.asked.extras(package)))
        elif found is None:
            if package.names_a_backend:
                yield "the project itself is not installed"
        elif found.since < _last_change(package.folder, [*FILES, *self._lists_only_built(package)]):
            yield f"the manifests of {found.name} have changed since it was built"
        else:
            self._reach(found, ("", *self.asked.extras(package)))
        if package.can_be_built and package.names_a_backend and package.is_static:
            if found is None and package.name not in self.installed:
                yield f"{package.name or 'the project itself'} is not installed"
            for command in (*table(package.project, "scripts"), *table(package.poetry, "scripts")):
                if not os.path.lexists(self.folder / "bin" / command):
                    yield f"the command {command} is not installed"

    def _lists_only_built(self, package: Declared) -> list[str]:
        """Those that are also installed as requirement files are compared line by line."""
        followed = {self.asked.project.path / name for name in self.asked.lines.files}
        return [name for name in package.lists_read_by_its_build if package.folder / name not in followed]

    def _follow(self, line: str, extra: str) -> str:
        requirement = pins.parse(line)
        if requirement is None:
            return self._follow_unnamed(line)
        if not self._applies(requirement, extra):
            return ""
        name, extras = pins.name_of(requirement), ("", *pins.extras_of(requirement))
        if name in self.own:
            self._reach_own(self.own[name], extras)
            return ""
        found = self.installed.get(name)
        if found is None:
            return "" if self._is_left_out(name) else f"{name} is not installed"
        self._reach(found, extras)
        if self.is_locked:  # a lockfile may override what a package asks for
            return ""
        if not _is_allowed(found, requirement):
            return f"{name} is {found.version}, not {requirement.specifier}"
        if requirement.url and not _is_from(found, requirement.url):
            return f"{name} is not from the address that is asked for"
        return ""

    def _follow_unnamed(self, line: str) -> str:
        found = None
        if path := requirement_files.local_path(line):
            source = layout.real_path(self.asked.project.path / path)
            found = self.by_source.get(source)
            is_the_project = source == layout.real_path(self.asked.project.path)
            if found and not is_the_project and found.since < _last_change(source, FILES):
                return f"the manifests of {found.name} have changed since it was built"
        elif line.startswith("-") and not line.startswith(("-e", "--editable", "-r", "-c")):
            return ""  # an option
        else:
            found = next((each for each in self.installed.values() if _is_from(each, line)), None)
        if found is None:
            # The line itself may hold a password.
            return f"{path or 'a requirement without a name'} is not installed"
        extras = ("", *map(plain_name, line.partition("[")[2].partition("]")[0].replace(",", " ").split()))
        if found.name in self.own:
            self._reach_own(self.own[found.name], extras)
        else:
            self._reach(found, extras)
        return ""

    def _is_left_out(self, name: str) -> bool:
        """Whether uv's settings take this package out, or it is a folder that uv doesn't install."""
        if self.asked.project.manager is not managers.UV:
            return False
        uv = self.asked.root.uv
        settings = f"{uv.get('override-dependencies')} {uv.get('exclude-dependencies')}"
        return f"'{name}" in plain_name(settings) or value(uv, "sources", name, "package") is False

    def _applies(self, requirement: Requirement, extra: str) -> bool:
        try:
            return not requirement.marker or requirement.marker.evaluate({**self.markers, "extra": extra})
        except (ValueError, KeyError):
            return True

    def _reach(self, found: _Installed, extras: tuple[str, ...]) -> None:
        for extra in extras:
            if (found.name, extra) not in self.reached:
                self.reached.add((found.name, extra))
                self.pending += [(line, extra) for line in found.distribution.requires or ()]

    def _reach_own(self, package: Declared, extras: tuple[str, ...]) -> None:
        for extra in extras:
            if (package.name, extra) not in self.reached:
                self.reached.add((package.name, extra))
                lines = package.extras.get(extra, []) if extra else package.dependencies
                self.pending += [(line, extra) for line in lines]

    def _unlocked_or_left_over(self) -> Iterator[str]:
        project = self.asked.project
        locked: dict[str, set[str]] = {}
        for name, version in pins.read(project) if self.is_locked else ():
            locked.setdefault(name, set()).add(version)
        names = self.asked.manifest_files()
        changed = _last_change(project.path, [*names, *project.manager.lockfiles])
        for name, found in self.installed.items():
            commit = str(value(found.origin, "vcs_info", "commit_id") or "")
            if name in self.own:
                continue
            if name in locked:
                if pins.plain(name, found.version)[1] not in locked[name] or commit not in project.lock_text:
                    yield f"{name} {found.version} is not what the lockfile has"
            # One that came after the last change was added on purpose, to try something out.
            elif (name, "") not in self.reached and name not in _SEEDED and found.since < changed:
                yield f"{name} is installed, and nothing asks for it"


def _is_allowed(found: _Installed, requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(found.version, prereleases=True)
    except InvalidVersion:
        return not requirement.specifier


def _is_from(found: _Installed, address: str) -> bool:
    """Installers leave credentials out of the address that they record, so only its path is compared."""
    path = urllib.parse.unquote(urllib.parse.urlsplit(found.url).path).removesuffix(".git")
    revision = value(found.origin, "vcs_info", "requested_revision")
    _, named, rest = urllib.parse.unquote(address).partition(path or "\0")
    rest = rest.removeprefix(".git").partition("#")[0].strip()
    return bool(named) and rest == (f"@{revision}" if revision else "")


def _last_change(folder: Path, names: Iterable[str]) -> int:
    return max(
        (os.stat(folder / name).st_mtime_ns for name in names if os.path.isfile(folder / name)), default=0
    )
