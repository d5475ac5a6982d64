"""What differs from one machine to the next."""

import contextlib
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
