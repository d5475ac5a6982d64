"""Which branch names a tree may have, and making one up."""

import os
import random
import re

from wtsafe.errors import Refused, UsageError
from wtsafe.project import Project

# A loose ref's lock file adds ".lock" to a name of at most 255 bytes.
_MAX_COMPONENT = 250
_MAX_NAME = 900
# Both forms of `git check-ref-format` accept these, so they need no child process.
_PLAIN = re.compile(r"\w[\w-]*(?:/\w[\w-]*)*", re.ASCII)
_PSEUDO_REF = re.compile(r"@|(?:[A-Z_]+_)?HEAD")

_COLOURS = ("amber", "azure", "coral", "ivory", "jade", "olive", "ruby", "sage", "slate", "teal")
_TREES = ("alder", "aspen", "birch", "cedar", "elm", "hazel", "larch", "maple", "rowan", "willow")


def invent() -> str:
    chance = random.SystemRandom()
    return f"{chance.choice(_COLOURS)}-{chance.choice(_TREES)}-{chance.getrandbits(20):05x}"


def check(project: Project, branch: str) -> None:
    """Raise unless a tree may have a branch of this name."""
    if branch == project.protected:
        raise Refused(
            "protected_branch",
            f"{branch} is the protected branch, which stays in the shared checkout.",
            f"Work on a branch of your own:  {project.enter_command('create', 'my-branch')}",
        )
    if fault := _fault(project, branch):
        shown = branch if len(branch) < 80 else f"{branch[:60]}..."
        raise UsageError(
            "bad_branch_name", f"{shown!r} can't name a branch: {fault}.", "Use a name like feat/login."
        )


def _fault(project: Project, branch: str) -> str | None:
    """What is wrong with the name, if anything."""
    first, slash, rest = branch.partition("/")
    raw = os.fsencode(branch)
    if not branch:
        return "it is empty"
    if branch.startswith("-"):
        return "git would read it as an option"
    if _PSEUDO_REF.fullmatch(branch) or (slash and first in ("refs", "heads", "remotes")):
        return "git gives that name another meaning"
    if slash and first in project.repo.remotes:
        return f"{first} is a remote (name the branch alone, {rest!r}, and it will be tracked)"
    if len(raw) > _MAX_NAME or max(map(len, raw.split(b"/"))) > _MAX_COMPONENT:
        return "it is too long"
    if _PLAIN.fullmatch(branch):
        return None
    if "\0" in branch or raw.decode(errors="ignore") != branch:
        return "it is not UTF-8 text"
    valid = project.git.maybe("check-ref-format", f"refs/heads/{branch}") is not None
    if not valid or project.git.maybe("check-ref-format", "--branch", branch) != branch:
        return "git allows no spaces, `..`, `@{` or any of `~^:?*[\\` in one"
    return None
