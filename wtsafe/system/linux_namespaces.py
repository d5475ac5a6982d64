"""The Linux system calls behind confinement: namespaces, bind mounts, and Landlock's scope for signals."""

import contextlib
import ctypes
import errno
import os
import signal
import socket
import struct
from collections.abc import Callable
from pathlib import Path

# Calls that were added since Linux 5.1 have the same number on every common architecture.
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF = 444, 446

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_REC, _MS_SLAVE, _MNT_DETACH = 0x4000, 0x80000, 2
_AT_FDCWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH, _MOUNT_ATTR_RDONLY = 1, 4, 1
_PR_SET_PDEATHSIG, _PR_CAPBSET_DROP = 1, 24
_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH = 1, 2
_LANDLOCK_ASK_VERSION, _LANDLOCK_SCOPE_SIGNAL, _LANDLOCK_WITH_SCOPES = 1, 2, 6
_IN_CLOSE_WRITE, _IN_MOVED_TO = 0x8, 0x80

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *args: int | bytes | None, about: Path | None = None) -> int:
    result: int = getattr(_libc, name)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in args))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), str(about) if about else None)
    return result


# Talking to a confined process


def peer_pid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return int(struct.unpack("3i", credentials)[0])


def file_in_memory(name: str) -> int:
    return os.memfd_create(name)


# Namespaces


def open_namespace(pid: int, kind: str) -> int:
    return os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)


def hold_root(pid: int) -> Path:
    """A path to the filesystem as that process sees it, which outlasts the process."""
    handle = os.open(f"/proc/{pid}/root", os.O_PATH)
    return Path(f"/proc/{os.getpid()}/fd/{handle}")


def unshare_mounts_as_root() -> int | None:
    """Enter a mount namespace while keeping root's powers. Returns a group for `map_all_ids` to leave out.

    None, with nothing done, for a process that lacks those powers or has no group to spare.
    """
    first, count = _id_ranges("gid_map")[-1]
    spare = first + count - 1
    if os.geteuid() != 0 or spare == os.getegid():
        return None
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:
        return None
    _keep_mounts_inside()
    return spare


def unshare_user() -> None:
    """Enter a user namespace, whose IDs the parent must then map."""
    _call("unshare", _CLONE_NEWUSER)


def map_all_ids(pid: int, *, without_group: int) -> None:
    """Root has no special power over a file whose group its namespace doesn't know."""
    for name in ("uid_map", "gid_map"):
        lines = []
        for first, count in _id_ranges(name):
            if name == "gid_map" and first + count - 1 == without_group:
                count -= 1
            if count:
                lines.append(f"{first} {first} {count}\n")
        Path(f"/proc/{pid}/{name}").write_text("".join(lines))


def unshare_as_user() -> None:
    """Enter new user and mount namespaces under our own IDs. The power to mount lasts until `exec`."""
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # For user 0, who keeps its powers across `exec`, and could list a folder whatever its mode.
    for capability in (_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH):
        _call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
    _keep_mounts_inside()


def join(namespace: int) -> None:
    _call("setns", namespace, 0)


def _id_ranges(name: str) -> list[tuple[int, int]]:
    rows = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
    return sorted((int(first), int(count)) for first, _, count in rows)


def _keep_mounts_inside() -> None:
    _call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)


def remedy(error: OSError) -> str:
    """What to change on a machine where entering the namespaces, or the first mount, failed like this."""
    if error.errno == errno.ENOSYS:
        return "It needs Linux 5.12 or newer."
    if _setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        return (
            "AppArmor forbids user namespaces. Give wtsafe's interpreter a profile with the rule `userns,`, "
            "or run:  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        )
    if _setting("kernel/unprivileged_userns_clone") == "0":
        return "Allow user namespaces:  sudo sysctl kernel.unprivileged_userns_clone=1"
    if error.errno == errno.ENOSPC:
        return (
            "Allow more namespaces:  sudo sysctl user.max_user_namespaces=15000 user.max_mnt_namespaces=15000"
        )
    return (
        "The system forbids user and mount namespaces. Start a Docker container with "
        "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`; a chroot can't have them."
    )


def _setting(name: str) -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys", name).read_text().strip()
    return ""


# Mounts


def clone(source: Path, *, writable: bool | None) -> Callable[[Path], None]:
    """Copy the mounts at `source` as they are now. Returns the function that puts the copy somewhere.

    With `writable` None, each of them stays as writable as it is.
    """
    flags = _OPEN_TREE_CLONE | os.O_CLOEXEC | _AT_RECURSIVE
    copy = _call("syscall", _OPEN_TREE, _AT_FDCWD, bytes(source), flags, about=source)
    if writable is not None:
        # What someone mounted read-only inside a writable folder stays so.
        depth = 0 if writable else _AT_RECURSIVE
        change = _attributes(writable=writable)
        _call("syscall", _MOUNT_SETATTR, copy, b"", _AT_EMPTY_PATH | depth, change, len(change), about=source)

    def attach(target: Path) -> None:
        _call(
            "syscall",
            _MOVE_MOUNT,
            copy,
            b"",
            _AT_FDCWD,
            bytes(target),
            _MOVE_MOUNT_F_EMPTY_PATH,
            about=target,
        )
        os.close(copy)

    return attach


def bind(source: Path, target: Path, *, writable: bool | None) -> None:
    clone(source, writable=writable)(target)


def unmount(target: Path) -> None:
    """If it is a mount."""
    try:
        _call("umount2", bytes(target), _MNT_DETACH, about=target)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise


def mount_in_memory(target: Path, *, mode: int, group: int | None = None) -> None:
    options = f"mode={mode:o}" if group is None else f"mode={mode:o},gid={group}"
    _call("mount", b"wtsafe", bytes(target), b"tmpfs", 0, options.encode(), about=target)


def make_read_only(mount: Path) -> None:
    """This mount alone, and not those inside it."""
    change = _attributes(writable=False)
    _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, bytes(mount), 0, change, len(change), about=mount)


def _attributes(*, writable: bool) -> bytes:
    to_set, to_clear = (0, _MOUNT_ATTR_RDONLY) if writable else (_MOUNT_ATTR_RDONLY, 0)
    return struct.pack("4Q", to_set, to_clear, 0, 0)


# Signals and events


def can_scope_signals() -> bool:
    try:
        return (
            _call("syscall", _LANDLOCK_CREATE_RULESET, None, 0, _LANDLOCK_ASK_VERSION)
            >= _LANDLOCK_WITH_SCOPES
        )
    except OSError:
        return False


def scope_signals() -> None:
    """From now on, this process and its descendants can signal only each other."""
    # No rules for files: with any, the agent tools' own sandboxes could not mount.
    rules = struct.pack("3Q", 0, 0, _LANDLOCK_SCOPE_SIGNAL)
    ruleset = _call("syscall", _LANDLOCK_CREATE_RULESET, rules, len(rules), 0)
    _call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def die_with_parent(by: signal.Signals) -> None:
    _call("prctl", _PR_SET_PDEATHSIG, by, 0, 0, 0)


def watch_folder(folder: Path) -> int:
    """A descriptor that can be read whenever a file directly in `folder` has been written or replaced."""
    watch = _call("inotify_init1", os.O_CLOEXEC | os.O_NONBLOCK)
    _call("inotify_add_watch", watch, bytes(folder), _IN_CLOSE_WRITE | _IN_MOVED_TO, about=folder)
    return watch
