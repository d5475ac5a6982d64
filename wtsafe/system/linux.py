"""How Linux does what macOS does otherwise. Reach it through `host.native`, and keep `macos.py` in step."""

import contextlib
import fcntl
import functools
import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

NAME = "linux"
# What psutil raises about one process, besides its own errors and OSError.
PSUTIL_ERRORS: tuple[type[Exception], ...] = ()
# Whether one filesystem can be synced alone.
SYNCS_ONE_FILESYSTEM = True
# Whether `fsync` reaches the disk itself, and not just the drive's cache.
FSYNC_IS_ENOUGH = True
# The folders of a home that a scheduled job may be denied.
PRIVATE_FOLDERS: tuple[str, ...] = ()
# Whether `linux_namespaces.py` and `linux_stand_in.py` can be used.
CAN_CONFINE = True

_FICLONE = 0x40049409


def libc() -> str:
    """glibc's name and version. Empty for any other C library."""
    with contextlib.suppress(ValueError, OSError):
        return os.confstr("CS_GNU_LIBC_VERSION") or ""
    return ""


def umask() -> int:
    with contextlib.suppress(OSError):
        if shown := re.search(rb"^Umask:\s*(\d+)", Path("/proc/self/status").read_bytes(), re.MULTILINE):
            return int(shown[1], 8)
    # Some containers don't show it, and then it can be read only by setting it.
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def config_folder(environment: Mapping[str, str]) -> Path:
    """Where programs that follow the system's custom keep a user's settings."""
    return Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def schedulers() -> tuple[str, ...]:
    """The system's schedulers, best first."""
    # A user's timers stop at logout, so a running cron comes first.
    return ("cron", "systemd") if cron_runs() else ("systemd", "cron")


def cron_runs() -> bool:
    import psutil

    return any(process.info["name"] in ("cron", "crond") for process in psutil.process_iter(["name"]))


@functools.cache
def boot_id() -> str:
    """Text that no other start of the machine has. Empty if the system doesn't say."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def seconds_since_boot() -> float:
    """Sleep included."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def mounts_id(*paths: Path) -> str:
    """Text that changes when the machine restarts, or a filesystem that holds one of the paths is mounted anew.

    It is the same in every container on the machine.
    """
    boot = boot_id()
    if not boot:
        import psutil

        boot = str(int(psutil.boot_time()))
    return " ".join([boot, *dict.fromkeys(_mounting(path) for path in paths)])


def _mounting(path: Path) -> str:
    """Linux makes a new folder under /sys/fs each time that it mounts one of these. Empty for any other."""
    with contextlib.suppress(OSError):
        device = next(folder for folder in (path, *path.parents) if os.path.exists(folder)).stat().st_dev
        name = os.path.basename(os.readlink(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
        for kind in ("ext4", "xfs", "f2fs"):
            with contextlib.suppress(FileNotFoundError):
                return str(os.stat(f"/sys/fs/{kind}/{name}").st_ino)
    return ""


def mount_points() -> list[str]:
    with contextlib.suppress(FileNotFoundError), open("/proc/self/mountinfo", "rb") as table:
        return [_unescape(line.split(b" ")[4]) for line in table]
    import psutil

    return [partition.mountpoint for partition in psutil.disk_partitions(all=True)]


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), field))


def mount_of(descriptor: int) -> tuple[int, bytes]:
    """Equal for two open folders only if they are in one mount."""
    # A bind mount of the same filesystem has the same device.
    mount_id = b""
    with contextlib.suppress(FileNotFoundError), open(f"/proc/self/fdinfo/{descriptor}", "rb", 0) as stream:
        mount_id = stream.read(4096).partition(b"mnt_id:")[2].partition(b"\n")[0]
    return os.fstat(descriptor).st_dev, mount_id


def mount_of_entry(name: str, parent: int) -> tuple[int, bytes]:
    """The same for a subfolder of an open folder, even one that may not be read."""
    held = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        return mount_of(held)
    finally:
        os.close(held)


def hold_folder(path: str | Path, parent: int | None = None) -> int:
    """Open a folder only to reach what is in it. Here, it need not allow listing."""
    return os.open(path, os.O_PATH | os.O_DIRECTORY, dir_fd=parent)


@contextlib.contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An address for the socket at `path`. An address has about 100 bytes, and the path may be longer."""
    folder = hold_folder(path.parent)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def clone_file(old: int, folder: int, name: bytes) -> bool:
    """Make a new file that shares the blocks of `old`. False if that can't be done."""
    return False


def clone_content(old: int, new: int) -> bool:
    """Have an empty file share the blocks of `old`. False if that can't be done."""
    try:
        fcntl.ioctl(new, _FICLONE, old)
    except OSError:
        return False
    return True


def copy_in_kernel(old: int, new: int, size: int) -> int:
    """Copy up to `size` bytes between the files' positions, and return how many. OSError if it can't."""
    # An interpreter that was built for an old C library lacks the call.
    if not hasattr(os, "copy_file_range"):
        return 0
    return os.copy_file_range(old, new, size)


def copy_attributes(old: int, new: int) -> None:
    """Extended attributes, as far as the new filesystem takes them."""
    with contextlib.suppress(OSError):
        for name in os.listxattr(old):
            os.setxattr(new, name, os.getxattr(old, name))


def empty_drive_cache(descriptor: int) -> bool:
    """Sync an open file and all that its drive has cached. False if that wasn't done."""
    return False


def sync_filesystem(descriptor: int) -> None:
    """Sync all that anyone wrote to the filesystem of an open folder."""
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def open_files(process: "psutil.Process") -> list[str]:
    # psutil would also stat each file, which hangs on a dead network mount.
    descriptors = f"/proc/{process.pid}/fd"
    return [_link(f"{descriptors}/{name}") for name in os.listdir(descriptors)]


def reads_our_output(process: "psutil.Process", asked_by: int = 0) -> bool:
    """As `sort` and `tee` do in `wtsafe remove x | sort | tee log`."""
    import psutil

    source = _link(f"/proc/{process.pid}/fd/0")
    if not source.startswith("pipe:"):
        return False
    pipes = _output_pipes(os.getpid())
    if not pipes or source in pipes:
        return source in pipes
    # The further commands of a pipeline are in our process group.
    unvisited = {other for other in psutil.pids() if _in_our_group(other, asked_by)}
    while readers := {other for other in unvisited if _link(f"/proc/{other}/fd/0") in pipes}:
        unvisited -= readers
        pipes.update(*map(_output_pipes, readers))
    return source in pipes and _in_our_group(process.pid, asked_by)


def _output_pipes(pid: int) -> set[str]:
    outputs = (_link(f"/proc/{pid}/fd/{number}") for number in (1, 2))
    return {output for output in outputs if output.startswith("pipe:")}


def _in_our_group(pid: int, asked_by: int) -> bool:
    """Or in that of the process for which we run the command, unless that is 0."""
    try:
        return os.getpgid(pid) == os.getpgid(asked_by)
    except OSError:
        return False


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
