"""What a venv holds, and where it points."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.system import files

NAME = ".venv"

_OWN_NAMES = {
    *("bin", "etc", "include", "lib", "lib64", "man", "share"),
    *(".DS_Store", ".gitignore", ".lock", "CACHEDIR.TAG", "pyvenv.cfg"),
}
# In a `#!` line, or in the shell line after it that stands in for a long or awkward one.
_INTERPRETER = r"""(?m)^(?:#!|'''exec' )["']?(/.*)/bin/python[\d.]*["']?(?: |$)"""
# The source folders that an editable install names: in setuptools' finder module, or one to a line.
_PATH_IN_FINDER = r"""(?:': |\[)['"](/[^'"\n]+)['"]"""
_PATH_ON_A_LINE = r"(?m)^(/.*?)\s*$"
# In bin/activate. A relocatable venv has a command there instead.
_OWN_PATH = r"""(?m)^[ \t]*(?:export )?VIRTUAL_ENV=(["']?/.*)$"""


def is_venv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")


def is_only_a_venv(path: Path) -> bool:
    """`python -m venv .` makes a venv of a folder that holds work too."""
    return is_venv(path) and _OWN_NAMES.issuperset(os.listdir(path))


def distributions(venv: Path) -> list[Path]:
    """The `.dist-info` folder of each installed package."""
    return sorted(venv.glob("lib/*/site-packages/*.dist-info"))


def site_folders(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib/*/site-packages"))


def eggs(venv: Path) -> Iterator[tuple[Path, Path | None]]:
    """The `.egg-info` of each package that an old pip installed, with its source folder if it is editable."""
    for site in site_folders(venv):
        yield from ((path, None) for path in site.glob("*.egg-info"))
        for link in site.glob("*.egg-link"):
            place, _, to_the_top = _head(link, 8192).partition("\n")
            for path in Path(place).glob("*.egg-info"):
                yield path, layout.real_path(Path(place, to_the_top.strip()))


def editable_folders(venv: Path) -> list[Path]:
    """What its `.pth` files add to the module path."""
    texts = (_head(path, 1 << 20) for site in site_folders(venv) for path in sorted(site.glob("*.pth")))
    return [Path(os.path.normpath(place)) for text in texts for place in re.findall(_PATH_ON_A_LINE, text)]


def python_version(venv: Path) -> str:
    """Such as 3.11.7. Empty if there is no venv."""
    found = re.search(r"(?m)^version(?:_info)? *= *(\d+\.\d+(?:\.\d+)?)", _head(venv / "pyvenv.cfg", 8192))
    return found[1] if found else ""


def damage(venv: Path) -> str:
    """Why the venv can't run the right code, whatever it holds; empty if it can."""
    if not is_venv(venv):
        return "is no venv"
    if not os.path.exists(venv / "bin/python"):
        return "has lost its Python, which was deleted or moved"
    now = re.fullmatch(r"python(\d+\.\d+)", os.path.basename(os.path.realpath(venv / "bin/python")))
    then = python_version(venv)
    if now and then and not f"{then}.".startswith(f"{now[1]}."):
        return f"was made for Python {then}, which has been replaced by {now[1]}"
    if made_at := _former_path(venv):
        return f"is a venv that was made at {made_at}, and its commands still lead there"
    return ""


def _former_path(venv: Path) -> str:
    written = re.search(_OWN_PATH, _head(venv / "bin/activate", 1 << 16))
    if not written or written[1][1:-1] == str(venv):
        return ""
    try:
        path = shlex.split(written[1])[0]
    except ValueError:
        return ""
    return "" if os.path.exists(path) and os.path.samefile(path, venv) else path


def foreign(venv: Path, top: Path) -> Iterator[tuple[Path, str]]:
    """The commands and editable installs that run code from outside the checkout `top`, and from where."""
    yield from _foreign_commands(venv)
    for site in site_folders(venv):
        yield from _foreign_editables(site, top)


def _foreign_commands(venv: Path) -> Iterator[tuple[Path, str]]:
    for script in files.children(venv / "bin"):
        if script.is_symlink() or not script.is_file():
            continue
        named = re.search(_INTERPRETER, _head(script, 2000))
        if not named:
            continue
        other = layout.real_path(named[1])
        if other == layout.real_path(venv):
            continue
        if is_venv(other) or not other.exists():
            yield script, named[1]


def _foreign_editables(site: Path, top: Path) -> Iterator[tuple[Path, str]]:
    for pointer in sorted([*site.glob("*.pth"), *site.glob("*.egg-link"), *site.glob("__editable__*.py")]):
        pattern = _PATH_IN_FINDER if pointer.suffix == ".py" else _PATH_ON_A_LINE
        for place in re.findall(pattern, _head(pointer, 1 << 20)):
            if not layout.real_path(place).is_relative_to(top):
                yield pointer, place
                break


def _head(path: Path, size: int) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as stream:
        return os.fsdecode(stream.read(size))
