"""`path`: where a tree is."""

from pathlib import Path

from wtsafe.model import Record
from wtsafe.project import KnownTrees, Project, RepoPath, locate, operation
from wtsafe.trees import lookup


class Located(Record, frozen=True):
    path: Path
    branch: str


@operation
def path(branch: str | None = None, *, repo: RepoPath = None) -> Located:
    """Where the ready tree of `branch` is. The default is the tree that the caller is in."""
    # Git and the config are needed only to mend a tree, or to say what is wrong.
    here, _ = locate(repo)
    trees = KnownTrees(here)
    ready = lookup.if_ready(trees, lookup.current(trees) if branch is None else trees.find(branch))
    if ready is None:
        project = Project.open(repo)
        ready = lookup.require(project, lookup.branch_or_current(project, branch))
    entry, worktree = ready
    return Located(worktree.path, entry.branch)
