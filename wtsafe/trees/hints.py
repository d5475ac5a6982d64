"""The commands that messages give as the way to finish or reach a tree."""

import contextlib
import shlex
from collections.abc import Iterator

from wtsafe.errors import WtsafeError
from wtsafe.model import Entry
from wtsafe.project import Project


def as_owner(entry: Entry) -> tuple[str, ...]:
    """The option without which a command in a hint would be refused this tree."""
    return ("--owner", entry.owner) if entry.owner else ()


def finish_command(project: Project, entry: Entry, *flags: str) -> str:
    """The command that finishes a tree that is not ready."""
    # Unless asked to, a pull request's code must not run, however its tree comes to be finished.
    if entry.pull_request and "--no-scripts" not in flags:
        flags = (*flags, "--no-scripts")
    if entry.adopted:
        return shlex.join(["wtsafe", "adopt", entry.path, *flags, *as_owner(entry)])
    return project.enter_command("create", entry.branch, *flags, *as_owner(entry))


@contextlib.contextmanager
def offering_a_way_in(project: Project, entry: Entry, *, scripts: bool) -> Iterator[None]:
    """Add to a failed install or set-up the command that gives the tree without it, so that it can be fixed there."""
    try:
        yield
    except WtsafeError as error:
        if error.code == "setup_failed":
            error.hint += f"\nFor the tree without set-up:  {finish_command(project, entry, '--no-scripts')}"
        elif error.code in ("install_failed", "manager_missing", "bad_manifest"):
            flags = ("--deps", "none") if scripts else ("--deps", "none", "--no-scripts")
            error.hint += f"\nFor the tree without dependencies:  {finish_command(project, entry, *flags)}"
        raise
