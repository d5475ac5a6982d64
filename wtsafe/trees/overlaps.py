"""Which trees are changing the same files, and which of those pairs would conflict."""

import itertools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from wtsafe.git.gateway import Git, GitError, nul_separated
from wtsafe.model import Record
from wtsafe.project import Project

# For trial commits, which must not need the user to have set a name.
_IDENTITY = dict.fromkeys(
    ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"), "wtsafe"
)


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
    # Trial commits and merges go to a throw-away object folder, so the repository gains nothing.
    with project.repo.temporary_objects() as objects:
        env = {"GIT_OBJECT_DIRECTORY": str(objects), **_IDENTITY}
        commits = {}
        for index in set(itertools.chain.from_iterable(pairs)):
            commits[index] = _with_edits(trees[index], env, objects / f"index-{index}")
        git = project.git.with_env(**env)
        overlaps = []
        for (one, other), names in sorted(pairs.items()):
            conflicts = _conflicts(git, commits[one], commits[other], names)
            overlaps.append(Overlap((trees[one].name, trees[other].name), tuple(sorted(names)), conflicts))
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


def _with_edits(tree: Work, env: dict[str, str], index: Path) -> str:
    """A commit of the tree as it now stands."""
    edits = [name for name in tree.uncommitted if not name.endswith("/")]
    if not edits:
        return tree.head
    git = Git(tree.path, {**env, "GIT_INDEX_FILE": str(index)})
    plain = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
    try:
        git(*plain, "read-tree", tree.head)
        git(
            *plain,
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
            input=nul_separated(edits),
        )
        return git("commit-tree", "--no-gpg-sign", "-m", "trial", "-p", tree.head, git(*plain, "write-tree"))
    except GitError:
        return tree.head  # its agent changed something under us


def _conflicts(git: Git, one: str, other: str, shared: list[str]) -> tuple[str, ...]:
    merge = git.run(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other, check=False
    )
    _merged_tree, *conflicted = merge.text.split("\0")
    # Any other conflict is with the protected branch's own changes, which one of the two lacks.
    return tuple(sorted(set(conflicted).intersection(shared)))
