"""The one rule for what may be deleted unrescued: only what an install or a tool made.

A file in a rebuildable folder is a tool's if one of these shows it, and otherwise it is work:

1. It last changed while one of wtsafe's installs or set-up commands ran.
2. It equals its copy in the store entry that the tree was made from.
3. Its ecosystem recognises it: it is what the manager would unpack, or a tool's cache.
"""

import contextlib
import dataclasses
import filecmp
import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps import discover, folders, install_times, tool_state
from wtsafe.deps.ecosystems import tagged_caches
from wtsafe.deps.ecosystems.base import Recogniser
from wtsafe.errors import WtsafeError
from wtsafe.system import mover, walk


class Evidence(NamedTuple):
    """What is known of a tree's installs. An adopted tree, or one from 0.1, may have none."""

    spans: Sequence[install_times.Span] = ()
    stored: Mapping[str, Path] = {}  # for each project's folder, the store's copy of its files


@dataclasses.dataclass(slots=True)
class _Folder:
    name: str
    parent: "_Folder | None"
    spans: Sequence[install_times.Span]
    recognise: Recogniser
    work: list[str] = dataclasses.field(default_factory=list)
    empty_files: list[str] = dataclasses.field(default_factory=list)
    has_tool_files: bool = False
    indivisible: bool = False  # a repository's files make sense only together


def may_be_rebuildable(path: Path) -> bool:
    """Whether `path` is a dependency folder or a cache. Only `work_in` can say that it holds nothing else."""
    if any(path.name == bytecode.folder for bytecode in tool_state.bytecode_kinds()):
        return mover.is_folder(path)
    if folders.is_dependency_folder(path):
        return True
    return mover.is_folder(path) and (folders.is_install(path) or tagged_caches.is_tagged(path))


def work_in(top: Path, name: str, evidence: Evidence, within: str = "") -> list[str]:
    """What no tool made in the rebuildable folder `name` of the checkout `top`, or in its part `within`.

    The paths are relative to `top`, and a folder that holds nothing but work is named as a whole.
    The caller has made sure that nothing is mounted there.
    """
    start = within or name
    if not os.path.lexists(top / start) or (top / name).is_symlink():
        return []
    spans = install_times.covering(evidence.spans, name)
    outermost = _Folder(start, None, spans, _recogniser(top, name, evidence))
    if not mover.is_folder(top / start):
        return [] if _is_tools(f"{top}/{start}", os.lstat(top / start), outermost) else [start]
    in_cache = not folders.is_install(top / name)
    visited = [outermost]
    for folder in visited:
        if in_cache and folder.parent and folders.is_install(top / folder.name):
            folder.recognise = _recogniser(top, folder.name, evidence)
        try:
            visited += _examine(top, folder)
        except FileNotFoundError:
            continue
        except OSError:
            folder.work, folder.indivisible = [folder.name], True
    for folder in reversed(visited):
        _pass_up(top, folder)
    return sorted(outermost.work)


def _examine(top: Path, folder: _Folder) -> list[_Folder]:
    """Sort the folder's own files, and return its subfolders."""
    descriptor = os.open(f"{top}/{folder.name}", os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as listing:
            items = {item.name: item.stat(follow_symlinks=False) for item in listing}
    finally:
        os.close(descriptor)
    if ".git" in items or ("HEAD" in items and "objects" in items):
        folder.indivisible, folder.recognise = True, _is_litter
    subfolders = []
    for own_name, status in items.items():
        as_installed = install_times.includes(folder.spans, status.st_ctime_ns)
        if stat.S_ISDIR(status.st_mode):
            name = f"{folder.name}/{own_name}"
            # Files that were moved in with their folder keep their times, which say nothing here.
            moved_in = not as_installed and status.st_ctime_ns != status.st_mtime_ns
            if walk.too_deep(name):
                folder.work.append(name)
            else:
                subfolders.append(_Folder(name, folder, () if moved_in else folder.spans, folder.recognise))
        elif as_installed or _is_tools(f"{top}/{folder.name}/{own_name}", status, folder):
            folder.has_tool_files = True
        elif status.st_size == 0:
            folder.empty_files.append(f"{folder.name}/{own_name}")
        else:
            folder.work.append(f"{folder.name}/{own_name}")
    return subfolders


def _is_tools(path: str, status: os.stat_result, folder: _Folder) -> bool:
    has_content = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    if not has_content or install_times.includes(folder.spans, status.st_ctime_ns):
        return True
    with contextlib.suppress(OSError, WtsafeError):
        return folder.recognise(path)
    return False


def _pass_up(top: Path, folder: _Folder) -> None:
    # In a package, an empty file may be one that was emptied. A folder of nothing else holds nothing.
    if folder.has_tool_files:
        folder.work += folder.empty_files
    if folder.work:
        whole = folder.indivisible or not folder.has_tool_files
        # Another user's files can leave only inside a folder of ours.
        if whole or not all(mover.can_move(top / name) for name in folder.work):
            folder.work = [folder.name]
    if folder.parent:
        folder.parent.work += folder.work
        folder.parent.has_tool_files |= folder.has_tool_files


def _recogniser(top: Path, name: str, evidence: Evidence) -> Recogniser:
    known = None
    for ecosystem in discover.ECOSYSTEMS:
        known = known or ecosystem.recogniser(top, name)
    if known is None and tagged_caches.is_tagged(top / name):
        known = tagged_caches.recogniser(top / name)

    def made_by_tool(path: str) -> bool:
        return _is_litter(path) or _is_in_store(top, path, evidence) or (known is not None and known(path))

    return made_by_tool


def _is_litter(path: str) -> bool:
    """Bytecode, and what the Finder leaves."""
    folder, name = path.rsplit("/", 2)[1:]
    for bytecode in tool_state.bytecode_kinds():
        # It is written under a name with a number added, then renamed.
        plain = name.rstrip("0123456789").removesuffix(".")
        if folder == bytecode.folder and plain.endswith((bytecode.suffix, *bytecode.other_suffixes)):
            return True
    return name == ".DS_Store"


def _is_in_store(top: Path, path: str, evidence: Evidence) -> bool:
    for folder, stored in evidence.stored.items():
        prefix = os.path.normpath(top / folder) + "/"
        if path.startswith(prefix) and not os.path.islink(path):
            with contextlib.suppress(OSError):
                if filecmp.cmp(path, f"{stored}/{path.removeprefix(prefix)}", shallow=False):
                    return True
    return False
