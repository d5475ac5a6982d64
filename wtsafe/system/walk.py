"""Walking folders of any depth, with no recursion and no long path, and never into a link or a mount."""

import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from wtsafe.system import mounts
from wtsafe.system.host import native

# macOS takes paths of 1024 bytes. This leaves room for a checkout's or an archive's own path.
_LONGEST_NAME = 600
_TO_LIST = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Step(NamedTuple):
    """`name` is in the open folder `parent`, which is valid until the next step."""

    kind: Literal["file", "enter", "leave", "blocked"]  # a file is anything but a folder
    parent: int
    name: str
    error: OSError | None = None  # why a folder is blocked


def too_deep(relative: str) -> bool:
    """Whether code that works by path must take this folder of a checkout as a whole, and not look inside."""
    return len(os.fsencode(relative)) > _LONGEST_NAME


class Cursor:
    """One open folder that moves down and up, so that depth costs no descriptors."""

    def __init__(self, path: Path) -> None:
        self.descriptor = native.hold_folder(path)
        self._above: list[os.stat_result] = []

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def down(self, opened: int) -> None:
        """Move to a subfolder that has been opened, and take over its descriptor."""
        self._above.append(os.fstat(self.descriptor))
        self._move(opened)

    def up(self) -> None:
        self._move(native.hold_folder("..", self.descriptor))
        if not os.path.samestat(os.fstat(self.descriptor), self._above.pop()):
            raise OSError(errno.ESTALE, "A folder was moved while it was being read")

    def _move(self, opened: int) -> None:
        os.close(self.descriptor)
        self.descriptor = opened


def open_folder(name: str, parent: int) -> int:
    return os.open(name, _TO_LIST, dir_fd=parent)


def steps(top: Path, *, unlock: bool = False) -> Iterator[Step]:
    """Visit `top` and all in it. With `unlock`, our own folders are first made readable and writable."""
    is_folder = stat.S_ISDIR(os.lstat(top).st_mode)
    with Cursor(top.parent) as here:
        mount = native.mount_of(here.descriptor)
        levels = [("", [(top.name, is_folder)])]
        while levels:
            folder, pending = levels[-1]
            if not pending:
                levels.pop()
                if levels:
                    here.up()
                    yield Step("leave", here.descriptor, folder)
                continue
            name, is_folder = pending.pop()
            if not is_folder:
                yield Step("file", here.descriptor, name)
                continue
            try:
                opened, items = _open_and_list(name, here.descriptor, mount, unlock=unlock)
            except FileNotFoundError:
                continue
            except OSError as error:
                yield Step("blocked", here.descriptor, name, error)
                continue
            try:
                yield Step("enter", here.descriptor, name)
            except BaseException:
                os.close(opened)
                raise
            here.down(opened)
            levels.append((name, items))


def _open_and_list(
    name: str, parent: int, mount: tuple[int, bytes], *, unlock: bool
) -> tuple[int, list[tuple[str, bool]]]:
    status = os.lstat(name, dir_fd=parent)
    if unlock and status.st_mode & 0o700 != 0o700 and status.st_uid == os.geteuid():
        _unlock(name, parent, mount)
    opened = open_folder(name, parent)
    try:
        if native.mount_of(opened) != mount:
            raise mounts.in_the_way(Path(name))
        # There is no way back up from a folder that may be listed and not entered.
        os.stat("..", dir_fd=opened)
        with os.scandir(opened) as listing:
            return opened, [(item.name, item.is_dir(follow_symlinks=False)) for item in listing]
    except BaseException:
        os.close(opened)
        raise


def _unlock(name: str, parent: int, mount: tuple[int, bytes]) -> None:
    if native.mount_of_entry(name, parent) == mount:
        os.chmod(name, 0o700, dir_fd=parent)
