"""Running wtsafe as on a Mac. On a real one, these stand in for nothing."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import processes, tools
from tests.support.repos import run

IS_MAC = sys.platform == "darwin"
# For a test that uses `disk`.
DISK_MARKS = [pytest.mark.full] if IS_MAC else [pytest.mark.full, pytest.mark.root]
# A file's name that is not UTF-8, where the disk takes one.
LATIN = "latin-\u00e9" if IS_MAC else "latin-\udce9"

_HERE = Path(__file__).parent


def darwin_variables(folder):
    """With these, a wtsafe command takes its branches for macOS, and notes its calls in `folder/calls`."""
    if IS_MAC:
        return {}
    return {"PYTHONPATH": str(_HERE / "darwin"), "DARWIN_CALLS": str(folder / "calls")}


@contextlib.contextmanager
def disk(folder):
    """A new folder in `folder`, which ignores case and Unicode form."""
    top = folder / "disk"
    top.mkdir()
    if IS_MAC:
        assert (folder / "DISK").exists(), "this Mac's disk is case-sensitive"
        yield top
        return
    python = tools.python_tool("fusepy==3.0.1") / "python"
    library = tools.conda_tool("libfuse=2.9.9").parent / "lib/libfuse.so.2"
    (folder / "storage").mkdir()
    command = [python, "-I", _HERE / "mac_disk.py", folder / "storage", top]
    with subprocess.Popen(command, env={"FUSE_LIBRARY_PATH": str(library)}) as server:
        try:
            processes.wait_for(lambda: os.path.ismount(top) or server.poll() is not None)
            assert os.path.ismount(top), "the stand-in needs /dev/fuse and the right to mount"
            yield top
        finally:
            # Lazily, since a detached process may still be emptying the trash.
            run("umount", "--lazy", top, check=False)
            server.kill()
