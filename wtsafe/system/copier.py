"""Copying folders fast: threads, reflinks where the filesystem has them, and never a hard link.

A copy follows a listing, and checks each file against it on the way. Names are bytes, as the kernel has them.
"""

import contextlib
import errno
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

import msgspec

from wtsafe.errors import WtsafeError
from wtsafe.system import mounts
from wtsafe.system.host import native

_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_FULL = (errno.ENOSPC, errno.EDQUOT)
# More only queue for the interpreter lock.
_THREADS = 4


class Folder(msgspec.Struct, array_like=True, gc=False):
    """One folder of a listing. Times are in nanoseconds."""

    path: bytes  # relative to the top
    mode: int
    mtime: int
    files: list[tuple[bytes, int, int, int]]  # name, size, st_mode, mtime
    links: list[tuple[bytes, bytes, int]]  # name, target, mtime


class Changed(WtsafeError):
    """The source is not what its listing says."""

    def __init__(self, path: bytes, how: str) -> None:
        super().__init__("source_changed", f"{os.fsdecode(path)} {how}", "Run the command again.")


def copy_tree(source: Path, target: Path) -> int:
    """Copy a folder with its modes, symlinks and mtimes. Returns the number of files."""
    listing = scan(source)
    copy_listed(source, target, listing)
    return count(listing)


def count(listing: Sequence[Folder]) -> int:
    return sum(len(folder.files) + len(folder.links) for folder in listing)


def scan(top: Path, roots: Sequence[str] = (".",), skip: Container[bytes] = ()) -> list[Folder]:
    """List these folders of `top`, parents first, less the paths in `skip` and any mounts, sockets or devices."""
    base = os.fsencode(top) + b"/"
    mounted = {
        os.fsencode(f"{root}/{point.relative_to(top / root)}")
        for root in roots
        for point in mounts.within(top / root)
    }
    listing = []
    pending = [os.fsencode(root) for root in reversed(roots)]
    while pending:
        path = pending.pop()
        status = os.stat(base + path)
        folder = Folder(path, stat.S_IMODE(status.st_mode), status.st_mtime_ns, [], [])
        listing.append(folder)
        with os.scandir(base + path) as items:
            for item in items:
                if skip and path + b"/" + item.name in skip:
                    continue
                if mounted and path + b"/" + item.name in mounted:
                    continue
                if item.is_dir(follow_symlinks=False):
                    pending.append(path + b"/" + item.name)
                    continue
                status = item.stat(follow_symlinks=False)
                if stat.S_ISREG(status.st_mode):
                    folder.files.append((item.name, status.st_size, status.st_mode, status.st_mtime_ns))
                elif stat.S_ISLNK(status.st_mode):
                    folder.links.append((item.name, os.readlink(item.path), status.st_mtime_ns))
    return listing


def differences(top: Path, listing: Sequence[Folder], sealed: int | None = None) -> Iterator[tuple[str, str]]:
    """The listed paths that are no longer as listed, and how. See `copy_listed` for `sealed`."""
    base = os.fsencode(top) + b"/"
    for folder in listing:
        for name, *listed in folder.files:
            path = folder.path + b"/" + name
            try:
                found = os.lstat(base + path)
            except (FileNotFoundError, NotADirectoryError):
                yield os.fsdecode(path), "is missing"
                continue
            touched = sealed is not None and found.st_ctime_ns > sealed
            if touched or [found.st_size, found.st_mode, found.st_mtime_ns] != listed:
                yield os.fsdecode(path), "has changed"


def copy_listed(source: Path, target: Path, listing: Sequence[Folder], sealed: int | None = None) -> None:
    """Copy what is listed, and nothing else. Raises Changed, leaving a partial copy, if a file differs.

    With `sealed`, a file whose ctime is later differs too: that shows an edit whose mtime was put back.
    """
    target.mkdir(parents=True, exist_ok=True)
    job = _Copy(os.fsencode(source) + b"/", os.fsencode(target) + b"/", sealed or sys.maxsize)
    _in_threads(job.copy_folder, listing)
    # Last, because writing in a folder changes its mtime, and its mode may forbid writing.
    for folder in reversed(listing):
        if folder.mode != job.new_folder_mode:
            os.chmod(job.target + folder.path, folder.mode)
        os.utime(job.target + folder.path, ns=(folder.mtime, folder.mtime))


