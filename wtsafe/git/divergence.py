"""How far many commits are from one target, in a fixed number of git commands.

Each commit gets a mask, with a bit for every head that reaches it. Commits with the same mask are then
counted together.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from wtsafe.git.repository import Repository

# Beyond this, reading which files each commit changed costs more than it saves.
_MAX_DIFFS = 3000
_TARGET_BIT = 1  # the target is the first head


@dataclass
class Touched:
    """The paths that some commits change."""

    files: set[str] = field(default_factory=set)
    # The folders, at any depth, in which files are added, and those in which files are deleted.
    grown: set[str] = field(default_factory=set)
    shrunk: set[str] = field(default_factory=set)

    def add(self, letter: str, path: str) -> None:
        """Note one line of git's `--name-status`."""
        self.files.add(path)
        if letter in ("A", "D"):
            folders = self.grown if letter == "A" else self.shrunk
            while path := path.rpartition("/")[0]:
                folders.add(path)

    def may_clash_with(self, other: "Touched") -> bool:
        """A file may also be in the way of a folder, or be added to a folder that the other side renames."""
        pairs = [
            (self.files, other.files),
            (self.files, other.grown),
            (self.grown, other.files),
            (self.grown, other.shrunk),
            (self.shrunk, other.grown),
        ]
        return any(not ours.isdisjoint(theirs) for ours, theirs in pairs)


class Divergence(NamedTuple):
    ahead: int
    behind: int
    # False only if the tip changed files and merged nothing, and the target has changed none of those files.
    may_have_landed: bool
    # What the commits that only one side has change. None if there were too many to read.
    ours: tuple[Touched, ...] | None = ()
    theirs: tuple[Touched, ...] | None = ()

    def may_conflict(self, uncommitted: Touched) -> bool:
        """False only if a merge, even with these further edits, is sure to be clean."""
        if self.ours is None or self.theirs is None:
            return self.behind > 0
        return any(
            ours.may_clash_with(theirs) for ours in (uncommitted, *self.ours) for theirs in self.theirs
        )


def from_target(repo: Repository, tips: set[str], target: str) -> dict[str, Divergence]:
    others = sorted(tips - {target})
    found = {target: Divergence(ahead=0, behind=0, may_have_landed=True)}
    if not others:
        return found
    reached, with_merges = _reached_by(repo, [target, *others])
    counts = Counter(reached.values())
    can_read = len(reached) <= _MAX_DIFFS
    touched = _touched_by_mask(repo, reached) if can_read else {}
    in_target = [mask for mask in counts if mask & _TARGET_BIT]
    outside_target = [mask for mask in counts if not mask & _TARGET_BIT]
    for index, tip in enumerate(others, 1):
        tip_bit = 1 << index
        only_in_tip = [mask for mask in outside_target if mask & tip_bit]
        only_in_target = [mask for mask in in_target if not mask & tip_bit]
        ours = tuple(touched[mask] for mask in only_in_tip if mask in touched)
        theirs = tuple(touched[mask] for mask in only_in_target if mask in touched)
        changed = {name for each in ours for name in each.files}
        target_changed_them = any(not changed.isdisjoint(each.files) for each in theirs)
        found[tip] = Divergence(
            ahead=sum(counts[mask] for mask in only_in_tip),
            behind=sum(counts[mask] for mask in only_in_target),
            may_have_landed=target_changed_them or not changed or not with_merges.isdisjoint(only_in_tip),
            ours=ours if can_read else None,
            theirs=theirs if can_read else None,
        )
    return found


def _reached_by(repo: Repository, heads: list[str]) -> tuple[dict[str, int], set[int]]:
    """The commits that the heads don't all share, each with its mask; and the masks of the merges among them."""
    common = (repo.git.maybe("merge-base", "--octopus", "--all", *heads) or "").split()
    revisions = heads + [f"^{commit}" for commit in common]
    asked = "".join(f"{revision}\n" for revision in revisions).encode()
    masks = {head: 1 << index for index, head in enumerate(heads)}
    reached = {}
    with_merges = set()
    # Children come before their parents, so a commit's mask is complete when it is listed.
    listing = repo.git("rev-list", "--topo-order", "--parents", "--stdin", input=asked)
    for line in listing.splitlines():
        commit, *parents = line.split()
        reached[commit] = masks.pop(commit)
        if len(parents) > 1:
            with_merges.add(reached[commit])
        for parent in parents:
            masks[parent] = masks.get(parent, 0) | reached[commit]
    return reached, with_merges


def _touched_by_mask(repo: Repository, reached: dict[str, int]) -> dict[int, Touched]:
    """For each mask, the paths that its commits change."""
    commits = "".join(f"{commit}\n" for commit in reached).encode()
    touched: dict[int, Touched] = {}
    current = Touched()
    words = iter(
        repo.git.fields("diff-tree", "--stdin", "-r", "-z", "--name-status", "--root", input=commits)
    )
    for word in words:
        if word in reached:
            current = touched.setdefault(reached[word], Touched())
        else:
            current.add(word, next(words))
    return touched
