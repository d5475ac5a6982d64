"""Filesystem images on loop devices, and copies of them that are what a power cut would leave. Needs root."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from tests.support import processes


def make(image):
    # Large only because wtsafe makes no spare on a small disk.
    _format(image, 3 << 30, "-N", "16384", "-J", "size=4")


def make_large(image):
    """With room for every file of a whole benchmark."""
    _format(image, 64 << 30, "-N", "6000000")


def _format(image, size, *options):
    with open(image, "wb") as stream:
        stream.truncate(size)  # sparse
    lazy = "lazy_itable_init=1,lazy_journal_init=1,nodiscard"
    _run("mkfs.ext4", "-q", *options, "-O", "^resize_inode", "-E", lazy, image)


def copy(image, target):
    # A new file, since another mount namespace may still have the old one mounted.
    _run("cp", "--sparse=always", "--remove-destination", image, target)


@contextlib.contextmanager
def mounted(image, folder, *options):
    """Mount the image for the block. Unmounting frees its loop device too."""
    folder.mkdir(exist_ok=True)
    _run("mount", "-o", ",".join(["loop", "noinit_itable", *options]), image, folder)
    try:
        yield
    finally:
        try:
            processes.wait_for(lambda: _run("umount", folder, check=False) == 0, 60)
        except BaseException:
            _run("umount", "--lazy", folder)
            raise


def cut(image, folder, target, *, commit):
    """Copy the image that is mounted on `folder` as it is at one instant, without what is only in memory.

    With `commit`, the journal is committed first, as happens every five seconds. That is the worst moment:
    every rename and deletion is on disk, and no unsynced content.
    """
    if commit:
        _commit_journal(folder)
    partial = target.with_suffix(".partial")
    while True:
        before = _writes(folder)
        if before is None:
            time.sleep(0.002)
            continue
        copy(image, partial)
        # The copy takes time, so it counts only if the device wrote nothing meanwhile.
        if _writes(folder) == before:
            partial.rename(target)
            return


def _commit_journal(folder):
    descriptor = os.open(folder / "tick", os.O_CREAT | os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, b".")
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _writes(folder):
    """How many writes the device has finished; None while it is at work."""
    device = folder.stat().st_dev
    counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text().split()
    writes, sectors, in_flight = counters[4], counters[6], counters[8]
    return (writes, sectors) if in_flight == "0" else None


def _run(*command, check=True):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert not check or done.returncode == 0, f"{command}: {done.stderr}"
    return done.returncode
