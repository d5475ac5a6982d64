"""The merges of one tree's sync."""

from wtsafe.git.gateway import Git
from wtsafe.syncing import merging
from wtsafe.syncing.merging import Merged, Sides


class Merger:
    def __init__(self, git: Git) -> None:
        self.git = git
        self._done: dict[Sides, Merged] = {}

    def merge(self, sides: Sides, commits: tuple[str, str] | None = None) -> Merged:
        """With the `commits` of the two sides, git finds the base, which may be a blend of several."""
        if sides.ours in (sides.base, sides.theirs):
            return Merged(sides.theirs)
        if sides.theirs == sides.base:
            return Merged(sides.ours)
        if sides not in self._done:
            merged = merging.of_commits(self.git, *commits) if commits else merging.of_trees(self.git, sides)
            self._done[sides] = merged
        return self._done[sides]
