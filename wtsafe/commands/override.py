"""A person's way past the guard, for one command."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.errors import UsageError
from wtsafe.model import Record
from wtsafe.progress import current
from wtsafe.project import Project, RepoPath, operation, resolve_owner
from wtsafe.rescue import in_use
from wtsafe.state import events
from wtsafe.system import process
from wtsafe.system.host import user_name


class Overridden(Record, frozen=True):
    status: int  # the command's exit status, as a shell would give it


@operation
def override(command: Sequence[str], *, reason: str, repo: RepoPath = None) -> Overridden:
    """Run one command with the guard lifted, and log who did so and why.

    The command gets this process's stdin, stdout and stderr. It runs in the current folder, or in
    `repo` if the current folder is outside that checkout.
    """
    usage = "Run it like this:  wtsafe override --reason 'fix the release' -- git commit -m ..."
    if not reason.strip():
        raise UsageError("no_reason", "an override needs a reason, for the log.", usage)
    if not command or isinstance(command, str):
        raise UsageError("no_command", "an override needs a command, as a list of words.", usage)
    project = Project.open_anyway(repo, current().report)
    folder = _folder(project)
    env = {
        **process.environment(),
        process.OVERRIDE_VARIABLE: "1",
        "WTSAFE_OVERRIDE_REASON": reason,
        # The hooks of any other repository that the command reaches still log it there.
        "WTSAFE_OVERRIDE_LOGGED": os.path.realpath(project.state.dir),
    }
    with in_use.overriding(project):
        before = project.repo.tip(project.protected) or ""
        events.append(
            project.state,
            "override",
            reason=reason,
            command=shlex.join(command),
            user=user_name(),
            owner=resolve_owner(None),
            path=str(folder),
            tip=before,
        )
        status = process.run_for_person(command, cwd=folder, env=env)
        after = project.repo.tip(project.protected) or ""
        if after != before:
            events.append(project.state, "override_moved", branch=project.protected, old=before, new=after)
    return Overridden(status)


def _folder(project: Project) -> Path:
    with contextlib.suppress(FileNotFoundError):
        if layout.find_checkout(Path.cwd()) == project.here:
            return Path.cwd()
    return project.here.root
