"""What is certainly an install's output, and so can be made again."""

import os
from pathlib import Path

_IN_YARN_FOLDER = ("cache", "unplugged", "install-state.gz")
_NAMES = ("node_modules", ".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json", ".pnpm-store")


def is_dependency_folder(path: Path) -> bool:
    """Whether `path` is a node_modules, a venv or Yarn's install state. A venv is known by its content."""
    if path.name in _NAMES or (path.parent.name == ".yarn" and path.name in _IN_YARN_FOLDER):
        return True
    # `python -m venv .` makes a venv of a folder that holds work too.
    return is_venv(path) and _IN_VENV.issuperset(os.listdir(path))


_IN_VENV = {
    *("bin", "etc", "include", "lib", "lib64", "man", "share"),
    *(".DS_Store", ".gitignore", ".lock", "CACHEDIR.TAG", "pyvenv.cfg"),
}


def is_venv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")
