"""The versions that a lockfile or requirements.txt allows."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, canonicalize_version

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import managers

# What pip allows after a requirement: a comment, an option such as --hash, or a continuation.
_AFTER_REQUIREMENT = r"\s#|\s--|\\$"


def read(project: Subproject) -> Iterator[tuple[str, str]]:
    """Names and versions, in the form that `plain` gives."""
    if project.lockfile is None:
        return
    if project.manager is managers.PIP:
        pins = _in_requirements(project.lock_text)
    else:
        pins = _in_toml(project.lock_text, project.lockfile)
    for name, version in pins:
        yield plain(name, version)


def plain(name: str, version: str) -> tuple[str, str]:
    """One spelling for names and versions that mean the same."""
    return canonicalize_name(name), canonicalize_version(version.partition("+")[0])


def _in_toml(text: str, path: Path) -> Iterator[tuple[str, str]]:
    packages = manifests.toml_table(text, path).get("package")
    if not isinstance(packages, list):
        return
    for package in packages:
        match package:
            case {"name": str(name), "version": str(version)}:
                yield name, version


def _in_requirements(text: str) -> Iterator[tuple[str, str]]:
    for line in text.splitlines():
        try:
            requirement = Requirement(re.split(_AFTER_REQUIREMENT, line)[0].strip())
        except (InvalidRequirement, RecursionError):  # an option, a path or a comment
            continue
        for specifier in requirement.specifier:
            if specifier.operator == "==" and not specifier.version.endswith("*"):
                yield requirement.name, specifier.version
