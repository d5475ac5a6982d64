"""Whether the agent tool on PATH is one that wtsafe's hooks work in."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from wtsafe.system import process

Version = tuple[int, ...]
_SECONDS = 30


class Supported(NamedTuple):
    oldest: Version  # the oldest that was seen to work
    # What an older one is known to get wrong. If this is empty, it is merely untested.
    fault: str = ""


SUPPORTED = {
    "claude": Supported((2, 1, 239)),
    "codex": Supported(
        (0, 177, 3), "may not say in which folder a command runs, so calls are judged wrongly"
    ),
    "gemini": Supported((0, 72, 0)),
    "opencode": Supported((1, 19, 5)),
}


def installed(tool: str, cwd: Path) -> Version | None:
    """The version of the tool's program. None if it is not on PATH, or doesn't say."""
    program = shutil.which(tool) if tool in SUPPORTED else None
    if program is None:
        return None
    done = process.capture([program, "--version"], cwd=cwd, deadline=_SECONDS)
    found = re.search(rb"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", done.out)
    return tuple(map(int, found.groups())) if found and done.status == 0 else None


def spelt(version: Version) -> str:
    return ".".join(map(str, version))
