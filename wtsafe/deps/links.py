"""Hard links and symlinks that tie a checkout's dependencies to something outside it."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps import folders
from wtsafe.system import files


class Links(NamedTuple):
    """Paths are relative to the checkout."""

    examined: int
    hard: list[str]
    symbolic: dict[str, str]  # and where each leads


def leaving(top: Path, names: Iterable[str]) -> Links:
    """The links in these folders of the checkout `top` that leave it. Those within it are harmless."""
    real = os.path.realpath(top)
    examined = 0
    symlinks = []
    inodes: dict[tuple[int, int, int], list[str]] = defaultdict(list)
    for name in names:
        folder = f"{real}/{name}"
        if os.path.islink(folder):
            examined += 1
            symlinks.append(folder)
            continue
        # A venv's interpreter is always a link to the system's.
        allowed = (f"{folder}/bin/python", f"{folder}/bin/pypy") if folders.is_venv(Path(folder)) else ()
        for item in _walk(folder):
            examined += 1
            if item.is_symlink():
                symlinks += [] if item.path.startswith(allowed) else [item.path]
            elif inode := _shared_inode(item):
                inodes[inode].append(item.path)
    suspects = {inode: inode[2] for inode, paths in inodes.items() if len(paths) < inode[2]}
    for item in _walk(real) if suspects else ():
        if (inode := _shared_inode(item)) in suspects:
            suspects[inode] -= 1
    start = len(real) + 1
    hard = sorted(
        path[start:] for inode, outside in suspects.items() if outside > 0 for path in inodes[inode]
    )
    targets = {path[start:]: os.path.realpath(path) for path in sorted(symlinks)}
    return Links(
        examined, hard, {path: to for path, to in targets.items() if not f"{to}/".startswith(f"{real}/")}
    )


def unshare(path: Path) -> None:
    """Replace a hard link with a copy."""
    aside = path.with_name(f".{files.new_token()}.tmp")
    shutil.copy2(path, aside)
    os.replace(aside, path)


def _shared_inode(item: os.DirEntry[str]) -> tuple[int, int, int] | None:
    try:
        status = item.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
    return (status.st_dev, status.st_ino, status.st_nlink) if status.st_nlink > 1 else None


def _walk(top: str) -> Iterator[os.DirEntry[str]]:
    """Every file and symlink, except in other checkouts."""
    pending = [top]
    while pending:
        folder = pending.pop()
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
