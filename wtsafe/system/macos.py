"""How macOS does what Linux does otherwise. Reach it through `host.native`. `linux.py` explains each name.

This has run only against the stand-in in `tests/support/darwin/`.
"""

import contextlib
import fcntl
import functools
import os
import stat
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

NAME = "darwin"
# From `open_files` and `environ`, when the process changes or ends as it is being read.
PSUTIL_ERRORS: tuple[type[Exception], ...] = (RuntimeError, SystemError)
SYNCS_ONE_FILESYSTEM = False
FSYNC_IS_ENOUGH = False
PRIVATE_FOLDERS: tuple[str, ...] = ("Desktop", "Documents", "Downloads")
CAN_CONFINE = False

_F_FULLFSYNC = 51
# Through its firmlinks, macOS shows this volume's folders at the top of the filesystem too.
_DATA_VOLUME = "/System/Volumes/Data"
_SHELLS = ("sh", "bash", "dash", "fish", "ksh", "tcsh", "zsh")
# A shell starts the commands of a pipeline within this time.
_PIPELINE_SECONDS = 1

_umask_lock = threading.Lock()


def libc() -> str:
    return ""


def umask() -> int:
    # It can be read only by setting it.
    with _umask_lock:
        mask = os.umask(0o077)
        os.umask(mask)
    return mask


def config_folder(environment: Mapping[str, str]) -> Path:
    return Path.home() / "Library/Application Support"


def schedulers() -> tuple[str, ...]:
    return ("launchd", "cron")


def cron_runs() -> bool:
    # launchd starts it as soon as there is a crontab.
    return True


@functools.cache
def boot_id() -> str:
    import ctypes

    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    _c_library().sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value.decode()


def seconds_since_boot() -> float:
    # Unlike that of Linux, this clock goes on during sleep.
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def mounts_id(*paths: Path) -> str:
    """Nothing tells one mounting from the next, so only a restart shows."""
    import psutil

    return str(int(psutil.boot_time()))


def mount_points() -> list[str]:
    import psutil

    points = [partition.mountpoint for partition in psutil.disk_partitions(all=True)]
    return points + [point.removeprefix(_DATA_VOLUME) for point in points if point != _DATA_VOLUME]


def mount_of(descriptor: int) -> tuple[int, bytes]:
    # There are no bind mounts, so the device tells.
    return os.fstat(descriptor).st_dev, b""


def mount_of_entry(name: str, parent: int) -> tuple[int, bytes]:
    return os.lstat(name, dir_fd=parent).st_dev, b""


def hold_folder(path: str | Path, parent: int | None = None) -> int:
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)


@contextlib.contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """There is no shorter name for it."""
    yield str(path)


def clone_file(old: int, folder: int, name: bytes) -> bool:
    return bool(_c_library().fclonefileat(old, folder, name, 0) == 0)


def clone_content(old: int, new: int) -> bool:
    """Only a whole file can be cloned."""
    return False


def copy_in_kernel(old: int, new: int, size: int) -> int:
    return 0


def copy_attributes(old: int, new: int) -> None:
    """`os` can't read them here, so a move to another filesystem drops them."""


def empty_drive_cache(descriptor: int) -> bool:
    try:
        fcntl.fcntl(descriptor, _F_FULLFSYNC)
    except OSError:  # a network filesystem, say
        return False
    return True


def sync_filesystem(descriptor: int) -> None:
    os.sync()
    empty_drive_cache(descriptor)


def open_files(process: "psutil.Process") -> list[str]:
    # A process that is opening and closing files can fail one reading, and it is just the kind to find.
    with contextlib.suppress(*PSUTIL_ERRORS):
        return [file.path for file in process.open_files()]
    return [file.path for file in process.open_files()]


def reads_our_output(process: "psutil.Process", asked_by: int = 0) -> bool:
    """psutil doesn't show pipes, so this goes by how a shell starts a pipeline.

    Our output is a pipe, and the shell above us started the process just after us, in our process group.
    """
    import psutil

    if not (_is_pipe(1) or _is_pipe(2)):
        return False
    with contextlib.suppress(psutil.Error, OSError, *PSUTIL_ERRORS):
        if os.getpgid(process.pid) != os.getpgid(asked_by):
            return False
        shell = process.parent()
        if shell is None or os.path.basename(shell.exe()) not in _SHELLS:
            return False
        # The command in the pipeline may be a wrapper that started us.
        me = psutil.Process()
        for command in (me, *me.parents()):
            if command.ppid() == shell.pid:
                is_later = (process.create_time(), process.pid) > (command.create_time(), command.pid)
                return is_later and process.create_time() - command.create_time() < _PIPELINE_SECONDS
    return False


def _is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


@functools.cache
def _c_library() -> Any:
    import ctypes

    return ctypes.CDLL(None)
