"""pip's requirement files: which ones a project has, and what they say."""

import graphlib
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems import manifests
from wtsafe.errors import WtsafeError
from wtsafe.system import files

MAIN = "requirements.txt"
_KINDS = ("dev", "develop", "development", "test", "tests", "testing")
# Beside the main file.
_VARIANTS = tuple(
    name
    for kind in _KINDS
    for joint in "-_."
    for name in (f"requirements{joint}{kind}.txt", f"{kind}{joint}requirements.txt")
)
_IN_A_FOLDER = tuple(f"requirements/{kind}.txt" for kind in ("base", "common", "main", "local", *_KINDS))
WITHOUT_THE_MAIN = (*_IN_A_FOLDER, *_VARIANTS)  # each of these can make a project alone
WITH_THE_TESTS = ("tests/requirements.txt", "test/requirements.txt")

_MOST_FILES = 1000  # through a link, a file can include itself under ever new names
_INCLUDE = r"(-r|--requirement|-c|--constraint)[ =]*(.+)"


class Lines(NamedTuple):
    """What some requirement files say, with all that they include."""

    files: list[str]  # relative to the project, whether or not they exist
    requirements: list[str]  # options too
    constraints: list[str]
    includes: dict[str, list[str]]  # for each file, those that it names


def usual(folder: Path) -> list[str]:
    """The files to install when `deps.requirements` names none."""
    names = (MAIN, *_VARIANTS, *_IN_A_FOLDER, *WITH_THE_TESTS)
    here = {path.name for path in files.children(folder)}
    return [name for name in names if name.partition("/")[0] in here and os.path.isfile(folder / name)]


def project_of(path: str) -> str:
    """The subfolder of which this is a variant of the main file; empty if there is none."""
    for name in WITHOUT_THE_MAIN:
        if path.endswith(f"/{name}"):
            return path.removesuffix(f"/{name}")
    return ""


def read(folder: Path, names: Iterable[str]) -> Lines:
    """An include that can't be followed stays among the lines, as an option."""
    found = Lines([], [], [], {})
    pending = [(posixpath.normpath(name), "-r") for name in names]
    seen = set()
    for name, option in pending:
        if (name, option) in seen:
            continue
        seen.add((name, option))
        found.files.append(name)
        lines = found.requirements if option == "-r" else found.constraints
        text = _text(folder / name) if len(seen) <= _MOST_FILES else None
        if text is None:
            lines.append(f"{option} {name}")
            continue
        for line in _logical_lines(text):
            include = re.fullmatch(_INCLUDE, line)
            if include and "://" not in line:
                path = posixpath.join(posixpath.dirname(name), include[2].strip("\"'"))
                found.includes.setdefault(name, []).append(posixpath.normpath(path))
                pending.append((posixpath.normpath(path), "-r" if "r" in include[1][:3] else "-c"))
            else:
                lines.append(line)
    return found


def refuse_cycles(folder: Path, name: str) -> None:
    """uv passes over a file that it has read. pip may follow it until its stack overflows."""
    try:
        graphlib.TopologicalSorter(read(folder, [name]).includes).prepare()
    except graphlib.CycleError as error:
        raise WtsafeError(
            "install_failed",
            f"requirement files include each other, which pip can't read: {' -> '.join(error.args[1][::-1])}.",
            "Delete one of those `-r` or `-c` lines.",
        ) from None


def without_options(line: str) -> str:
    """A requirement, less the options such as --hash that pip allows after it."""
    return re.split(r"\s--", line)[0].strip()


def local_path(line: str) -> str | None:
    """The folder or archive that a line names by its path."""
    named = re.sub(r"^(-e|--editable)[ =]*", "", without_options(line)).strip("\"'")
    named = re.sub(r"(\[.*\])?(#egg=.*|\s*;.*)?$", "", named, count=1)
    if named.startswith("file:"):
        return posixpath.normpath(named.removeprefix("file:").removeprefix("//"))
    if named.startswith((".", "/")) or re.fullmatch(r"\w[\w.-]*(/[\w.-]*)+", named):
        return posixpath.normpath(named)
    return None


def _text(path: Path) -> str | None:
    try:
        return files.read_text(path, manifests.MANIFEST_BYTES)
    except (WtsafeError, OSError, ValueError):  # pip may still read it, in the encoding that it declares
        return None


def _logical_lines(text: str) -> list[str]:
    without_comments = re.sub(r"(?m)(^|[ \t])#.*", "", text)
    lines = map(str.strip, without_comments.replace("\\\n", "").splitlines())
    return [line for line in lines if line]
