"""Deleting without waiting: rename now, and let a detached process do the rest."""

import contextlib
import errno
import os
import sys
from pathlib import Path

from wtsafe.system import files, process


def discard(path: Path, trash: Path) -> None:
    """Make `path` vanish at once. It must hold nothing that anyone wants back."""
    if not os.path.lexists(path):
        return
    trash.mkdir(parents=True, exist_ok=True)
    try:
        os.rename(path, trash / files.new_token())
    except FileNotFoundError:
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        files.delete(path)
        return
    process.detach("wtsafe.system.trash", str(trash))


def empty(trash: Path) -> None:
    for item in files.children(trash):
        # What can't go (a mount, root's files) stays, for `doctor` to report.
        with contextlib.suppress(OSError):
            files.delete(item)


if __name__ == "__main__":
    empty(Path(sys.argv[1]))
