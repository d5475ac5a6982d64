"""Deleting without waiting: rename now, and let a detached process do the rest."""

import contextlib
import errno
import os
import shlex
import sys
from pathlib import Path

from wtsafe.system import files, mounts, mover, process


def discard(path: Path, trash: Path) -> None:
    """Make `path` vanish at once. It must hold nothing that anyone wants back."""
    if not os.path.lexists(path):
        return
    try:
        trash.mkdir(parents=True, exist_ok=True)
        os.rename(path, trash / files.new_token())
    except FileNotFoundError:
        return
    except OSError as error:
        # The trash may be on another filesystem, or be another user's.
        if error.errno not in (errno.EXDEV, errno.EACCES):
            raise
        files.delete(path)
        return
    process.detach("wtsafe.system.trash", str(trash))


def empty(trash: Path) -> None:
    for item in files.children(trash):
        # What can't go (a mount, root's files) stays, for `doctor` to report.
        with contextlib.suppress(OSError):
            files.delete(item)


def obstacle(trash: Path) -> str:
    """Why something stays in a trash that has been emptied, with the command that mends it."""
    if mounted := mounts.within(trash):
        return f"something is mounted in it:  {shlex.join(['umount', *map(str, mounted)])}"
    return f"some of it can't be deleted by this user:  {mover.chown_command(*files.children(trash))}"


if __name__ == "__main__":
    empty(Path(sys.argv[1]))
