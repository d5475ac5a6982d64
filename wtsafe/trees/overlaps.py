"""Which trees are changing the same files, and which of those pairs would conflict."""

import itertools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from wtsafe.git.gateway import Git, GitError, nul_separated
from wtsafe.model import Record
from wtsafe.project import Project

_NOBODY = {f"GIT_{role}_{part}": "wtsafe" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class Overlap(Record, frozen=True):
    branches: tuple[str, str]
    files: tuple[str, ...]  # that both are changing
    conflicts: tuple[str, ...]  # that would conflict in a merge


class Work(NamedTuple):
    name: str
    path: Path
    head: str
    landed: bool
    uncommitted: list[str]


def find_overlaps(project: Project, target: str, trees: list[Work]) -> tuple[Overlap, ...]:
    changers: dict[str, list[int]] = defaultdict(list)
    for index, tree in enumerate(trees):
        for name in sorted({*tree.uncommitted, *_committed(project, target, tree)}):
            changers[name].append(index)
    pairs: dict[tuple[int, int], list[str]] = defaultdict(list)
    for name, indexes in changers.items():
        for pair in itertools.combinations(indexes, 2):
            pairs[pair].append(name)
    # Trial commits and merges go to a throw-away object folder, so the repository gains nothing.
    with project.repo.temporary_objects() as objects:
        env = {"GIT_OBJECT_DIRECTORY": str(objects), **_NOBODY}
        involved = {index for pair in pairs for index in pair}
        commits = {
            index: _with_edits(trees[index], env, Path(objects, f"index-{index}")) for index in involved
        }
        git = project.git.with_env(**env)
        return tuple(
            Overlap(
                (trees[a].name, trees[b].name),
                tuple(sorted(names)),
                _conflicts(git, commits[a], commits[b], names),
            )
            for (a, b), names in sorted(pairs.items())
        )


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
    # Any other conflict is with the protected branch's own changes, which one of the two lacks.
    return tuple(sorted(set(merge.text.split("\0")[1:]).intersection(shared)))
