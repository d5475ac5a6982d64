"""The registry versions that a lockfile allows, for managers whose lockfile doesn't say where each goes."""

import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers

_NAME = r"(@?[\w.~/-]+)"
# Yarn 1 and bun have formats of their own, so these two are searched for in the text.
_YARN_ENTRY = rf'(?m)^"?(?:\S+@npm:)?{_NAME}@.*:\n  version "(.+)"'
_BUN_ENTRY = rf'\["{_NAME}@(\d[^"]*)"'
_BERRY_RESOLUTION = rf"{_NAME}@npm:(\d[^:]*)"  # ms@npm:2.1.3
_PNPM_KEY = rf"/?{_NAME}@(\d[^\s(:]*)"  # ms@2.1.3(peer@1.0.0)


def read(project: Subproject) -> Iterator[tuple[str, str]]:
    """Names and versions, the latter in the form that `plain` gives."""
    if project.lockfile is None or project.lockfile.suffix == ".lockb":
        return
    for name, version in _written(project, project.lockfile):
        yield name, plain(version)


def plain(version: str) -> str:
    """One spelling for versions that mean the same."""
    return version.lstrip("v").partition("+")[0]


def _written(project: Subproject, path: Path) -> Iterator[tuple[str, str]]:
    if project.manager is managers.YARN:
        yield from re.findall(_YARN_ENTRY, project.lock_text)
    elif project.manager is managers.BUN:
        yield from re.findall(_BUN_ENTRY, project.lock_text)
    elif project.manager is managers.BERRY:
        yield from _in_berry(project.lock_text, path)
    elif project.manager is managers.PNPM:
        yield from _in_pnpm(project.lock_text, path)


def _in_berry(text: str, path: Path) -> Iterator[tuple[str, str]]:
    for document in manifests.yaml_mappings(text, path):
        for entry in document.values():
            match entry:
                case {"resolution": str(resolution)} if pin := re.match(_BERRY_RESOLUTION, resolution):
                    yield pin[1], pin[2]


def _in_pnpm(text: str, path: Path) -> Iterator[tuple[str, str]]:
    for document in manifests.yaml_mappings(text, path):
        packages = document.get("packages")
        if not isinstance(packages, dict):
            continue
        for key in packages:
            if pin := re.match(_PNPM_KEY, key):
                yield pin[1], pin[2]
