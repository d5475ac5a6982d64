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


def refuse_within(path: Path) -> None:
    """Raise OSError if anything is mounted at or under `path`."""
    if mounted := within(path):
        raise in_the_way(mounted[0])


def in_the_way(path: Path) -> OSError:
    return OSError(errno.EBUSY, "It is or holds a mount, which has to be unmounted first", str(path))
