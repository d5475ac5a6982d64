"""What a venv holds, and where it points."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe.system import files

_OWN_NAMES = {
    *("bin", "etc", "include", "lib", "lib64", "man", "share"),
    *(".DS_Store", ".gitignore", ".lock", "CACHEDIR.TAG", "pyvenv.cfg"),
}
# In a `#!` line, or in the shell line after it that stands in for a long or awkward one.
_INTERPRETER = r"""(?m)^(?:#!|'''exec' )["']?(/.*)/bin/python[\d.]*["']?(?: |$)"""
# The source folders that an editable install names: in setuptools' finder module, or one to a line.
_PATH_IN_FINDER = r"""(?:': |\[)['"](/[^'"\n]+)['"]"""
_PATH_ON_A_LINE = r"(?m)^(/.*?)\s*$"


def is_venv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")


def is_only_a_venv(path: Path) -> bool:
    """`python -m venv .` makes a venv of a folder that holds work too."""
    return is_venv(path) and _OWN_NAMES.issuperset(os.listdir(path))


def distributions(venv: Path) -> list[Path]:
    """The `.dist-info` folder of each installed package."""
    return sorted(venv.glob("lib/*/site-packages/*.dist-info"))


def foreign(venv: Path, top: Path) -> Iterator[tuple[Path, str]]:
    """The commands and editable installs that run code from outside the checkout `top`, and from where."""
    yield from _foreign_commands(venv)
    for site in venv.glob("lib/*/site-packages"):
        yield from _foreign_editables(site, top)


def _foreign_commands(venv: Path) -> Iterator[tuple[Path, str]]:
    for script in files.children(venv / "bin"):
        if script.is_symlink() or not script.is_file():
            continue
        named = re.search(_INTERPRETER, _head(script, 2000))
        if not named:
            continue
        other = Path(os.path.realpath(named[1]))
        if other == venv.resolve():
            continue
        if is_venv(other) or not other.exists():
            yield script, named[1]


def _foreign_editables(site: Path, top: Path) -> Iterator[tuple[Path, str]]:
    for pointer in sorted([*site.glob("*.pth"), *site.glob("*.egg-link"), *site.glob("__editable__*.py")]):
        pattern = _PATH_IN_FINDER if pointer.suffix == ".py" else _PATH_ON_A_LINE
        for place in re.findall(pattern, _head(pointer, 1 << 20)):
            if not Path(os.path.realpath(place)).is_relative_to(top):
                yield pointer, place
                break


def _head(path: Path, size: int) -> str:
    with open(path, "rb") as stream:
        return os.fsdecode(stream.read(size))
