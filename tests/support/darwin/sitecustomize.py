"""With this folder on PYTHONPATH, a Python on Linux looks like macOS's to wtsafe.

What Linux alone has is taken away, so that any use of it fails. macOS's own calls are imitated, and each
is noted in the file that DARWIN_CALLS names. psutil fails, as it can there, for the process DARWIN_BAD_PID.
"""

import ctypes
import fcntl
import os
import shutil
import subprocess  # noqa: F401 (it picks its way to start children as it loads)
import sys
import sysconfig
import time
from pathlib import Path

import psutil

F_FULLFSYNC = 51
BOOT = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
LINUX_ONLY = (
    *("O_PATH", "O_TMPFILE", "copy_file_range", "getxattr", "listxattr", "setxattr"),
    *("memfd_create", "pidfd_open", "pipe2", "waitid"),
)

real_fcntl, real_library = fcntl.fcntl, ctypes.CDLL


def note(call):
    with open(os.environ["DARWIN_CALLS"], "a") as calls:
        calls.write(f"{call}\n")


class CLibrary:
    def fclonefileat(self, source, folder, name, flags):
        note("fclonefileat")
        clone = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, os.fstat(source).st_mode, dir_fd=folder)
        with open(clone, "wb") as stream:
            stream.write(os.pread(source, os.fstat(source).st_size, 0))
        return 0

    def sysctlbyname(self, name, value, size, new_value, new_size):
        note("sysctlbyname")
        value.value = {b"kern.bootsessionuuid": BOOT}[name]
        return 0


def darwin_fcntl(descriptor, command, *arguments):
    if command != F_FULLFSYNC:
        return real_fcntl(descriptor, command, *arguments)
    note("F_FULLFSYNC")
    return os.fsync(descriptor)


def fail_for_bad_process(method, error):
    real = getattr(psutil.Process, method)

    def failing(process):
        if str(process.pid) == os.environ.get("DARWIN_BAD_PID"):
            note(error.__name__)
            raise error(f"{method} failed")
        return real(process)

    setattr(psutil.Process, method, failing)


def refuse_proc(event, arguments):
    """psutil may go on reading /proc. Not an OSError, which wtsafe might swallow."""
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(("/proc/", "/sys/")):
        caller = sys._getframe(1)
        while caller.f_globals["__name__"].startswith("pathlib"):
            caller = caller.f_back
        assert not caller.f_globals["__name__"].startswith("wtsafe"), f"macOS has no {arguments[0]}"


sysconfig.get_config_vars()  # their file is named after the platform
sys.platform = "darwin"
for name in LINUX_ONLY:
    vars(os).pop(name, None)
del time.CLOCK_BOOTTIME
shutil._copyxattr = lambda *arguments, **options: None
shutil._USE_CP_COPY_FILE_RANGE = False
fcntl.fcntl = darwin_fcntl
ctypes.CDLL = lambda name, **options: real_library(name, **options) if name else CLibrary()
fail_for_bad_process("open_files", RuntimeError)
fail_for_bad_process("environ", SystemError)
sys.addaudithook(refuse_proc)
