"""The hook's few questions to git. They pass the gateway by, which takes longer to import than a call may."""

import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe.system import process

_SECONDS = 4  # the tools give a hook ten
UNTRACKED = "??"
IGNORED = "!!"


def ask(folder: str, *words: str) -> str:
    """What git prints. It takes no lock, so it never gets in another agent's way."""
    command = ["git", "--no-optional-locks", *words]
    return os.fsdecode(process.query(command, cwd=Path(folder), deadline=_SECONDS))


def changes(folder: str, paths: Sequence[str] = (), *, ignored: bool = False) -> dict[str, str]:
    """The uncommitted paths, spelt from the checkout's top, each with git's two status letters."""
    options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"]
    if ignored:
        options.append("--ignored=matching")
    fields = ask(folder, "status", *options, "--", *paths).split("\0")
    return {field[3:]: field[:2] for field in fields if field}
