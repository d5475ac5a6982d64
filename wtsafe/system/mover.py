"""Moving files and folders so that a kill at any point leaves each one whole, at one end or at both."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from wtsafe.system import files

Skip = Callable[[Path], bool]
_COPYING = ".wtsafe-copying"


def transfer(source: Path, target: Path, skip: Skip = lambda path: False) -> None:
    """Put `source` at `target`, which must be absent. The caller deletes whatever is left at `source`.

    It is a rename where that is possible. Across filesystems it is a copy, less the folders to `skip`.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, target, skip)


def merge(source: Path, target: Path, *, replace: bool, keep: bool = False) -> None:
    """Transfer what is in the folder `source` into `target`; with `keep`, copy it.

    Where both have a file, `replace` decides.
    """
    for item in files.children(source):
        place = target / item.name
        if item.name == _COPYING:
            continue
        # Two repositories don't mix.
        if is_folder(item) and is_folder(place) and not (replace and os.path.lexists(item / ".git")):
            merge(item, place, replace=replace, keep=keep)
        elif replace or not os.path.lexists(place):
            files.delete(place)
            # What can't be copied is moved: a socket, or the files of a container's user.
            with contextlib.suppress(PermissionError):
                if keep:
                    copy(item, place)
            if not os.path.lexists(place):
                transfer(item, place)


def copy(source: Path, target: Path, skip: Skip = lambda path: False) -> None:
    """Copy with modes, times and links. `target` appears whole or not at all."""
    aside = target.with_name(_COPYING)
    target.parent.mkdir(parents=True, exist_ok=True)
    with writable(target.parent):
        files.delete(aside)
        try:
            _copy(source, aside, skip)
            if os.path.lexists(aside):  # a socket has no copy
                os.rename(aside, target)
        finally:
            files.delete(aside)


def rename(source: Path, target: Path) -> None:
    """`os.rename`, which read-only folders don't stop."""
    try:
        os.rename(source, target)
    except PermissionError:
        mode = os.lstat(source).st_mode
        with writable(source.parent), writable(target.parent), writable(source):
            os.rename(source, target)
        if stat.S_ISDIR(mode):
            os.chmod(target, stat.S_IMODE(mode))


@contextlib.contextmanager
def writable(folder: Path) -> Iterator[None]:
    mode = os.lstat(folder).st_mode
    closed = stat.S_ISDIR(mode) and not mode & stat.S_IWUSR
    if closed:
        os.chmod(folder, stat.S_IMODE(mode) | stat.S_IWUSR)
    try:
        yield
    finally:
        if closed:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(folder, stat.S_IMODE(mode))


def is_folder(path: Path) -> bool:
    """Whether `path` is a folder, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def reachable(root: Path, relative: str) -> bool:
    """Whether something is at `relative`, and no link has to be followed to get there."""
    return os.path.lexists(root / relative) and all(is_folder(root / name) for name in parents(relative))


def parents(relative: str) -> Iterator[str]:
    """The folders above a relative path, innermost first."""
    while relative := relative.rpartition("/")[0]:
        yield relative


def drop_empty_parents(root: Path, relative: str) -> None:
    with contextlib.suppress(OSError):
        for name in parents(relative):
            os.rmdir(root / name)


def _copy(source: Path, target: Path, skip: Skip) -> None:
    mode = os.lstat(source).st_mode
    if stat.S_ISDIR(mode):
        target.mkdir(mode=0o700)
        for item in files.children(source):
            if not (is_folder(item) and skip(item)):
                _copy(item, target / item.name, skip)
        shutil.copystat(source, target)
    elif stat.S_ISFIFO(mode):
        os.mkfifo(target, stat.S_IMODE(mode))
    elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        shutil.copy2(source, target, follow_symlinks=False)
