"""Hard links and symlinks that tie a checkout's dependencies to something outside it."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.deps import folders
from wtsafe.system import files, mounts, walk


class Links(NamedTuple):
    """Paths are relative to the checkout."""

    examined: int
    hard: list[str]
    symbolic: dict[str, str]  # and where each leads


class _Inode(NamedTuple):
    device: int
    number: int
    links: int


def leaving(top: Path, names: Iterable[str]) -> Links:
    """The links in these folders of the checkout `top` that leave it. Those within it are harmless."""
    real = os.path.realpath(top)
    examined = 0
    symlinks = []
    inodes: dict[_Inode, list[str]] = defaultdict(list)
    for name in names:
        folder = f"{real}/{name}"
        if os.path.islink(folder):
            examined += 1
            symlinks.append(folder)
            continue
        allowed = folders.system_links(Path(folder))
        for item in _walk(folder):
            examined += 1
            if item.is_symlink():
                if not item.path.startswith(allowed):
                    symlinks.append(item.path)
            elif inode := _shared_inode(item):
                inodes[inode].append(item.path)
    start = len(real) + 1
    hard = sorted(path[start:] for path in _linked_outside(real, inodes))
    symbolic = {}
    for path in sorted(symlinks):
        target = os.path.realpath(path)
        if f"{target}/".startswith(f"{real}/"):
            continue
        # The link may spell the checkout's path in another case.
        if not layout.real_path(target).is_relative_to(real):
            symbolic[path[start:]] = target
    return Links(examined, hard, symbolic)


def _linked_outside(top: str, inodes: dict[_Inode, list[str]]) -> Iterator[str]:
    """The paths of those inodes that have more links than the whole checkout holds."""
    unseen = {inode: inode.links for inode, paths in inodes.items() if len(paths) < inode.links}
    if not unseen:
        return
    for item in _walk(top):
        inode = _shared_inode(item)
        if inode in unseen:
            unseen[inode] -= 1
    for inode, outside in unseen.items():
        if outside > 0:
            yield from inodes[inode]


def unshare(path: Path) -> None:
    """Replace a hard link with a copy."""
    temporary = path.with_name(f".{files.new_token()}.tmp")
    shutil.copy2(path, temporary)
    os.replace(temporary, path)


def _shared_inode(item: os.DirEntry[str]) -> _Inode | None:
    try:
        status = item.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
    return _Inode(status.st_dev, status.st_ino, status.st_nlink) if status.st_nlink > 1 else None


def _walk(top: str) -> Iterator[os.DirEntry[str]]:
    """Every file and symlink, except in other checkouts."""
    mounted = set(map(str, mounts.within(Path(top)))) - {top}
    pending = [top]
    while pending:
        folder = pending.pop()
        if folder in mounted or walk.too_deep(folder[len(top) :]):
            continue
        try:
            with os.scandir(folder) as listing:
                items = list(listing)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        if folder != top and any(item.name == ".git" for item in items):
            continue
        for item in items:
            if item.is_dir(follow_symlinks=False):
                pending.append(item.path)
            else:
                yield item
