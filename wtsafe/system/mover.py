"""Moving files and folders so that a kill at any point leaves each one whole, at one end or at both."""

import contextlib
import errno
import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from wtsafe.system import disk, files, mounts, walk
from wtsafe.system.host import native

_COPYING = ".wtsafe-copying"


def transfer(source: Path, target: Path) -> None:
    """Put `source` at `target`, which must be absent. The caller deletes whatever is left at `source`.

    It is a rename where that is possible. Across filesystems it is a copy, which is on disk on return.
    """
    mounts.refuse_within(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, target)


def can_move(path: Path) -> bool:
    """Whether this user may move `path` to another folder. That writes to a folder itself, too."""
    written = [path.parent, path] if is_folder(path) else [path.parent]
    return all(os.access(each, os.W_OK) or each.lstat().st_uid == os.geteuid() for each in written)


def chown_command(*paths: Path) -> str:
    """The command that gives this user what belongs to another, such as a container's files."""
    return shlex.join(["sudo", "chown", "-R", str(os.geteuid()), *map(str, paths)])


def merge(source: Path, target: Path, *, replace: bool, keep: bool = False) -> None:
    """Transfer what is in the folder `source` into `target`; with `keep`, copy it.

    Where both have a file, `replace` decides. What can be neither moved nor copied is raised at the end.
    """
    mounts.refuse_within(source)
    failure = None
    pending = [(item, item.name) for item in files.children(source)]
    while pending:
        item, name = pending.pop()
        place = target / name
        if item.name == _COPYING:
            continue
        if _can_mix(item, place, replace=replace) and not walk.too_deep(name):
            pending += [(inner, f"{name}/{inner.name}") for inner in files.children(item)]
        elif replace or not os.path.lexists(place):
            try:
                _put(item, place, keep=keep)
            except PermissionError as error:
                failure = failure or PermissionError(error.errno, error.strerror, str(item))
    if failure:
        raise failure


def _can_mix(item: Path, place: Path, *, replace: bool) -> bool:
    if not (is_folder(item) and is_folder(place) and os.access(item, os.R_OK | os.X_OK)):
        return False
    # Two repositories don't mix.
    return not (replace and os.path.lexists(item / ".git"))


def _put(item: Path, place: Path, *, keep: bool) -> None:
    files.delete(place)
    # What can't be copied is moved: a socket, or the files of a container's user.
    with contextlib.suppress(PermissionError):
        if keep or not can_move(item):
            copy(item, place)
    if not os.path.lexists(place):
        transfer(item, place)


def copy(source: Path, target: Path, *, durable: bool = True) -> None:
    """Copy with modes, times and links. `target` appears whole or not at all; if `durable`, even in a crash."""
    mounts.refuse_within(source)
    aside = target.with_name(_COPYING)
    target.parent.mkdir(parents=True, exist_ok=True)
    with writable(target.parent):
        files.delete(aside)
        try:
            _copy(source, aside)
            if os.path.lexists(aside):  # a socket has no copy
                if durable:
                    disk.sync_whole(aside)
                os.rename(aside, target)
                if durable:
                    disk.sync_entries(target.parent)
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


def _copy(source: Path, target: Path) -> None:
    depth = 0
    with walk.Cursor(target.parent) as there:
        for step in walk.steps(source):
            if step.error:
                raise step.error
            if step.kind == "leave":
                there.up()
                depth -= 1
            name = step.name if depth else target.name
            if step.kind == "enter":
                os.mkdir(name, 0o700, dir_fd=there.descriptor)
                there.down(walk.open_folder(name, there.descriptor))
                depth += 1
            else:
                _copy_one(step, name, there.descriptor)


def _copy_one(step: walk.Step, name: str, parent: int) -> None:
    """Copy a file, link or pipe, or finish a folder, as `name` in the open folder `parent`."""
    status = os.lstat(step.name, dir_fd=step.parent)
    mode = status.st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(step.name, dir_fd=step.parent), name, dir_fd=parent)
    elif stat.S_ISFIFO(mode):
        os.mkfifo(name, dir_fd=parent)
    elif stat.S_ISREG(mode):
        with (
            open(os.open(step.name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=step.parent), "rb") as old,
            open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as new,
        ):
            shutil.copyfileobj(old, new, 1 << 20)
            native.copy_attributes(old.fileno(), new.fileno())
    elif not stat.S_ISDIR(mode):
        return
    if not stat.S_ISLNK(mode):
        os.chmod(name, stat.S_IMODE(mode), dir_fd=parent)
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=parent, follow_symlinks=False)