def _in_threads(work: Callable[[Folder], None], listing: Sequence[Folder]) -> None:
    queue = iter(listing)
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            for folder in queue:
                if failures:
                    return
                work(folder)
        except BaseException as error:
            failures.append(error)

    helpers = [threading.Thread(target=drain) for _ in range(min(_THREADS, os.cpu_count() or 1) - 1)]
    for helper in helpers:
        helper.start()
    drain()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]


class _Copy:
    """One copy, and what it has learnt about the two filesystems."""

    def __init__(self, source: bytes, target: bytes, sealed: int) -> None:
        self.source = source
        self.target = target
        self.sealed = sealed
        # The quick ways to copy, best first. Each is given up when it first fails.
        self.clones_files = True
        self.clones_content = True
        self.in_kernel = True
        self.new_folder_mode: int | None = None
        # The modes that the umask lets through, which saves a chmod for nearly every file.
        self.unmasked: set[int] = set()

    def copy_folder(self, folder: Folder) -> None:
        path = self.target + folder.path
        try:
            os.mkdir(path)
            if self.new_folder_mode is None:
                self.new_folder_mode = stat.S_IMODE(os.stat(path).st_mode)
        except (FileNotFoundError, FileExistsError):
            # Another thread has the parent, and is behind, or had a child, and was ahead.
            os.makedirs(path, exist_ok=True)
            if os.stat(path).st_mode & 0o7777 != folder.mode:
                os.chmod(path, folder.mode | 0o700)
        for name, points_at, mtime in folder.links:
            os.symlink(points_at, path + b"/" + name)
            os.utime(path + b"/" + name, ns=(mtime, mtime), follow_symlinks=False)
        if not folder.files:
            return
        with contextlib.ExitStack() as stack:
            source = self._open(self.source + folder.path, _FOLDER, None, folder.path)
            stack.callback(os.close, source)
            target = os.open(path, _FOLDER)
            stack.callback(os.close, target)
            self._copy_files(folder, source, target)

    def _open(self, name: bytes, flags: int, parent: int | None, shown: bytes) -> int:
        try:
            return os.open(name, flags, dir_fd=parent)
        except OSError as error:
            if error.errno in _GONE:
                raise Changed(shown, "is missing") from None
            raise

    def _copy_files(self, folder: Folder, source: int, target: int) -> None:
        for name, size, mode, mtime in folder.files:
            path = folder.path + b"/" + name
            old = self._open(name, _READ, source, path)
            try:
                found = os.fstat(old)
                same = found.st_size == size and found.st_mode == mode and found.st_mtime_ns == mtime
                if not same or found.st_ctime_ns > self.sealed:
                    raise Changed(path, "has changed")
                if self.clones_files and native.clone_file(old, target, name):
                    os.chmod(name, mode & 0o7777, dir_fd=target)
                    os.utime(name, ns=(mtime, mtime), dir_fd=target)
                    continue
                self.clones_files = False
                new = os.open(name, _CREATE, mode & 0o777, dir_fd=target)
                try:
                    if size and self._copy_content(old, new, size) != size:
                        raise Changed(path, "has changed")
                    if mode not in self.unmasked:
                        if os.fstat(new).st_mode == mode:
                            self.unmasked.add(mode)
                        os.fchmod(new, mode & 0o7777)
                    os.utime(new, ns=(mtime, mtime))
                finally:
                    os.close(new)
            finally:
                os.close(old)

    def _copy_content(self, old: int, new: int, size: int) -> int:
        if self.clones_content and native.clone_content(old, new):
            return size
        self.clones_content = False
        done = 0
        if self.in_kernel:
            try:
                while done < size and (step := native.copy_in_kernel(old, new, size - done)):
                    done += step
            except OSError as error:
                if error.errno in _FULL:
                    raise
                self.in_kernel = False
        while done < size and (data := os.pread(old, min(size - done, 1 << 20), done)):
            done += os.pwrite(new, data, done)
        return done


def has_reflinks(folder: Path) -> bool:
    """Whether copies in this folder share their blocks. It makes one, to see."""
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=folder) as place:
        Path(place, "old").mkdir()
        Path(place, "old/file").write_bytes(bytes(4096))
        job = _Copy(os.fsencode(f"{place}/old/"), os.fsencode(f"{place}/new/"), sys.maxsize)
        job.copy_folder(scan(Path(place, "old"))[0])
    return job.clones_files or job.clones_content
