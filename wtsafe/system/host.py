"""What differs from one machine to the next."""

import contextlib
import functools
import getpass
import os
import re
import threading
from pathlib import Path

_umask_lock = threading.Lock()


def libc() -> str:
    with contextlib.suppress(ValueError, OSError):
        return os.confstr("CS_GNU_LIBC_VERSION") or ""
    return ""


def mounts_id(*paths: Path) -> str:
    """Text that changes when the machine restarts, or a filesystem that holds one of the paths is mounted anew.

    It is the same in every container on the machine.
    """
    return " ".join([_boot_id(), *dict.fromkeys(_mount_id(path) for path in paths)])


@functools.cache
def _boot_id() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    import psutil

    return str(int(psutil.boot_time()))


def _mount_id(path: Path) -> str:
    """Linux makes a new folder under /sys/fs each time that it mounts one of these. Empty for any other."""
    with contextlib.suppress(OSError):
        device = next(folder for folder in (path, *path.parents) if os.path.exists(folder)).stat().st_dev
        name = os.path.basename(os.readlink(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
        for kind in ("ext4", "xfs", "f2fs"):
            with contextlib.suppress(FileNotFoundError):
                return str(os.stat(f"/sys/fs/{kind}/{name}").st_ino)
    return ""


def umask() -> int:
    with contextlib.suppress(OSError):
        if shown := re.search(rb"^Umask:\s*(\d+)", Path("/proc/self/status").read_bytes(), re.MULTILINE):
            return int(shown[1], 8)
    # Elsewhere it can be read only by setting it.
    with _umask_lock:
        mask = os.umask(0o077)
        os.umask(mask)
    return mask


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())
