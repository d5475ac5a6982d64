"""Making what was written survive a power cut.

A write or a rename reaches the disk up to half a minute later, and in any order. So whatever replaces
an original is synced before the original goes.
"""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from wtsafe.system.host import native

# Past this many paths, one sync of their filesystem is quicker than a sync of each.
_MANY = 2000
# Syncs that wait at the same time share one commit of the filesystem's journal.
_FEW = 4
_THREADS = 16
_BLOCK = 4096
# Some network and FUSE filesystems can't sync at all, or can't sync a folder.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.ENOTTY, errno.EROFS)


def sync_open_file(descriptor: int) -> None:
    """Sync the content of an open file. Flush Python's buffer first."""
    if not native.empty_drive_cache(descriptor):
        _fsync(descriptor)


def sync_entries(*folders: Path) -> None:
    """Sync which names these folders hold, as after a rename or a deletion."""
    _sync_all([str(folder) for folder in folders])


def sync_file(path: Path) -> None:
    """Sync one file, and the names that lead to it."""
    sync_paths([path])


def sync_paths(paths: Iterable[Path]) -> None:
    """Sync these files, links and folders, and the names that lead to them.

    Of a folder, only the names in it are synced. Of a path that is absent, its absence is.
    """
    _sync_all(_with_parents(os.path.abspath(path) for path in paths))


def sync_whole(*paths: Path) -> None:
    """Like `sync_paths`, with everything that the folders hold, at any depth."""
    found = []
    for path in paths:
        found += _everything_in(os.path.abspath(path))
    _sync_all(_with_parents(found))


def sync_filesystem(path: Path) -> None:
    """Sync all that anyone wrote to the filesystem of the folder `path`. On a busy machine that takes seconds."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        native.sync_filesystem(descriptor)
    finally:
        os.close(descriptor)


def is_blank(path: Path) -> bool:
    """Whether this is a file whose content never reached the disk: it is empty, or all zeros."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return False
        with open(path, "rb") as stream:
            while block := stream.read(_BLOCK):
                if any(block):
                    return False
    except OSError:
        return False
    return True


def is_remnant(path: Path, whole: Path) -> bool:
    """Whether a crash could have left `path` of the file `whole`: it is cut short, or has blocks of zeros."""
    with open(path, "rb") as found, open(whole, "rb") as wanted:
        while block := found.read(_BLOCK):
            if wanted.read(len(block)) != block and any(block):
                return False
    return True


def _everything_in(top: str) -> list[str]:
    found = [top]
    try:
        status = os.lstat(top)
    except (FileNotFoundError, NotADirectoryError):
        return found
    pending = [top] if stat.S_ISDIR(status.st_mode) else []
    while pending:
        # A folder that can't be listed can't be opened either, so its filesystem will be synced.
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as items:
            for item in items:
                found.append(item.path)
                if item.is_dir(follow_symlinks=False) and item.stat().st_dev == status.st_dev:
                    pending.append(item.path)
    return found


def _with_parents(paths: Iterable[str]) -> list[str]:
    """The paths, and the folders above them on the same filesystem: any of those may be new."""
    found = dict.fromkeys(paths)
    for parent in {os.path.dirname(path) for path in found} - found.keys():
        folder = os.path.realpath(parent)
        while folder not in found:
            found[folder] = None
            if os.path.ismount(folder):
                break
            folder = os.path.dirname(folder)
    return list(found)


def _sync_all(paths: list[str]) -> None:
    if len(paths) > _MANY and native.SYNCS_ONE_FILESYSTEM:
        _sync_filesystems_of(paths)
        return
    if len(paths) > _FEW:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_THREADS) as pool:
            opened = list(pool.map(_sync_one, paths))
    else:
        opened = [_sync_one(path) for path in paths]
    _sync_filesystems_of([path for path, could_open in zip(paths, opened, strict=True) if not could_open])
    # One request empties a drive's cache of everything that the plain syncs put there.
    if not native.FSYNC_IS_ENOUGH:
        for folder in _one_folder_per_filesystem(paths):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                sync_open_file(descriptor)
            finally:
                os.close(descriptor)


def _sync_one(path: str) -> bool:
    """False if `path` can't be opened: it is another user's, say, or its name is too long."""
    try:
        mode = os.lstat(path).st_mode
        # A link, a socket or a pipe is synced with its folder.
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            return True
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False
    try:
        _fsync(descriptor)
    finally:
        os.close(descriptor)
    return True


def _sync_filesystems_of(paths: list[str]) -> None:
    for folder in _one_folder_per_filesystem(paths):
        sync_filesystem(Path(folder))


def _one_folder_per_filesystem(paths: list[str]) -> list[str]:
    """For each filesystem that holds one of the paths, a folder on it that we may open."""
    folders = {}
    candidates = {path if os.path.isdir(path) else os.path.dirname(path) for path in paths}
    # The outermost one wins: to hold a tree's folder open would make the tree look busy.
    for folder in sorted(candidates, key=len, reverse=True):
        while folder != os.path.dirname(folder) and not os.access(folder, os.R_OK):
            folder = os.path.dirname(folder)
        with contextlib.suppress(OSError):
            folders[os.stat(folder).st_dev] = folder
    return list(folders.values())


def _fsync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def _sync_then_delete(folder: str, *marks: str) -> None:
    """For a detached process: sync the filesystems of `folder` and of the marks, and then delete those."""
    marks_folder = os.path.dirname(marks[0])
    _sync_filesystems_of([folder, marks_folder])
    for mark in marks:
        Path(mark).unlink(missing_ok=True)
    sync_entries(Path(marks_folder))


if __name__ == "__main__":
    _sync_then_delete(*sys.argv[1:])
