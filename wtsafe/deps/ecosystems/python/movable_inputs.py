"""All that decides what a project's venv holds. It starts no program, as a rule, since every claim asks."""

import os
import re
import shutil
from pathlib import Path

from wtsafe.deps.ecosystems import manifests, runner, shims
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import managers, requirement_files
from wtsafe.deps.ecosystems.python.declared import Declared, items, strings, table
from wtsafe.deps.ecosystems.python.wanted import Asked

_INSTALLERS = ("uv", "poetry", "pdm", "setuptools", "hatch", "flit")
_DESCRIPTIVE = ("description", "readme", "authors", "maintainers", "keywords", "classifiers", "urls")
_SETTINGS_IN_TREE = ("uv.toml", "poetry.toml", ".python-version", ".python-versions")
_VARIABLES = (
    *("UV_", "PIP_", "POETRY_", "VIRTUALENV_", "SETUPTOOLS_", "PYTHONHOME", "PYTHONPYCACHEPREFIX"),
    *("CC", "CXX", "CFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_"),
)
# These differ from one caller's tree to the next, and reach no install.
_PER_TREE = ("UV_PROJECT", "UV_VENV_CLEAR", "UV_RUN_", "UV_LINK_MODE", "UV_CACHE_DIR", "PIP_CACHE_DIR")
# Each names more requirement files.
_FILE_VARIABLES = (
    *("PIP_CONSTRAINT", "PIP_REQUIREMENT", "PIP_BUILD_CONSTRAINT"),
    *("UV_CONSTRAINT", "UV_OVERRIDE", "UV_BUILD_CONSTRAINT"),
)
_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_PACKAGE_FOLDER = r"(?:-f|-i|--find-links|--(?:extra-)?index-url)[ =]*(?:file:)?(.+)"


def of(project: Subproject) -> object:
    asked = Asked(project)
    if any(package.error for package in asked.packages.values()):
        return None
    folders = (".", *asked.local_folders())
    named = [name for name in asked.manifest_files() if not name.endswith("pyproject.toml")]
    named += [*project.manager.lockfiles, *_SETTINGS_IN_TREE, *local_archives(asked)]
    by_variables = [name for each in _FILE_VARIABLES for name in os.environ.get(each, "").split()]
    named += requirement_files.read(project.path, by_variables).files
    expanded = re.findall(r"\$\{(\w+)\}", "\n".join(asked.lines.requirements + asked.lines.constraints))
    for depth in range(1, len(Path(project.dir).parts) + 1):
        named += ["../" * depth + name for name in (*_SETTINGS_IN_TREE, "pyproject.toml")]
    programs = ["python3", "poetry" if project.manager is managers.POETRY else "uv"]
    return [
        {name: _relevant(Declared(project.path / name)) for name in folders},
        manifests.digest_files(project.path, named),
        project.choices,
        [_program(name, project) for name in programs],
        [line for line in shims.variables(_VARIABLES) if not line.startswith(_PER_TREE)],
        [os.environ.get(name) for name in expanded],
        [shims.file_state(path) for path in _users_settings() if os.path.exists(path)],
    ]


def local_archives(asked: Asked) -> list[str]:
    """The wheels and source archives in the tree that the project names, or has a folder of."""
    project, uv = asked.project, asked.root.uv
    places = [*asked.root.path_dependencies, *strings(uv, "find-links")]
    places += [url for index in items(uv, "index") for url in strings(index, "url")]
    for line in asked.lines.requirements + asked.lines.constraints:
        option = re.fullmatch(_PACKAGE_FOLDER, line)
        places.append(option[1].strip("\"'") if option else requirement_files.local_path(line) or "")
    # pip also looks beside the file that names a folder.
    starts = {project.path, *((project.path / name).parent for name in asked.lines.files)}
    found: set[Path] = set()
    for path in {Path(os.path.normpath(start / place)) for start in starts for place in places if place}:
        if path.is_relative_to(project.tree):
            near = (path, *path.glob("*"), *path.glob("*/*"))
            found.update(each for each in near if each.name.endswith(_ARCHIVES))
    return sorted(os.path.relpath(path, project.path) for path in found)


def _relevant(package: Declared) -> object:
    """Its pyproject.toml, less other tools' settings and the text that only its own build reads."""
    fields = {name: item for name, item in package.project.items() if name not in _DESCRIPTIVE}
    tools = {name: table(package.toml, "tool", name) for name in _INSTALLERS}
    return package.toml | {"project": fields, "tool": tools}


def _program(name: str, project: Subproject) -> object:
    found = shutil.which(name)
    if not found:
        return None
    real = Path(found).resolve()
    if shims.is_shim(name):
        if state := shims.state(name, project.path):
            return state
    elif name == "poetry" or not _is_script(real):
        return shims.file_state(real)
    return [real, runner.ask([name, "--version"], project).output]


def _is_script(path: Path) -> bool:
    with open(path, "rb") as stream:
        return stream.read(2) == b"#!"


def _users_settings() -> list[Path]:
    """Also the Pythons that uv has downloaded."""
    home = Path.home()
    folders = (manifests.user_config(), home / "Library/Application Support", Path("/etc"), Path("/etc/xdg"))
    names = ("uv/uv.toml", "uv/.python-version", "pip/pip.conf", "pip.conf", "pypoetry/config.toml")
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    chosen = [os.environ.get(name) for name in ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "UV_PYTHON_INSTALL_DIR")]
    return [
        *(folder / name for folder in folders for name in names),
        *map(Path, filter(None, chosen)),
        home / ".pip/pip.conf",
        *sorted(data.glob("uv/python/*python*")),
    ]
