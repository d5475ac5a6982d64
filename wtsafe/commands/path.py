"""`path`: where a tree is."""

from pathlib import Path

from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees import lookup


class Located(Record, frozen=True):
    path: Path
    branch: str


@operation
def path(branch: str | None = None, *, repo: RepoPath = None) -> Located:
    """Where the ready tree of `branch` is. The default is the tree that the caller is in."""
    project = Project.open(repo)
    entry, worktree = lookup.require(project, lookup.branch_or_current(project, branch))
    return Located(worktree.path, entry.branch)
