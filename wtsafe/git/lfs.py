"""Git LFS content. Commits hold only pointers to it, and `git lfs prune` looks at no ref of wtsafe's."""

import errno
import os
import re
from collections.abc import Iterable
from pathlib import Path

from wtsafe.git.gateway import Git
from wtsafe.system import disk, mover

# By LFS's specification, a pointer is smaller than this.
_POINTER_BYTES = 1024
_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})\r?\nsize \d+", re.MULTILINE)


def store(common_dir: Path, storage_setting: str | None) -> Path:
    """The folder of a repository's LFS content. `storage_setting` is its `lfs.storage`."""
    return common_dir / (storage_setting or "lfs") / "objects"


def pointed_at(git: Git, *revisions: str) -> set[str]:
    """The content that the commits which `git rev-list REVISIONS` lists have added, at any path."""
    small = f"--filter=combine:blob:limit={_POINTER_BYTES}+object:type=blob"
    options = ("--objects", "--no-object-names", "--missing=allow-any", small, "--filter-provided-objects")
    blobs = git.run("rev-list", *options, *revisions, "--").out
    if not blobs:
        return set()
    return {oid.decode() for oid in _POINTER.findall(git.run("cat-file", "--batch", input=blobs).out)}


def held_in(folder: Path) -> list[str]:
    """The content in a folder that `share` has filled."""
    return [path.name for path in folder.glob("??/??/*") if not path.name.startswith(".")]


def share(oids: Iterable[str], source: Path, target: Path) -> None:
    """Give the store `target` whatever `source` has of this content, durably."""
    wanted = []
    for oid in oids:
        name = Path(oid[:2], oid[2:4], oid)
        if (source / name).is_file():
            _link_or_copy(source / name, target / name)
            wanted.append(target / name)
    disk.sync_paths(wanted)


def _link_or_copy(source: Path, target: Path) -> None:
    # LFS never changes content in place, so a hard link is as good as a copy.
    if target.is_file() and target.stat().st_size == source.stat().st_size:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        mover.copy(source, target)
