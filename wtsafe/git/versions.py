"""The versions that files go through along a line of commits."""

from collections.abc import Iterable
from typing import NamedTuple

from wtsafe.git.gateway import Git
from wtsafe.git.plumbing import GITLINK

ABSENT = "000000"
_MAX_PATHSPECS = 200

# Commits with their parents, children first.
Graph = dict[str, list[str]]


class Version(NamedTuple):
    mode: str  # ABSENT where there is no such file
    blob: str

    @property
    def has_content(self) -> bool:
        return self.mode not in (ABSENT, GITLINK)


class Edit(NamedTuple):
    """What one commit did to one file."""

    commit: str
    path: str
    before: Version
    after: Version
    new_path: str  # differs from `path` after a rename


def graph(git: Git, *revisions: str) -> Graph:
    lines = git("rev-list", "--topo-order", "--parents", *revisions, "--").splitlines()
    return {commit: parents for commit, *parents in map(str.split, lines)}


def reach(commits: Graph, head: str) -> set[str]:
    """The commits of the graph that are `head` or its ancestors."""
    wanted = {head}
    for commit, parents in commits.items():
        if commit in wanted:
            wanted.update(parents)
    return wanted & commits.keys()


def edits(
    git: Git, steps: Iterable[tuple[str, str]], paths: Iterable[str] = (), *, renames: bool = False
) -> list[Edit]:
    """What changes in each step, in order. A step is a commit and the commit to compare it with.

    `paths` only saves time: other files may be listed too.
    """
    asked = "".join(f"{commit} {before}\n" for commit, before in steps)
    if not asked:
        return []
    pathspecs = [f":(literal){path}" for path in paths]
    if len(pathspecs) > _MAX_PATHSPECS:
        pathspecs = []
    options = (
        "--stdin",
        "-r",
        "-z",
        "--raw",
        "--ignore-submodules=none",
        "-M" if renames else "--no-renames",
    )
    fields = iter(git.fields("diff-tree", *options, "--", *pathspecs, input=asked.encode()))
    found = []
    commit = ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old_blob, new_blob, letter = field[1:].split()
        path = next(fields)
        new_path = next(fields) if letter.startswith("R") else path
        found.append(Edit(commit, path, Version(old_mode, old_blob), Version(new_mode, new_blob), new_path))
    return found


def read_blobs(git: Git, blobs: Iterable[str], limit: int) -> dict[str, bytes]:
    """The contents of these blobs, smallest first, as far as they fit into `limit` bytes."""
    asked = "".join(f"{blob}\n" for blob in set(blobs)).encode()
    sizes = []
    for line in git("cat-file", "--batch-check", input=asked).splitlines():
        blob, kind, *size = line.split()
        if kind == "blob":
            sizes.append((int(size[0]), blob))
    chosen = []
    for length, blob in sorted(sizes):
        limit -= length
        if limit >= 0:
            chosen.append((length, blob))
    output = git.run("cat-file", "--batch", input="".join(f"{blob}\n" for _, blob in chosen).encode()).out
    contents = {}
    position = 0
    for length, blob in chosen:
        position = output.index(b"\n", position) + 1
        contents[blob] = output[position : position + length]
        position += length + 1
    return contents
