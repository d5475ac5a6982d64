"""The commits that only a worktree's git folder, or only one branch, keeps alive."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wtsafe.git import plumbing, private_refs
from wtsafe.git.gateway import Git
from wtsafe.system import files, mover

_PSEUDO_REFS = ("HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH")
_OWN_REFS = ("refs/worktree", "refs/bisect", "refs/rewritten")
_STATE_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
# An ID at a line's start, after a command such as "pick", or after another ID, as in a reflog.
_COMMIT_ID = re.compile(rb"(?m)(?:^|^[a-z]+ |(?<=[0-9a-f]{40}) )([0-9a-f]{7,64})\b")


def held_by(git_dir: Path) -> list[str]:
    """The commits named by this worktree's HEAD, reflog, own and private refs, and unfinished operation."""
    git = plumbing.for_checkout(git_dir)
    names = [*_PSEUDO_REFS, *reflog(git, "HEAD")]
    names += git("for-each-ref", "--format=%(objectname)", *_OWN_REFS).split()
    names += sorted(private_refs.objects(git_dir))
    notes = []
    for folder in _STATE_FOLDERS:
        notes += files.children(git_dir / folder)
    # The reflog's file also has each entry's old commit, and can be read while HEAD is unborn.
    for file in (*notes, git_dir / "MERGE_HEAD", git_dir / "logs/HEAD"):
        if file.is_file():
            names += map(os.fsdecode, _COMMIT_ID.findall(file.read_bytes()))
    return plumbing.resolve_commits(git, names)


def reflog(git: Git, ref: str) -> list[str]:
    return (git.maybe("rev-list", "--walk-reflogs", ref, "--") or "").split()


def stranded(git: Git, commits: list[str], *, without: str = "", held: list[str] | None = None) -> list[str]:
    """What these commits reach, and no tag, remote branch, `held` commit or branch but `without` does."""
    skip = [f"--exclude={without}"] if without else []
    return list(_reach(git, commits, held or [], "--not", *skip, "--branches", "--tags", "--remotes"))


def heads(git: Git, commits: list[str], beyond: str) -> list[str]:
    """The fewest commits that, with `beyond`, reach all of these."""
    graph = _reach(git, commits, [beyond] if beyond else [])
    covered: set[str] = set()
    for parents in graph.values():
        covered.update(parents)
    return [commit for commit in graph if commit not in covered]


def submodules_with_commits(git_dir: Path) -> list[Path]:
    """The submodule repositories in this git folder that have commits or stashes of their own."""
    # A clone comes with tags that are on no branch. A commit made here is in the reflog too.
    own = ("rev-list", "-1", "--exclude=refs/tags/*", "--all", "--reflog", "--not", "--remotes")
    return [module for module in modules(git_dir) if plumbing.for_checkout(module).maybe(*own) != ""]


def modules(git_dir: Path) -> Iterator[Path]:
    """The repositories of a worktree's submodules, and of theirs."""
    pending = files.children(git_dir / "modules")
    while pending:
        folder = pending.pop()
        if (folder / "HEAD").is_file():
            yield folder
            yield from modules(folder)
        elif mover.is_folder(folder):
            pending += files.children(folder)


def _reach(git: Git, commits: list[str], held: list[str], *options: str) -> dict[str, list[str]]:
    """The commits that `commits` reach and `held` don't, each with its parents."""
    if not commits:
        return {}
    asked = "\n".join([*commits, *(f"^{commit}" for commit in held)]).encode() + b"\n"
    lines = git("rev-list", "--parents", "--stdin", *options, input=asked).splitlines()
    graph = {}
    for line in lines:
        commit, *parents = line.split()
        graph[commit] = parents
    return graph
