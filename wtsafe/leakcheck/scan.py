"""Listing every file under a folder, to see afterwards which of them a command wrote."""

import hashlib
import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.deps import folders

# Each file's size, mode, mtime and ctime. The ctime shows an edit whose mtime was put back.
Listing = dict[str, tuple[int, int, int, int]]

CACHE_LIMIT = 200_000


class ScannedFolder(NamedTuple):
    """A tree's files, split into those in dependency folders and the rest. Paths are relative to its top."""

    folders: list[str]  # of dependencies
    dependencies: Listing
    rest: Listing


def listing(
    top: Path | str, start: str = "", skip: Callable[[str], bool] | None = None, limit: int = sys.maxsize
) -> Listing:
    """The files and symlinks under `top/start`, less git's own. It stops once it has `limit`."""
    found: Listing = {}
    pending = [start]
    while pending and len(found) < limit:
        path = pending.pop()
        try:
            status = os.lstat(f"{top}/{path}")
            if not stat.S_ISDIR(status.st_mode):
                if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    found[path] = (status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns)
                continue
            names = os.listdir(f"{top}/{path}")
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        for name in names:
            if name == ".git":
                continue
            child = f"{path}/{name}" if path else name
            if skip is None or not skip(child):
                pending.append(child)
    return found


def tree(top: Path) -> ScannedFolder:
    found = []

    def note_dependency_folder(path: str) -> bool:
        if holds_dependencies(top / path):
            found.append(path)
            return True
        return False

    rest = listing(top, skip=note_dependency_folder)
    inside: Listing = {}
    for folder in found:
        inside |= listing(top, folder)
    return ScannedFolder(sorted(found), inside, rest)


def holds_dependencies(path: Path) -> bool:
    # A venv stays one when a tool drops a file of its own in it.
    return folders.is_dependency_folder(path) or folders.is_usual_install(path)


def checkout(top: Path, trees_root: Path) -> Listing:
    """A user's checkout with its ignored files, less the trees in it, where others are at work."""

    def is_elsewhere(path: str) -> bool:
        if not os.path.exists(f"{top}/{path}/.git"):
            return f"{top}/{path}" == str(trees_root)
        nested = layout.checkout_at(top / path)
        return nested is not None and nested.linked

    return listing(top, skip=is_elsewhere)


def user_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path()


def changed(before: Listing, after: Listing) -> list[str]:
    """The files that were created, written or deleted in between."""
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def digest(path: Path | str) -> bytes | None:
    """The digest of a file's content, or a symlink's target. None if it can't be read."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return os.fsencode(os.readlink(path))
        if not stat.S_ISREG(mode):
            return None
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha1").digest()
    except OSError:
        return None


def head(path: Path, limit: int) -> bytes:
    """The start of a file, or a symlink's target. Empty if it can't be read."""
    try:
        if path.is_symlink():
            return os.fsencode(os.readlink(path))
        if not path.is_file():
            return b""
        with open(path, "rb") as stream:
            return stream.read(limit)
    except OSError:
        return b""
