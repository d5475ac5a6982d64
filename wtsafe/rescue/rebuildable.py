"""Of the files that git doesn't hold, which can certainly be rebuilt and which exist nowhere else."""

import contextlib
import filecmp
import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.deps import folders, tool_state
from wtsafe.git import plumbing
from wtsafe.rescue.inventory import Inventory, flagged
from wtsafe.system import files, mover

_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"


class IgnoredFiles(NamedTuple):
    rebuildable: list[str]
    unique: list[str]  # ignored files and folders, nested repositories and changed submodules
    minor: list[str]  # empty folders, and copies of the shared checkout's ignored files


def sift(found: Inventory, shared: Path | None) -> IgnoredFiles:
    rebuildable, unique, minor = [], set(), []
    pending = [(name, name) for name in found.rest]
    while pending:
        name, top = pending.pop()
        path = found.root / name
        if found.index.get(name, [""])[0].startswith(plumbing.GITLINK):
            if not _untouched_submodule(path, found.index[name][0].split()[1]):
                unique.add(f"{name}/")
        elif is_rebuildable(path):
            rebuildable.append(name)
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
    return IgnoredFiles(rebuildable, sorted(unique), minor)


def is_rebuildable(path: Path) -> bool:
    """A dependency folder or a tagged cache, unless someone has put a repository there."""
    if folders.is_dependency_folder(path):
        return path.is_symlink() or not folders.holds_a_repository(path)
    if not mover.is_folder(path) or os.path.lexists(path / ".git"):
        return False
    # An install that holds work too may still be tagged as a cache.
    if folders.is_install(path):
        return False
    for bytecode in tool_state.bytecode_kinds():
        if path.name == bytecode.folder:
            return all(name.endswith(bytecode.suffix) for name in os.listdir(path))
    tag = path / "CACHEDIR.TAG"
    with contextlib.suppress(OSError):
        if tag.is_file():
            with open(tag, "rb") as stream:
                return stream.read(len(_CACHE_TAG)) == _CACHE_TAG
    return False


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
