"""Three-way merges of git trees. They write objects, and change no checkout."""

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec import field

from wtsafe.git import plumbing
from wtsafe.git.gateway import Git, GitError
from wtsafe.git.plumbing import Entries
from wtsafe.model import Record


class Sides(NamedTuple):
    """The trees of a merge."""

    base: str
    ours: str  # the branch's
    theirs: str  # the parent's


class Merged(Record, frozen=True):
    tree: str  # with conflict markers, if there are conflicts
    conflicts: Entries = field(default_factory=dict)  # each file's stages, as an index holds them
    notes: tuple[str, ...] = ()  # for whoever resolves the conflicts
    warnings: tuple[str, ...] = ()  # to give if this merge is used


def trees_of(git: Git, *revisions: str) -> list[str]:
    return git("rev-parse", *(f"{revision}^{{tree}}" for revision in revisions)).split()


def of_trees(git: Git, sides: Sides) -> Merged:
    """Give it a `git` that has a checkout: merge drivers are named in a checkout's attributes."""
    # Before 2.40, merge-tree can't be told the base. It finds it, given two commits that grow from there.
    base = plumbing.make_commit(git, sides.base, [], "Stands for the base")
    ours = plumbing.make_commit(git, sides.ours, [base], "Stands for the branch")
    theirs = plumbing.make_commit(git, sides.theirs, [base], "Stands for the parent")
    return of_commits(git, ours, theirs)


def of_commits(git: Git, ours: str, theirs: str, *settings: str) -> Merged:
    # Conflict markers repeat these names. In the form of `git describe`, they can say whose side is whose.
    names = (f"yours-0-g{ours[:16]}", f"parent-0-g{theirs[:16]}")
    args = (*settings, "merge-tree", "--write-tree", "--no-messages", "-z", *names)
    result = git.run(*args, check=False)
    tree, *fields = os.fsdecode(result.out).split("\0")
    if result.status > 1 or not re.fullmatch("[0-9a-f]+", tree):
        raise GitError(args, git.folder, result)
    conflicts: Entries = {}
    for listed in filter(None, fields):
        line, _, path = listed.partition("\t")
        conflicts.setdefault(path, []).append(line)
    if result.status and not conflicts and not settings:
        # A folder was split in two, so git can't guess where a new file in it belongs. It stays where it is.
        return of_commits(git, ours, theirs, "-c", "merge.directoryRenames=false")
    return Merged(tree, conflicts)


def with_files(git: Git, tree: str, changes: Entries) -> str:
    """The tree with these entries in place of its own."""
    if not changes:
        return tree
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        indexed = plumbing.with_index(git, Path(folder, "index"))
        indexed("read-tree", tree)
        plumbing.set_entries(indexed, changes, len(tree))
        return indexed("write-tree")


def changes(git: Git, old: str, new: str) -> Entries:
    """The entries that make the tree `new` of `old`. A file that goes has none."""
    if old == new:
        return {}
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = git.fields("diff-tree", *options, old, new)
    found: Entries = {}
    for summary, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, oid, letter = summary.split()
        found[path] = [] if letter == "D" else [f"{mode} {oid} 0"]
    return found


def at_stage(lines: list[str], stage: int) -> list[str]:
    """A file's entry, as one side of a conflict: 1 is the base, 2 ours and 3 theirs."""
    return [f"{line.rpartition(' ')[0]} {stage}" for line in lines]
