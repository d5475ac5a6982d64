"""Carrying a tree's staged, unstaged and untracked changes over to its new tip, as git trees."""

from typing import NamedTuple

from msgspec.structs import replace

from wtsafe.git import plumbing
from wtsafe.git.gateway import nul_separated
from wtsafe.git.plumbing import Entries
from wtsafe.rescue.inventory import Inventory
from wtsafe.syncing import merging
from wtsafe.syncing.commits import NewTip
from wtsafe.syncing.merger import Merger
from wtsafe.syncing.merging import Merged, Sides


class Contents(NamedTuple):
    """A checkout, as three git trees."""

    head: str
    staged: str
    files: str


class CarriedOver(NamedTuple):
    staged: str
    files: Merged  # its conflicts are all that the index should show
    unstaged: tuple[str, ...] = ()  # the files whose staged changes conflict, though their latest don't


def read(found: Inventory) -> Contents:
    """The index must hold no conflict."""
    (head,) = merging.trees_of(found.git, found.head)
    staged = found.git("write-tree") if found.staged else head
    if not found.raw and not found.deleted:
        return Contents(head, staged, staged)
    # A new index has no flags that would make git overlook an edit.
    git = plumbing.with_index(found.git, found.scratch / "files")
    git("read-tree", staged)
    plumbing.set_entries(git, {path: [] for path in found.deleted}, found.oid_length)
    git("update-index", "--add", "--replace", "-z", "--stdin", input=nul_separated(found.raw))
    return Contents(head, staged, git("write-tree"))


def carry_over(now: Contents, new: NewTip, target: str, merger: Merger) -> CarriedOver:
    if new.merged.conflicts:
        return _into_merge(now, new, target, merger)
    staged = merger.merge(Sides(now.head, now.staged, new.merged.tree))
    if not staged.conflicts:
        files = merger.merge(Sides(now.staged, now.files, staged.tree))
        return CarriedOver(staged.tree, replace(files, warnings=staged.warnings + files.warnings))
    files = merger.merge(Sides(now.head, now.files, new.merged.tree))
    return CarriedOver(new.merged.tree, files, tuple(staged.conflicts))


def _into_merge(now: Contents, new: NewTip, target: str, merger: Merger) -> CarriedOver:
    """Nothing stays staged, or it would become part of the merge commit."""
    if now.files == now.head:
        return CarriedOver(new.merged.tree, new.merged)
    # From the same base as the commits, so that a file gets one set of markers.
    files = merger.merge(Sides(new.base, now.files, *merging.trees_of(merger.git, target)))
    conflicts: Entries = new.merged.conflicts | files.conflicts
    notes = tuple(dict.fromkeys(new.merged.notes + files.notes))
    return CarriedOver(new.merged.tree, replace(files, conflicts=conflicts, notes=notes))
