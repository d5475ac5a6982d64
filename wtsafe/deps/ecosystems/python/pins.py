"""Requirements, and the versions that a lockfile or requirements.txt allows."""

from collections.abc import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_version

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import managers, requirement_files
from wtsafe.deps.ecosystems.python.declared import Declared, plain_name
from wtsafe.deps.ecosystems.python.lockfile import locked_packages
from wtsafe.deps.ecosystems.python.wanted import Asked


def read(project: Subproject) -> Iterator[tuple[str, str]]:
    """Names and versions, in the form that `plain` gives."""
    if project.lockfile is None:
        return
    if project.manager is managers.PIP:
        lines = requirement_files.read(project.path, [project.lockfile.name]).requirements
        for requirement in exact(lines):
            for specifier in requirement.specifier:
                yield plain(requirement.name, specifier.version)
        return
    for package in locked_packages(project):
        match package:
            case {"name": str(name), "version": str(version)}:
                yield plain(name, version)


def plain(name: str, version: str) -> tuple[str, str]:
    """One spelling for names and versions that mean the same."""
    return plain_name(name), canonicalize_version(version.partition("+")[0])


def parse(line: str) -> Requirement | None:
    """None for an option, a path or a bare URL."""
    try:
        return Requirement(requirement_files.without_options(line))
    except (InvalidRequirement, RecursionError):
        return None


def name_of(requirement: Requirement) -> str:
    return plain_name(requirement.name)


def extras_of(requirement: Requirement) -> frozenset[str]:
    return frozenset(map(plain_name, requirement.extras))


def exact(lines: Iterable[str]) -> Iterator[Requirement]:
    """The requirements that allow just one version."""
    for requirement in filter(None, map(parse, lines)):
        match list(requirement.specifier):
            case [only] if only.operator == "==" and not only.version.endswith("*"):
                yield requirement


def without_itself(package: Declared, lines: list[str]) -> list[str]:
    """For a package that is not installed: its mention of its own extras gives way to their content."""
    extras = package.extras
    pending, found = list(lines), []
    for line in pending:
        requirement = parse(line)
        if requirement and name_of(requirement) == package.name:
            for name in extras_of(requirement):
                pending += extras.pop(name, [])
        else:
            found.append(line)
    return found


def all_lines(asked: Asked) -> list[str]:
    """Every requirement that can be read without a build."""
    lines = list(asked.lines.requirements)
    for package in asked.packages.values():
        lines += without_itself(package, asked.named_lines(package) + asked.group_lines(package))
    return lines
