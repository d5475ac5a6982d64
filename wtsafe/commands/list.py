"""`list`: what the trees are doing. Nothing here writes, or takes one of git's locks."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation
from wtsafe.system import busy
from wtsafe.trees.overlaps import Overlap, Work, find_overlaps
from wtsafe.trees.status import (
    Shared,
    Tree,
    changed_paths,
    describe,
    pair,
    protected_commit,
    shared_health,
    with_deps,
    with_history,
)


class Fleet(Record, frozen=True):
    protected: str
    shared: Shared | None  # None in a bare repository with no worktree on the protected branch
    trees: tuple[Tree, ...]
    overlaps: tuple[Overlap, ...] | None  # None unless asked for


@operation
def list_trees(*, repo: RepoPath = None, overlaps: bool = False) -> Fleet:
    """Every tree, every worktree that wtsafe didn't make, and the shared checkout's health."""
    project = Project.open(repo)
    rows = pair(project)
    present = [worktree for _, worktree in rows if worktree and not worktree.missing]
    # Before our own git commands are at work in the trees.
    in_use = busy.processes_in(worktree.path for worktree in present)
    workers = 2 * (os.cpu_count() or 1)
    # With trees enough to fill the cores, git's own threads only add work.
    threads = len(present) < workers
    with ThreadPoolExecutor(workers) as pool:
        changes = {
            worktree.path: pool.submit(changed_paths, worktree.path, threads=threads) for worktree in present
        }
        shared = shared_health(project)
        trees = [
            describe(entry, worktree, in_use=worktree is not None and worktree.path in in_use)
            for entry, worktree in rows
        ]
        trees = with_deps(project, rows, trees, pool)
        trees = with_history(project, rows, trees, pool)
        edited = {path: future.result() for path, future in changes.items()}
    for index, tree in enumerate(trees):
        paths = edited.get(tree.path)
        if paths is not None:
            trees[index] = replace(tree, changes=len(paths))
    found = _overlaps(project, trees, edited) if overlaps else None
    return Fleet(project.protected, shared, tuple(trees), found)


def _overlaps(
    project: Project, trees: list[Tree], edited: dict[Path, list[str] | None]
) -> tuple[Overlap, ...]:
    target = protected_commit(project)
    if not target:
        return ()
    work = []
    for tree in trees:
        if tree.head:
            name = tree.branch or tree.path.name
            work.append(
                Work(name, tree.path, tree.head, tree.landed, uncommitted=edited.get(tree.path) or [])
            )
    return find_overlaps(project, target, work)
