"""Getting a repository's objects and refs onto the disk, whoever wrote them.

By default git syncs no loose object and no ref. So an agent's commit can be lost to a power cut for half a
minute, in which the files of its tree are the only safe copy.
"""

import contextlib
import os
import re
from pathlib import Path

from wtsafe.git.repository import Repository
from wtsafe.layout import State
from wtsafe.system import disk, files

_FOLDERS = ("objects", "refs", "reftable", "lfs/objects")
_FILES = ("packed-refs", "config")
_FILES_OF_A_CHECKOUT = ("HEAD", "index")
# Some filesystems keep times to the second, or to two.
_MARGIN_NS = 2 * 10**9


def sync_repository(common_dir: Path) -> None:
    """Sync the objects, refs and indexes that have changed since the last call."""
    stamp = State(common_dir).dir / "synced"
    began = _now(stamp.parent)
    since = 0
    with contextlib.suppress(OSError):
        status = stamp.stat()
        # Otherwise the clock was set back.
        if status.st_ctime_ns <= began:
            since = status.st_mtime_ns - _MARGIN_NS
    paths = [common_dir / name for name in _FILES]
    for git_dir in (common_dir, *files.children(common_dir / "worktrees")):
        paths += [git_dir / name for name in _FILES_OF_A_CHECKOUT if _changed(f"{git_dir}/{name}", since)]
    for name in _FOLDERS:
        paths += _new_files(common_dir / name, since)
    disk.sync_paths(paths)
    with contextlib.suppress(OSError):
        stamp.touch()
        os.utime(stamp, ns=(began, began))


def sync_ref(git_dir: Path, name: str) -> None:
    """Sync one ref. Git syncs at most its content, and not the rename that gives it its name."""
    disk.sync_paths([git_dir / name, git_dir / "reftable/tables.list"])


def loose_objects(common_dir: Path) -> dict[str, int]:
    """The size of each loose object's file, by its ID."""
    sizes = {}
    for folder in files.children(common_dir / "objects"):
        if len(folder.name) != 2:
            continue
        with contextlib.suppress(FileNotFoundError), os.scandir(folder) as items:
            for item in items:
                # Git's temporary files start empty.
                if not item.name.startswith("tmp_"):
                    with contextlib.suppress(FileNotFoundError):
                        sizes[folder.name + item.name] = item.stat().st_size
    return sizes


def drop_empty_objects(common_dir: Path) -> list[str]:
    """Delete the empty objects that a power cut leaves. Git takes one for stored, and won't store it again."""
    empty = [oid for oid, size in loose_objects(common_dir).items() if size == 0]
    for oid in empty:
        (common_dir / "objects" / oid[:2] / oid[2:]).unlink(missing_ok=True)
    return empty


def last_logged(repo: Repository, ref: str) -> str | None:
    """The latest commit in a ref's log that can still be read. Git won't show the log of a broken ref."""
    try:
        log = (repo.common_dir / "logs" / ref).read_text(errors="replace")
    except OSError:
        return None
    logged = re.findall(r"^[0-9a-f]+ ([0-9a-f]+) ", log, re.MULTILINE)
    return next(filter(None, map(repo.commit, reversed(logged))), None)


def _now(folder: Path) -> int:
    """The time by the filesystem's own clock, which on a network may not be ours. 0 if it won't say."""
    with contextlib.suppress(OSError):
        os.utime(folder)
        return folder.stat().st_mtime_ns
    return 0


def _new_files(top: Path, since: int) -> list[Path]:
    found = []
    for folder, _, names in os.walk(top):
        # Git puts every file in place by a rename or a link, which changes the folder too.
        if _changed(folder, since):
            found.append(Path(folder))
            found += [Path(folder, name) for name in names if _changed(f"{folder}/{name}", since)]
    return found


def _changed(path: str, since: int) -> bool:
    try:
        return os.lstat(path).st_ctime_ns >= since
    except OSError:
        return False
