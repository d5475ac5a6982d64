"""Finding mounts. What is mounted in a folder belongs to someone else, and is never entered."""

import contextlib
import errno
import os
import re
import sys
from pathlib import Path

# Through its firmlinks, macOS shows this volume's folders at the top of the filesystem too.
_MACOS_DATA = "/System/Volumes/Data"


def within(path: Path) -> list[Path]:
    """The folders and files that are mounted at or under `path`, innermost first. A link holds none."""
    real = os.path.join(os.path.realpath(path.parent), path.name)
    found = {point for point in _points() if f"{point}/".startswith(f"{real}/")}
    return [path / os.path.relpath(point, real) for point in sorted(found, reverse=True)]


def refuse_within(path: Path) -> None:
    """Raise OSError if anything is mounted at or under `path`."""
    if mounted := within(path):
        raise in_the_way(mounted[0])


def in_the_way(path: Path) -> OSError:
    return OSError(errno.EBUSY, "It is or holds a mount, which has to be unmounted first", str(path))


def identity(descriptor: int) -> tuple[int, bytes]:
    """Equal for two open folders only if they are in one mount."""
    # A bind mount of the same filesystem has the same device. Only Linux has those.
    mount_id = b""
    with contextlib.suppress(FileNotFoundError), open(f"/proc/self/fdinfo/{descriptor}", "rb", 0) as stream:
        mount_id = stream.read(4096).partition(b"mnt_id:")[2].partition(b"\n")[0]
    return os.fstat(descriptor).st_dev, mount_id


def _points() -> list[str]:
    if sys.platform == "linux":
        with contextlib.suppress(FileNotFoundError), open("/proc/self/mountinfo", "rb") as table:
            return [_unescape(line.split(b" ")[4]) for line in table]
    import psutil

    points = [partition.mountpoint for partition in psutil.disk_partitions(all=True)]
    return points + [point.removeprefix(_MACOS_DATA) for point in points if point != _MACOS_DATA]


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), field))
