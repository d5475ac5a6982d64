"""What a venv holds, and where it points."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps import folders
from wtsafe.system import files

# In a `#!` line, or in the shell line after it that stands in for a long or awkward one.
_INTERPRETER = re.compile(r"""^(?:#!|'''exec' )["']?(/.*)/bin/python[\d.]*["']?(?: |$)""", re.MULTILINE)


def distributions(venv: Path) -> list[Path]:
    """The `.dist-info` folder of each installed package."""
    return sorted(venv.glob("lib/*/site-packages/*.dist-info"))


def foreign(venv: Path, top: Path) -> Iterator[tuple[Path, str]]:
    """The commands and editable installs that run code from outside the checkout `top`, and from where."""
    for script in files.children(venv / "bin"):
        if (
            script.is_file()
            and not script.is_symlink()
            and (named := _INTERPRETER.search(_head(script, 2000)))
        ):
            other = Path(os.path.realpath(named[1]))
            if other != venv.resolve() and (folders.is_venv(other) or not other.exists()):
                yield script, named[1]
    for site in venv.glob("lib/*/site-packages"):
        for pointer in sorted(
            [*site.glob("*.pth"), *site.glob("*.egg-link"), *site.glob("__editable__*.py")]
        ):
            pattern = r"""(?:': |\[)['"](/[^'"\n]+)['"]""" if pointer.suffix == ".py" else r"^(/.*?)\s*$"
            for place in re.findall(pattern, _head(pointer, 1 << 20), re.MULTILINE):
                if not Path(os.path.realpath(place)).is_relative_to(top):
                    yield pointer, place
                    break


def _head(path: Path, size: int) -> str:
    with open(path, "rb") as stream:
        return os.fsdecode(stream.read(size))
