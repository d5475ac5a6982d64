"""The shared checkout's untracked files that steer an install, such as the one that names a private registry.

A tree gets a copy of each. One that it may not keep is lent: it is there only while the install runs.
"""

import contextlib
import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wtsafe import config
from wtsafe.deps import discover, project_folders
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.model import Record
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.text import some
from wtsafe.trees import include

_CREDENTIAL = re.compile(rb"(?i)auth|token|passw|secret|credential|://[^/\s]+@")
_PACKAGE_SOURCE = re.compile(rb"(?i)registr|index|source")


class Recipient(Record, frozen=True, kw_only=True):
    """The tree that gets the files."""

    path: Path
    trusted: bool = True  # False under --no-scripts
    unused: bool = True  # nobody has worked in it yet
    settings_only: bool = False  # a spare gets its included files after the claim


def is_setting(name: str) -> bool:
    """Whether a file at this path is of a kind that every tree gets."""
    return any(f"/{name}".endswith(f"/{setting}") for setting in _names())


@contextlib.contextmanager
def for_install(project: Project, tree: Recipient, report: Reporter) -> Iterator[None]:
    """Copy the included files and the settings, and take back afterwards what was only lent."""
    included = [] if tree.settings_only else include.copy_included(project, tree.path, report)
    shared = project.shared_root
    names = _wanted(shared, tree, included) if shared else []
    if shared is None or not names:
        yield
        return

    ignored = ignore.ignored(Git(shared), names)
    committable = _still_committable(project, tree.path, ignored)
    # An uncommitted file stays behind, unless packages would then be asked for in the wrong place.
    for name in names:
        if name not in ignored and _holds(shared / name, _PACKAGE_SOURCE):
            committable.append(name)
    kept = [name for name in ignored if name not in committable]
    secret = [name for name in kept if not tree.trusted and _holds(shared / name, _CREDENTIAL)]
    # In a tree that is in use, someone's `git add` could catch a file that git doesn't ignore.
    copied = kept + committable if tree.unused else kept
    if committable:
        fate = "only the install gets" if tree.unused else "the install goes without"
        report.warn(
            f"{fate} {some(committable)}, which git doesn't ignore. Commit it, or add it to .gitignore."
        )
    if secret:
        report.warn(
            f"only the install gets {some(secret)}, which holds credentials (--no-scripts). "
            f"To leave it with such branches too, name it in {include.FILE}."
        )

    take_back = copied  # after a failure: the next try must see the user's correction
    try:
        for name in copied:
            include.copy_file(shared, tree.path, name)
        include.warn_of_wrong_paths(shared, tree.path, copied, report)
        yield
        take_back = [name for name in copied if name in secret or name in committable]
    finally:
        for name in take_back:
            if _is_copy(shared, tree.path, name):
                (tree.path / name).unlink()


def _names() -> frozenset[str]:
    return frozenset(name for ecosystem in discover.ECOSYSTEMS for name in ecosystem.local_settings)


def _wanted(shared: Path, tree: Recipient, included: Sequence[str]) -> list[str]:
    """The untracked settings that the tree lacks, or has from a call that was killed."""
    names = []
    for name in project_folders.holding(shared, _names(), project_folders.of(tree.path)):
        if name in included or not os.access(shared / name, os.R_OK):
            continue
        if include.has_room(tree.path, name) or (tree.unused and _is_copy(shared, tree.path, name)):
            names.append(name)
    for checkout in (tree.path, shared):
        if names:
            tracked = Git(checkout).fields("--literal-pathspecs", "ls-files", "-z", "--", *names)
            names = [name for name in names if name not in tracked]
    return names


def _still_committable(project: Project, tree: Path, names: list[str]) -> list[str]:
    """Have the tree ignore what the shared checkout does. Returns what its own rules insist on showing."""
    shown = sorted(set(names) - set(ignore.ignored(Git(tree), names)))
    for name in shown:
        project.repo.exclude(name)
    return sorted(set(shown) - set(ignore.ignored(Git(tree), shown)))


def _holds(path: Path, pattern: re.Pattern[bytes]) -> bool:
    with open(path, "rb") as stream:
        return bool(pattern.search(stream.read(config.MAX_BYTES)))


def _is_copy(shared: Path, tree: Path, name: str) -> bool:
    # Through a link of the branch's, the path could lead to the original.
    if (tree / name).resolve() != tree.resolve() / name or not (tree / name).is_file():
        return False
    return (shared / name).is_file() and filecmp.cmp(shared / name, tree / name, shallow=False)
