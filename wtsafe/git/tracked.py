"""The tracked files whose names end in certain ways. Git is asked once for each state of the index."""

import functools
import os
from pathlib import Path

from wtsafe import layout
from wtsafe.git.gateway import Git


def ending_in(tree: Path, endings: tuple[str, ...]) -> tuple[str, ...]:
    """Their paths, from `tree`."""
    checkout = layout.checkout_at(tree)
    if checkout is None or not (checkout.git_dir / "index").exists():
        return _ask(Git(tree), endings)
    return _remembered(tree, endings, _state(checkout.git_dir / "index"))


# One create asks several times.
@functools.lru_cache(maxsize=16)
def _remembered(tree: Path, endings: tuple[str, ...], index_state: tuple[int, ...]) -> tuple[str, ...]:
    return _ask(Git(tree), endings)


def _ask(git: Git, endings: tuple[str, ...]) -> tuple[str, ...]:
    # Quicker than a pathspec for each ending.
    wanted = tuple(map(os.fsencode, endings))
    paths = git.run("ls-files", "-z").out.split(b"\0")
    return tuple(os.fsdecode(path) for path in paths if path.endswith(wanted))


def _state(index: Path) -> tuple[int, ...]:
    """Git never edits an index, but puts a new file in its place."""
    status = index.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
