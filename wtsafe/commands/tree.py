"""A tree for the length of a `with` block."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

from wtsafe.branches import landed
from wtsafe.commands.create import create
from wtsafe.commands.remove import remove
from wtsafe.errors import Refused
from wtsafe.git import worktrees
from wtsafe.model import DepsMode
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees.create import Created
from wtsafe.trees.remove_steps import describe


@contextlib.contextmanager
def tree(
    branch: str | None = None,
    base: str | None = None,
    *,
    repo: RepoPath = None,
    deps: DepsMode | None = None,
    owner: str | None = None,
    nested: Sequence[str] = (),
    fetch: bool = True,
    scripts: bool = True,
    guard: bool = True,
    progress: Progress | None = None,
) -> Iterator[Created]:
    """Create a tree, and remove it afterwards unless it holds unlanded work, is busy, or was there before."""
    home = Project.open(repo).home
    created = create(
        branch,
        base,
        repo=repo,
        deps=deps,
        owner=owner,
        nested=nested,
        fetch=fetch,
        scripts=scripts,
        guard=guard,
        progress=progress,
    )
    try:
        yield created
    finally:
        if created.created and created.path.exists():
            _remove_if_done(home, created, Reporter(progress))


@operation
def _remove_if_done(home: RepoPath, created: Created, report: Reporter) -> None:
    if _holds_commits(created):
        report.info(f"kept {created.path}: it holds commits that have not landed")
        return
    try:
        removed = remove([created.branch], repo=home, owner=created.owner or "", progress=report.progress)
    except Refused as refusal:
        report.info(f"kept {created.path}: {refusal.message}")
        return
    (result,) = removed.results
    if result.rescue:
        # The block has no result, so a caller without `progress` is told through the log.
        tell = report.warn if report.progress else logging.getLogger("wtsafe").warning
        tell("\n".join(describe(result)))


def _holds_commits(created: Created) -> bool:
    """Whether the tree, or one nested in it, has commits that have not landed."""
    if any(_holds_commits(nested) for nested in created.nested if nested.path.exists()):
        return True
    project = Project.open(created.path)
    entry = project.find(created.branch)
    if entry is None:
        return True
    for tip in {worktrees.head_commit(project.here.git_dir), project.repo.tip(created.branch)}:
        if tip is None or tip == entry.base:
            continue
        if not landed.adds_nothing(project, entry, tip):
            return True
    return False
