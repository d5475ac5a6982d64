"""Of the files that git doesn't hold, which can certainly be rebuilt and which exist nowhere else."""

import contextlib
import filecmp
import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.deps import handmade
from wtsafe.git import plumbing
from wtsafe.rescue.inventory import Inventory, flagged
from wtsafe.system import files, mover, walk


class IgnoredFiles(NamedTuple):
    rebuildable: list[str]  # dependency folders and caches, which may go once `work` is out of them
    work: list[str]  # what no tool made in those
    unique: list[str]  # ignored files and folders, nested repositories and changed submodules
    minor: list[str]  # empty folders, and copies of the shared checkout's ignored files


def sift(found: Inventory, shared: Path | None, evidence: handmade.Evidence) -> IgnoredFiles:
    rebuildable, work, unique, minor = [], [], set(), []
    pending = [(name, name) for name in found.rest]
    while pending:
        name, top = pending.pop()
        path = found.root / name
        if _is_closed(path) or walk.too_deep(name):
            unique.add(f"{top}/")
        elif found.index.get(name, [""])[0].startswith(plumbing.GITLINK):
            if not _untouched_submodule(path, found.index[name][0].split()[1]):
                unique.add(f"{name}/")
        elif handmade.may_be_rebuildable(path):
            inside = handmade.work_in(found.root, name, evidence)
            if all(mover.can_move(found.root / each) for each in inside):
                rebuildable.append(name)
                work += inside
            else:
                unique.add(f"{name}/")
        elif not mover.is_folder(path):
            if path.is_socket() or f"{top}/" in unique or (shared and _same(path, shared / name)):
                minor.append(name)
            else:
                unique.add(name if name == top else f"{top}/")
        elif path.name == ".git" or os.path.lexists(path / ".git"):
            unique.add(f"{name}/")
        elif inside := os.listdir(path):
            pending += [(f"{name}/{child}", top) for child in inside]
        else:
            minor.append(name)
    return IgnoredFiles(rebuildable, sorted(work), sorted(unique), minor)


def _is_closed(path: Path) -> bool:
    """Whether this is a folder that we can't look into, and so must take to hold work."""
    return mover.is_folder(path) and not os.access(path, os.R_OK | os.X_OK)


def _same(path: Path, other: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_symlink() or other.is_symlink():
            return os.readlink(path) == os.readlink(other)
        # The shared checkout's may lead here through a linked folder.
        return not path.samefile(other) and filecmp.cmp(path, other, shallow=False)
    return False


def _untouched_submodule(path: Path, commit: str) -> bool:
    if not files.children(path):
        return mover.is_folder(path)
    checkout = layout.checkout_at(path)
    # One with its repository inside was cloned there by hand.
    if checkout is None or (path / ".git").is_dir() or not checkout.git_dir.is_dir():
        return False
    git = plumbing.for_checkout(checkout.git_dir, path)
    status = ("status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=all")
    if git.maybe("rev-parse", "HEAD") != commit or git.maybe(*status) != "" or flagged(git):
        return False
    for name, lines in plumbing.entries(git).items():
        if lines[0].startswith(plumbing.GITLINK) and not _untouched_submodule(
            path / name, lines[0].split()[1]
        ):
            return False
    return True
