"""Keeping a tree's private refs alive. A `git gc` outside the confinement can't see them, so each has an anchor."""

import os
from pathlib import Path

from wtsafe.git.repository import Repository
from wtsafe.layout import PrivateState


def stash(git_dir: Path) -> list[str]:
    """The commits of this worktree's private stash, oldest first."""
    entries = [line.split() for line in _lines(PrivateState(git_dir).logs / "refs/stash")]
    return [fields[1] for fields in entries if len(fields) > 1]


def objects(git_dir: Path) -> set[str]:
    """What its private stash and its other private refs point at."""
    found = set(stash(git_dir))
    for folder, _, names in os.walk(PrivateState(git_dir).refs):
        for name in names:
            found.update(line for line in _lines(Path(folder, name)) if line.isalnum())
    return found


def anchors_of(token: str) -> str:
    """Under this prefix, a ref that is named after each object."""
    return f"refs/wtsafe/private/{token}/"


def anchor(repo: Repository, token: str, git_dir: Path) -> None:
    """Make the anchors match the worktree's private refs."""
    prefix = anchors_of(token)
    # Anchors first: the ref hook writes one after its ref, so a new one is never taken for a stale one.
    present = set(repo.refs(prefix).values())
    wanted = objects(git_dir)
    changes = [f"delete {prefix}{name}\n" for name in present - wanted]
    for name in wanted - present:
        if repo.git.maybe("cat-file", "-e", name) is not None:
            changes.append(f"update {prefix}{name} {name}\n")
    _apply(repo, changes)


def drop_anchors(repo: Repository, token: str) -> None:
    """For a tree that has been rescued."""
    # Only confinement makes this lock, and other repositories are spared a git command.
    if repo.state.lock("confine").exists():
        _apply(repo, [f"delete {ref}\n" for ref in repo.refs(anchors_of(token))])


def _apply(repo: Repository, changes: list[str]) -> None:
    if changes:
        script = "".join(changes).encode()
        repo.git.run("update-ref", "--stdin", input=script, retry=True, own_process_group=True)


def _lines(path: Path) -> list[str]:
    try:
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    except FileNotFoundError:
        return []
