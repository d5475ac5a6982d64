"""Which trees are changing the same files, and which of those pairs would conflict."""

import itertools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from wtsafe.git.gateway import GitError
from wtsafe.model import Record
from wtsafe.project import Project
from wtsafe.trees import conflicts, trial


class Overlap(Record, frozen=True):
    branches: tuple[str, str]
    files: tuple[str, ...]  # that both are changing
    conflicts: tuple[str, ...]  # that would conflict in a merge


class Work(NamedTuple):
    """What one tree has committed and edited."""

    name: str
    path: Path
    head: str
    landed: bool
    uncommitted: list[str]


def find_overlaps(project: Project, target: str, trees: list[Work]) -> tuple[Overlap, ...]:
    """Each pair of trees that changes a file in common, compared with the commit `target`."""
    pairs = _files_in_common(project, target, trees)
    with trial.throwaway(project) as throwaway:
        commits = {}
        for index in set(itertools.chain.from_iterable(pairs)):
            commits[index] = _with_edits(throwaway, trees[index])
        overlaps = []
        for (one, other), names in sorted(pairs.items()):
            # Any other conflict is with the protected branch's own changes, which one of the two lacks.
            conflicting = conflicts.in_merge(throwaway.git, commits[one], commits[other]).intersection(names)
            branches = (trees[one].name, trees[other].name)
            overlaps.append(Overlap(branches, tuple(sorted(names)), tuple(sorted(conflicting))))
    return tuple(overlaps)


def _files_in_common(project: Project, target: str, trees: list[Work]) -> dict[tuple[int, int], list[str]]:
    """For each pair of positions in `trees`, the files that both change."""
    changed_by: dict[str, list[int]] = defaultdict(list)
    for index, tree in enumerate(trees):
        for name in sorted({*tree.uncommitted, *_committed(project, target, tree)}):
            changed_by[name].append(index)
    pairs: dict[tuple[int, int], list[str]] = defaultdict(list)
    for name, indexes in changed_by.items():
        for pair in itertools.combinations(indexes, 2):
            pairs[pair].append(name)
    return pairs


def _committed(project: Project, target: str, tree: Work) -> list[str]:
    if tree.landed or tree.head == target:
        return []
    diff = project.git.run(
        "diff-tree", "-r", "-z", "--name-only", "--merge-base", target, tree.head, check=False
    )
    return [name for name in diff.text.split("\0") if name]


def _with_edits(throwaway: Project, tree: Work) -> str:
    try:
        return trial.with_edits(throwaway, tree.path, tree.head, tree.uncommitted)
    except GitError:
        return tree.head  # its agent changed something under us
