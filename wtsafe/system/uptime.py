"""A measure of elapsed time that setting the clock doesn't change. It holds within one boot."""

import sys
import time
from pathlib import Path

from wtsafe.model import Record


class Uptime(Record, frozen=True):
    boot: str  # empty if the system doesn't say
    seconds: float  # since that boot, sleep included

    def since(self, earlier: "Uptime") -> float | None:
        """The seconds between two readings, or None if they can't be compared."""
        if not self.boot or self.boot != earlier.boot:
            return None
        return max(0, self.seconds - earlier.seconds)


def now() -> Uptime:
    # Linux's monotonic clock stops during sleep. That of macOS goes on.
    clock = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
    return Uptime(_boot_id(), time.clock_gettime(clock))


def _boot_id() -> str:
    if sys.platform == "darwin":
        import ctypes

        value = ctypes.create_string_buffer(64)
        size = ctypes.c_size_t(len(value))
        ctypes.CDLL(None).sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(size), None, 0)
        return value.value.decode()
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
