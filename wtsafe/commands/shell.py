"""`shell`: the user's shell, for a tree."""

import os
import shutil

from wtsafe.commands.exec import Environment, env
from wtsafe.errors import UsageError
from wtsafe.model import Record
from wtsafe.progress import Progress
from wtsafe.project import RepoPath, operation


class Shell(Record, frozen=True):
    program: str
    environment: Environment


@operation
def shell(
    branch: str | None = None,
    *,
    repo: RepoPath = None,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Shell:
    """The user's shell and the tree's environment. The caller starts it, on a terminal of its own choice."""
    wanted = os.environ.get("SHELL") or "/bin/sh"
    program = shutil.which(wanted)
    if program is None:
        raise UsageError(
            "no_shell", f"SHELL is {wanted}, which can't be run.", "Set SHELL to your shell's path."
        )
    environment = env(branch, repo=repo, owner=owner, takeover=takeover, progress=progress)
    return Shell(os.path.abspath(program), environment)
