"""Which branch names a tree may have, and making one up."""

import os
import random
import re

from wtsafe import layout
from wtsafe.errors import Refused, UsageError
from wtsafe.project import Project

# A loose ref's lock file adds ".lock" to a name of at most 255 bytes.
_MAX_COMPONENT = 250
_MAX_NAME = 900
# Both forms of `git check-ref-format` accept these, so they need no child process.
_PLAIN = re.compile(r"\w[\w-]*(?:/\w[\w-]*)*", re.ASCII)
_PSEUDO_REF = re.compile(r"@|(?:[A-Z_]+_)?HEAD")
_HEAD_FILES = (
    "HEAD",
    "FETCH_HEAD",
    "ORIG_HEAD",
    "MERGE_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "CHERRY_PICK_HEAD",
)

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


def refuse_other_spelling(project: Project, branch: str) -> None:
    """Raise if the disk would take this name, or one of its folders, for another branch's.

    Hold the branch's lock, which is the same for every case of its name.
    """
    common_dir = project.repo.common_dir
    # A reftable doesn't keep names as files.
    if (
        not layout.ignores_case(common_dir)
        or project.repo.settings.get("extensions.refstorage") == "reftable"
    ):
        return
    local = [project.protected, *(entry.branch for entry in project.entries())]
    remote = []
    for ref in project.repo.refs("refs/heads", "refs/remotes"):
        if ref.startswith("refs/heads/"):
            local.append(ref.removeprefix("refs/heads/"))
        else:
            remote.append(ref.removeprefix("refs/remotes/").partition("/")[2])
    # A deleted branch can leave its folder behind.
    others = [*local, _composed(layout.spelling_on_disk(common_dir / "refs/heads", branch))]
    # A new branch would start from the remote's, and track it.
    if branch not in remote and branch not in local:
        others += [name for name in remote if layout.fold(name) == layout.fold(branch)]
    for other in others:
        if taken := _clash(branch, other):
            raise _spelling_refusal(project, branch, taken)


def _clash(branch: str, other: str) -> str:
    """The start of `other` that `branch` has in another spelling, if any."""
    theirs = other.split("/")
    for at, (our_part, their_part) in enumerate(zip(branch.split("/"), theirs, strict=False)):
        if our_part == their_part:
            continue
        if layout.fold(our_part) == layout.fold(their_part):
            return "/".join(theirs[: at + 1])
        break
    return ""


def _spelling_refusal(project: Project, branch: str, taken: str) -> Refused:
    respelt = "/".join([taken, *branch.split("/")[taken.count("/") + 1 :]])
    cause = f"this disk ignores case and Unicode form, so git would take {branch} for {respelt}"
    if respelt == project.protected:
        hint = f"Work on a branch of your own:  {project.enter_command('create', 'my-branch')}"
        return Refused("protected_branch", f"{cause}, the protected branch.", hint)
    hint = f"Choose another name, or spell it that way:  {project.enter_command('create', respelt)}"
    return Refused("branch_spelling", f"{cause}.", hint)


def _fault(project: Project, branch: str) -> str | None:
    """What is wrong with the name, if anything."""
    first, slash, rest = branch.partition("/")
    raw = os.fsencode(branch)
    if not branch:
        return "it is empty"
    if branch.startswith("-"):
        return "git would read it as an option"
    whole, remotes = branch, project.repo.remotes
    if layout.ignores_case(project.repo.common_dir):
        # Only git's own files: a branch may well be called `page_head`.
        if branch.upper() in _HEAD_FILES:
            whole = branch.upper()
        first, remotes = first.lower(), [remote.lower() for remote in remotes]
    if _PSEUDO_REF.fullmatch(whole) or (slash and first in ("refs", "heads", "remotes")):
        return "git gives that name another meaning"
    if slash and first in remotes:
        return f"{first} is a remote (name the branch alone, {rest!r}, and it will be tracked)"
    if len(raw) > _MAX_NAME or max(map(len, raw.split(b"/"))) > _MAX_COMPONENT:
        return "it is too long"
    if _PLAIN.fullmatch(branch):
        return None
    if "\0" in branch or raw.decode(errors="ignore") != branch:
        return "it is not UTF-8 text"
    if project.repo.flag("core.precomposeunicode") and _composed(branch) != branch:
        return "its accents are separate characters, which git would join (type it rather than pasting it)"
    valid = project.git.maybe("check-ref-format", f"refs/heads/{branch}") is not None
    if not valid or project.git.maybe("check-ref-format", "--branch", branch) != branch:
        return "git allows no spaces, `..`, `@{` or any of `~^:?*[\\` in one"
    return None


def _composed(name: str) -> str:
    """As a Mac's git has every name: a letter and its accent are one character."""
    import unicodedata

    return unicodedata.normalize("NFC", name)
