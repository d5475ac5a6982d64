"""`list`: what the trees are doing. Nothing here writes, or takes one of git's locks."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation
from wtsafe.runtime import ports
from wtsafe.system import busy
from wtsafe.text import parse_duration
from wtsafe.trees import lookup
from wtsafe.trees.overlaps import Overlap, Work, find_overlaps
from wtsafe.trees.standing import Standings
from wtsafe.trees.status import (
    Shared,
    Tree,
    changed_paths,
    describe,
    pair,
    protected_commit,
    shared_health,
    with_activity,
    with_deps,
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
        # Its git commands run one by one, so they go beside the pool's work, not after it.
        standings = Standings(project, rows, pool)
        trees = with_deps(project, rows, trees, pool)
        trees = standings.with_history(trees)
        edited = {path: future.result() for path, future in changes.items()}
        trees = standings.with_conflicts(trees, edited)
    leased = _ports()
    for index, (entry, worktree) in enumerate(rows):
        if entry:
            trees[index] = replace(trees[index], port=leased.get(entry.token))
            if lookup.has_unfinished_sync(project, entry):
                trees[index] = replace(trees[index], operation="sync")
        paths = edited.get(trees[index].path)
        if worktree and paths is not None:
            trees[index] = with_activity(trees[index], worktree, paths)
    found = _overlaps(project, trees, edited) if overlaps else None
    return Fleet(project.protected, shared, tuple(trees), found)


def watch_trees(*, repo: RepoPath = None, overlaps: bool = False, every: str = "2s") -> Iterator[Fleet]:
    """The fleet now, and again each time that more than its ages has changed. It never ends."""
    pause = parse_duration(every, "--every")
    # The caller may stand in a tree that is removed meanwhile.
    home = operation(Project.open)(repo).home
    before = None
    while True:
        started = time.monotonic()
        fleet = list_trees(repo=home, overlaps=overlaps)
        took = time.monotonic() - started
        ageless = replace(fleet, trees=tuple(replace(tree, age_seconds=None) for tree in fleet.trees))
        if ageless != before:
            before = ageless
            yield fleet
        # However large the fleet, leave the machine to it for half of the time.
        time.sleep(max(pause, took))


def _ports() -> dict[str, int]:
    try:
        return ports.leased()
    except (WtsafeError, OSError):
        return {}  # `exec` says why; the rest of the list holds without them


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
