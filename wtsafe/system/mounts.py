"""Finding mounts. What is mounted in a folder belongs to someone else, and is never entered."""

import errno
import os
from pathlib import Path

from wtsafe import layout
from wtsafe.system.host import native


def within(path: Path) -> list[Path]:
    """The folders and files that are mounted at or under `path`, innermost first. A link holds none."""
    real = os.path.join(layout.real_path(path.parent), path.name)
    found = {point for point in native.mount_points() if f"{point}/".startswith(f"{real}/")}
    return [path / os.path.relpath(point, real) for point in sorted(found, reverse=True)]


def is_same(one: Path, other: Path) -> bool:
    """Whether two folders are in one mount, so that a rename reaches from one into the other."""
    return _mount_of(one) == _mount_of(other)


def _mount_of(folder: Path) -> tuple[int, bytes]:
    descriptor = native.hold_folder(folder)
    try:
        return native.mount_of(descriptor)
    finally:
        os.close(descriptor)


def refuse_within(path: Path) -> None:
    """Raise OSError if anything is mounted at or under `path`."""
    if mounted := within(path):
        raise in_the_way(mounted[0])


def in_the_way(path: Path) -> OSError:
    return OSError(errno.EBUSY, "It is or holds a mount, which has to be unmounted first", str(path))
