"""Whether an install can do without any code from the branch.

Only wheels that are asked for by name qualify. Anything else is built, and even a wheel from the branch's own
files or index can hold a `.pth` file, which runs when the installer next starts the venv's Python.
"""

import re
from pathlib import Path
from typing import Any

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.python import managers, pins, requirement_files
from wtsafe.deps.ecosystems.python.declared import items, table
from wtsafe.deps.ecosystems.python.lockfile import locked_packages
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.system import files, process

# pip takes such a name for a file.
_ARCHIVE = r"(?i)\.(zip|whl|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)$"
_HASHES = r"(\s+--hash[= ]\w+:[0-9a-fA-F]+)*"
_HARMLESS_OPTIONS = ("--pre", "--prefer-binary", "--require-hashes")
_HARMLESS_POETRY_SETTINGS = {"in-project", "create", "prompt"}


def is_possible(asked: Asked) -> bool:
    if asked.project.manager is managers.UV:
        return _uv_takes_only_wheels(asked)
    if asked.project.manager is managers.POETRY:
        return _poetry_takes_only_wheels(asked)
    if asked.project.lockfile and requirement_files.MAIN in asked.files:
        main = requirement_files.read(asked.project.path, [requirement_files.MAIN])
        return all(map(is_by_name, main.requirements + main.constraints))
    return is_all_by_name(asked)


def is_by_name(line: str) -> bool:
    """Whether this line of requirements can only mean a package from the user's own index."""
    if line in _HARMLESS_OPTIONS:
        return True
    bare = requirement_files.without_options(line)
    if not re.fullmatch(_HASHES, line.strip().removeprefix(bare)):
        return False
    # Installers tell a path by its look, before they parse it.
    if re.search(r"[^ -~]|[/\\$#]", bare) or re.search(_ARCHIVE, re.split(r"[;\[]", bare)[0].strip()):
        return False
    requirement = pins.parse(bare)
    return requirement is not None and not requirement.url and not re.search(_ARCHIVE, requirement.name)


def is_all_by_name(asked: Asked) -> bool:
    if asked.root.error or asked.members or asked.root.uv.get("sources"):
        return False
    return all(map(is_by_name, pins.all_lines(asked) + asked.lines.constraints))


def _uv_takes_only_wheels(asked: Asked) -> bool:
    """uv starts the venv's Python only before it installs, so any wheel will do."""
    for package in locked_packages(asked.project):
        source = table(package, "source")
        folder = source.get("editable") or source.get("virtual")
        if "registry" in source or "virtual" in source or folder in list(asked.packages):
            continue
        if not str(source.get("url") or source.get("path")).endswith(".whl"):
            return False
    return True


def _poetry_takes_only_wheels(asked: Asked) -> bool:
    """Poetry resolves again from the lockfile, and builds any path or URL that it meets on the way."""
    root = asked.root
    if root.error or root.poetry.get("source") or not _has_harmless_settings(asked.project.path):
        return False
    lines = root.dependencies + [
        line for each in (root.extras, root.groups) for name in each for line in each[name]
    ]
    locked = locked_packages(asked.project)
    for package in locked:
        if "source" in package:
            return False
        extras = table(package, "extras")
        if any(re.search(r"[@/]", str(line)) for name in extras for line in items(extras, name)):
            return False
    tables = [table(package, "dependencies") for package in locked]
    tables += [table(root.poetry, "dependencies"), table(root.poetry, "dev-dependencies")]
    if any(map(_names_a_place, tables)) or not all(map(is_by_name, lines)):
        return False
    return _poetry_can_refuse_sdists()


def _names_a_place(dependencies: dict[str, Any]) -> bool:
    variants = [variant for name in dependencies for variant in items(dependencies, name)]
    return any({"path", "file", "git", "url"}.intersection(table(variant)) for variant in variants)


def _has_harmless_settings(folder: Path) -> bool:
    """poetry.toml can name a venv, a cache or an interpreter in the branch, and can ask for sdists."""
    path = folder / "poetry.toml"
    settings = manifests.toml_table(files.read_text(path, manifests.MANIFEST_BYTES) or "", path)
    return (
        set(settings) <= {"virtualenvs"} and set(table(settings, "virtualenvs")) <= _HARMLESS_POETRY_SETTINGS
    )


def _poetry_can_refuse_sdists() -> bool:
    """Poetry 1 has no `installer.only-binary`. It is asked away from the project, whose plugins it would load."""
    answer = process.run(["poetry", "--version"], cwd=Path("/"), deadline=process.QUESTION_SECONDS)
    if answer.status == 127:
        return True  # the install will say that it is missing
    major = re.search(r"version (\d+)\.", answer.output)
    return major is not None and int(major[1]) >= 2
