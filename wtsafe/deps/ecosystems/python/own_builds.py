"""The packages in a venv that were built from the tree's own folders."""

import contextlib
import csv
import os
import re
from pathlib import Path
from typing import Any

from wtsafe import parsing
from wtsafe.deps.ecosystems.python import own_code, venv
from wtsafe.deps.ecosystems.python.declared import Declared, plain_name, strings, table, value
from wtsafe.system import files

# Unless told otherwise, these only copy metadata, and note where the source is.
_PLAIN_BUILDERS = {"hatchling", "editables", "flit-core", "poetry-core", "setuptools", "wheel", "uv-build"}
_CODE_FILES = ("setup.py", "hatch_build.py", "hatch.toml")
_CODE_SETTINGS = (
    ("build-system", "backend-path"),
    ("tool", "poetry", "build"),
    ("tool", "poetry", "requires-plugins"),
    ("tool", "setuptools", "cmdclass"),
    ("tool", "setuptools", "ext-modules"),
    ("tool", "uv", "extra-build-dependencies"),
)


def is_declarative(package: Declared) -> bool:
    """Whether building it runs none of the project's code, and reads nothing but the commit's files."""
    if any(os.path.exists(package.folder / name) for name in _CODE_FILES):
        return False
    if any(value(package.toml, *keys) for keys in _CODE_SETTINGS):
        return False
    if strings(package.project, "dynamic") and not package.poetry:
        return False
    needed = strings(package.toml, "build-system", "requires")
    if not {plain_name(re.split(r"[^\w.-]", line.strip())[0]) for line in needed} <= _PLAIN_BUILDERS:
        return False
    if re.search(r"'hooks'|\{env:", ascii([table(package.toml, "tool", "hatch"), package.project])):
        return False
    cfg = package.folder / "setup.cfg"
    return not (cfg.is_file() and re.search(rb"attr:|cmdclass", cfg.read_bytes()))


def origins(folder: Path) -> dict[Path, dict[str, Any]]:
    """For each package that came from no index, its `.dist-info` folder and where it did come from."""
    found = {}
    for path in folder.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with contextlib.suppress(parsing.Unparsable):
            found[path.parent] = table(parsing.json(path.read_bytes()))
    return found


def recorded_files(distribution: Path) -> list[str]:
    rows = csv.reader(os.fsdecode((distribution / "RECORD").read_bytes()).splitlines())
    return [row[0] for row in rows if row]


def remove(folder: Path) -> bool:
    """Uninstall them from this venv. False if it has none."""
    built = [path for path, origin in origins(folder).items() if "dir_info" in origin]
    linked = list(folder.glob(f"lib/*/site-packages/{own_code.SOURCE_LINK}"))
    for distribution in built:
        for name in recorded_files(distribution):
            _delete(folder, Path(os.path.normpath(distribution.parent / name)))
        files.delete(distribution)
    for path in linked:
        path.unlink()
    return bool(built or linked)


def _delete(folder: Path, path: Path) -> None:
    """An empty folder would still import, so it goes too."""
    if not path.is_relative_to(folder):
        return
    path.unlink(missing_ok=True)
    kept = {folder, *venv.site_folders(folder)}
    for parent in path.parents:
        if parent in kept or files.children(parent):
            break
        files.delete(parent)
