"""Merging and copying commits with no checkout. No hook runs, and nothing is signed unless asked."""

import os
from collections.abc import Callable
from typing import NamedTuple

from wtsafe.git import plumbing
from wtsafe.git.gateway import Git, GitError

_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%B")


class Commit(NamedTuple):
    id: str
    tree: str
    parents: str  # separated by spaces
    name: str  # the author's
    email: str
    date: str
    message: str


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        super().__init__(files)
        self.files = files


def read(git: Git, commits: list[str]) -> list[Commit]:
    """These commits, in the same order. One that is named twice comes once."""
    if not commits:
        return []
    options = ("--no-walk=unsorted", "--no-show-signature", "--no-mailmap", "--date=raw", "-z", "--stdin")
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    fields = git.fields("log", *options, f"--format={'%x00'.join(_FIELDS)}", input=asked)
    size = len(_FIELDS)
    return [Commit(*fields[start : start + size]) for start in range(0, len(fields), size)]


def copy(git: Git, original: Commit, tree: str, parent: str, *, sign: bool = False) -> str:
    """A commit with the author and message of `original`."""
    author = git.with_env(
        GIT_AUTHOR_NAME=original.name, GIT_AUTHOR_EMAIL=original.email, GIT_AUTHOR_DATE=f"@{original.date}"
    )
    signing = "--gpg-sign" if sign else "--no-gpg-sign"
    return author("commit-tree", signing, "-p", parent, tree, input=os.fsencode(original.message))


def commit_now(git: Git, like: Commit, tree: str, parent: str) -> str:
    """A commit of the present time, with the author and message of `like`, tidied as `git commit` would."""
    message = git.run("stripspace", input=os.fsencode(like.message)).out
    author = git.with_env(GIT_AUTHOR_NAME=like.name, GIT_AUTHOR_EMAIL=like.email)
    return author("commit-tree", "--no-gpg-sign", "-p", parent, tree, input=message)


def merge(git: Git, base: str, tree: str, commit: str) -> str:
    """The tree that has the changes from `base` to its descendant `commit`, on top of `tree`. Raises Conflict."""
    # Before 2.40, merge-tree can't be told the base. It finds it, given a commit that grows from there.
    ours = plumbing.make_commit(git, tree, [base], "Stands for the target")
    args = ("merge-tree", "--write-tree", "--no-messages", "--name-only", "-z", ours, commit)
    result = git.run(*args, check=False)
    merged, *conflicts = os.fsdecode(result.out).split("\0")
    if result.status == 1 and merged:
        raise Conflict([name for name in conflicts if name])
    if result.status:
        raise GitError(args, git.folder, result)
    return merged


def rebase(
    git: Git,
    commits: list[str],
    onto: str,
    *,
    merge: Callable[[Git, str, str, str], str] = merge,
    sign: bool = False,
) -> tuple[str, str]:
    """Copy these commits, none a merge, to `onto`. Returns the last copy and its tree. Raises Conflict.

    As in git's rebase, a commit that no longer changes anything is dropped, and one that never did is kept.
    """
    originals = read(git, commits)
    asked = [onto, *(original.parents for original in originals)]
    tree, *parent_trees = git("rev-parse", *(f"{commit}^{{tree}}" for commit in asked)).split()
    for original, parent_tree in zip(originals, parent_trees, strict=True):
        merged = original.tree if tree == parent_tree else merge(git, original.parents, tree, original.id)
        if merged != tree or original.tree == parent_tree:
            onto, tree = copy(git, original, merged, onto, sign=sign), merged
    return onto, tree
