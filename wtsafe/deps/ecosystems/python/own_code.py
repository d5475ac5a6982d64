"""Keeping another copy of the project from being imported.

A test runner that the venv lacks is found elsewhere on PATH, and its Python may have the shared checkout
installed. So the tree's source goes first on PYTHONPATH, which every Python reads before its site-packages.
"""

import os
import sys
from pathlib import Path

from wtsafe import layout
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.python import managers, venv
from wtsafe.deps.ecosystems.python.declared import Declared
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.system import files

# In a venv: a module that refuses to load, for each package that only the shared checkout has.
GONE = "share/wtsafe/gone"
SOURCE_LINK = "_wtsafe_source.pth"
_REFUSAL = 'raise ModuleNotFoundError("No module named %r in this tree" % __name__, name=__name__)\n'
# Careless wheels install these, and projects have their own.
_NOBODYS = {"tests", "test", "docs", "examples", "scripts", "benchmarks", "conftest", "setup"}


def search_path(project: Subproject) -> list[Path]:
    """The folders to put first. One that would hide a standard or an installed module is left out."""
    folder = project.path / venv.NAME
    found = [path for path in venv.editable_folders(folder) if path.is_relative_to(project.tree)]
    found += _source_folders(project)
    if os.path.isdir(folder / GONE):
        found.append(folder / GONE)
    taken = _taken_names(folder) if found else set()
    return [
        path
        for path in dict.fromkeys(found)
        if os.pathsep not in str(path) and taken.isdisjoint(_modules(path))
    ]


def refuse_gone_packages(project: Subproject) -> None:
    """A package that the branch has renamed or deleted would still be found in the other copy."""
    checkout = layout.checkout_at(project.tree)
    if checkout is None or checkout.common_dir.name != ".git":
        return
    shared = Subproject(checkout.common_dir.parent, project.dir, project.ecosystem, project.manager)
    folder = project.path / venv.NAME
    own_name = Declared(shared.path).name.replace("-", "_")
    gone: set[str] = set()
    for source in _source_folders(shared):
        gone.update(name for name in _modules(source) if name == own_name or os.path.isdir(source / name))
    for source in (*_source_folders(project), *venv.editable_folders(folder)):
        gone = {name for name in gone if not _provides(source, name)}
    for name in gone - _taken_names(folder) - _NOBODYS:
        files.write_atomic(folder / GONE / f"{name}.py", _REFUSAL, durable=False)  # synced with the tree


def link_source(packages: list[Declared], folder: Path) -> None:
    """Make packages that weren't built importable in the venv, as an editable install would."""
    lines = "".join(f"{path}\n" for package in packages for path in package.source_folders())
    for site in venv.site_folders(folder) if lines else ():
        files.write_atomic(site / SOURCE_LINK, lines)


def _source_folders(project: Subproject) -> list[Path]:
    asked = Asked(project)
    found: list[Path] = []
    for package in (asked.root, *(Declared(project.path / name) for name in asked.local_folders())):
        uv_leaves_it_out = (
            project.manager is managers.UV and not package.names_a_backend and package is asked.root
        )
        if (package.is_package or package.error) and not uv_leaves_it_out:
            found += (Path(os.path.normpath(path)) for path in package.source_folders())
    return [path for path in found if path.is_relative_to(project.tree)]


def _taken_names(folder: Path) -> set[str]:
    installed = [name for site in venv.site_folders(folder) for name in _modules(site)]
    return {*sys.stdlib_module_names, "sitecustomize", *installed} - _NOBODYS


def _provides(source: Path, name: str) -> bool:
    return os.path.isfile(source / f"{name}.py") or any((source / name).rglob("*.py"))


def _modules(folder: Path) -> list[str]:
    """The top-level modules and regular packages in a folder."""
    names = []
    for path in files.children(folder) if os.access(folder, os.R_OK) else ():
        if path.suffix == ".py":
            names.append(path.stem)
        elif path.name.isidentifier() and os.path.isfile(path / "__init__.py"):
            names.append(path.name)
    return names
