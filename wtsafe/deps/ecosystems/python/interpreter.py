"""Choosing the Python for a venv, by `.python-version` and `requires-python`."""

import contextlib
import glob
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.system import process

_WHO_ARE_YOU = (
    "import json, sys; "
    "print(json.dumps([getattr(sys, '_base_executable', sys.executable), '%d.%d.%d' % sys.version_info[:3]]))"
)
_VERSION_IN_PIN = r"(?:c?python|pypy)?[-@]?(\d+(?:\.\d+){0,2})(?:[-+a-z][\w.+-]*)?"


class Interpreter(NamedTuple):
    path: str
    version: str  # such as 3.11.7


def pinned_version(asked: Asked) -> str:
    """Empty if there is no pin, or if it is a path or the name of a venv."""
    found = re.fullmatch(_VERSION_IN_PIN, asked.pin)
    return found[1] if found else ""


def mismatch(asked: Asked, version: str, *, digits: int = 2) -> str:
    """What the project asks for that this version isn't. A pin is compared in its first `digits` numbers."""
    if not _is_allowed(asked, version):
        return f"the project requires Python {' or '.join(asked.root.requires_python)}"
    pin = pinned_version(asked)
    numbers = pin.split(".")[:digits]
    if pin and version.split(".")[: len(numbers)] != numbers:
        return f".python-version asks for {pin}"
    return ""


def default(asked: Asked, *, scripts: bool) -> Interpreter | None:
    """`python3`. A version manager reads the project's files to choose it, and they can name any program."""
    if scripts and (found := _identify("python3", asked.project.path)):
        return found
    return _identify("python3", Path("/"))


def choose(asked: Asked, usual: Interpreter | None) -> Interpreter | None:
    """The installed Python that suits the project best. Other things being equal, the usual one."""

    def faults(each: Interpreter) -> tuple[bool, ...]:
        version = each.version
        return (
            not _is_allowed(asked, version),
            bool(mismatch(asked, version)),
            bool(mismatch(asked, version, digits=3)),
        )

    if usual and not any(faults(usual)):
        return usual
    seen = [usual] if usual else []
    for path in dict.fromkeys(_candidates(asked)):
        if found := _identify(path, Path("/")):
            if not any(faults(found)):
                return found
            seen.append(found)
    return min(seen, key=faults, default=None)


def _is_allowed(asked: Asked, version: str) -> bool:
    choices = asked.root.requires_python
    try:
        return not choices or any(SpecifierSet(each).contains(version, prereleases=True) for each in choices)
    except (InvalidSpecifier, InvalidVersion):  # the installer will say so
        return True


def _candidates(asked: Asked) -> Iterator[str]:
    """The programs whose names promise a suitable version, the newest first."""
    named = []
    for folder in _folders():
        for path in sorted(glob.glob(f"{folder}/python3.*")):
            minor = re.fullmatch(r"python3\.(\d+)", os.path.basename(path))
            if minor and not Path(path).is_relative_to(asked.project.tree):
                named.append((int(minor[1]), path))
    named.sort(key=lambda each: -each[0])
    allowed = [each for each in named if any(_is_allowed(asked, f"3.{each[0]}.{patch}") for patch in (0, 99))]
    pin = pinned_version(asked).split(".")[:2]
    yield from (path for minor, path in allowed if ["3", str(minor)] == pin)
    yield from (path for _, path in allowed)


def _folders() -> Iterator[str]:
    """Globs for the folders on PATH, and for those where version managers and uv keep their Pythons."""
    for part in filter(os.path.isabs, os.get_exec_path()):
        if os.path.basename(part) == "shims":  # which run only the version that is selected
            home = glob.escape(os.path.dirname(part))
            yield from (f"{home}/versions/*/bin", f"{home}/installs/python/*/bin")
        else:
            yield glob.escape(part)
    if shutil.which("uv"):
        answer = process.capture(["uv", "python", "dir"], cwd=Path("/"), deadline=process.QUESTION_SECONDS)
        if answer.status == 0:
            yield f"{glob.escape(os.fsdecode(answer.out).strip())}/*/bin"


def _identify(program: str, cwd: Path) -> Interpreter | None:
    answer = process.capture([program, "-I", "-c", _WHO_ARE_YOU], cwd=cwd, deadline=process.QUESTION_SECONDS)
    with contextlib.suppress(ValueError, TypeError):
        return Interpreter(*json.loads(answer.out))
    return None
