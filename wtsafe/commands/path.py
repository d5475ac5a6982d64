"""`path`: where a tree is."""

from pathlib import Path

from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees import lookup


class Located(Record, frozen=True):
    path: Path
    branch: str


@operation
def path(branch: str, *, repo: RepoPath = None) -> Located:
    """Where the ready tree of `branch` is."""
    entry, worktree = lookup.require(Project.open(repo), branch)
    return Located(worktree.path, entry.branch)
