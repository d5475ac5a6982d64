"""Marks on the trees that wtsafe has written to, and not yet synced to disk.

A mark is made before the first write, and deleted after the sync. It names the mounts that the writes went
to. While those last, the writes are safe in memory. A mark from earlier mounts means that some may be lost.

A mark is a symbolic link whose target is its record. Filesystems journal that with the link's name, so it
reaches the disk before anything made later, with no sync. A file's content would not.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from wtsafe import parsing
from wtsafe.layout import State
from wtsafe.model import Entry
from wtsafe.state import formats
from wtsafe.system import disk, files, process
from wtsafe.system.host import native

VERSION = 1
# Up to this many files, a sync costs less than a process to do it.
_FEW_FILES = 300
_SYNC_SECONDS = 60

# "checkout" is a whole new tree; "install" is only its included files, dependencies and set-up;
# "nested" is another repository's tree inside it.
Written = Literal["checkout", "install", "nested", "scratch"]


class Mark(msgspec.Struct, frozen=True, kw_only=True):
    """It repeats enough of the tree's entry to replace one that is lost."""

    version: int = VERSION
    mounts: str
    written: Written
    token: str
    branch: str
    path: str
    admin: str
    base: str
    owner: str
    attached: bool
    rescue: str
    setups: int  # how many set-up commands had run before


def mark(state: State, entry: Entry, written: Written) -> None:
    record = Mark(
        mounts=_mounts(state, entry.path),
        written=written,
        token=entry.token,
        branch=entry.branch,
        path=entry.path,
        admin=entry.admin,
        base=entry.base,
        owner=entry.owner,
        attached=entry.attached,
        rescue=entry.rescue,
        setups=len(entry.setup_done),
    )
    text = json.dumps(msgspec.to_builtins(record), separators=(",", ":"))
    link = _folder(state) / f"{entry.token}.{files.new_token()}"
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.symlink(text, link)
    except OSError:  # too long for a link, or the filesystem has none
        files.write_atomic(link, text)


@contextlib.contextmanager
def installing(state: State, entry: Entry, *, detached: bool = False) -> Iterator[None]:
    """Mark a tree while the block prepares it, and then call `sync_soon`."""
    mark(state, entry, "install")
    try:
        yield
    finally:
        sync_soon(state, entry, detached=detached)


@contextlib.contextmanager
def nesting(state: State, entry: Entry | None) -> Iterator[None]:
    """Mark a ready tree while the block makes a nested one in it: if that is in doubt, so is this."""
    if entry is None:
        yield
        return
    detached = is_marked(state, entry.token)
    mark(state, entry, "nested")
    try:
        yield
    finally:
        sync_soon(state, entry, detached=detached)


def is_marked(state: State, token: str) -> bool:
    return bool(_links(state, token))


def is_new_tree(state: State, token: str) -> bool:
    """Whether nothing of this tree has been synced yet, so that its marks say all that is worth keeping."""
    records = map(_read, _links(state, token))
    return any(record and record.written == "checkout" for record in records)


def is_in_doubt(state: State, token: str) -> bool:
    """Whether the machine stopped before what wtsafe wrote to this tree was known to be on disk."""
    return token in in_doubt(state)


def in_doubt(state: State) -> dict[str, list[Mark]]:
    """The marks from before a restart, by their tree's token."""
    found: dict[str, list[Mark]] = {}
    for link in files.children(_folder(state)):
        record = _read(link)
        if record and record.mounts != _mounts(state, record.path):
            found.setdefault(record.token, []).append(record)
    return found


def last_write(state: State, token: str) -> int:
    """When wtsafe finished with a marked tree, in nanoseconds. Later writes are someone else's."""
    return max((link.lstat().st_mtime_ns for link in _links(state, token)), default=0)


def sync_now(state: State, entry: Entry) -> None:
    """Sync the tree if it is marked, and take the marks off."""
    if not is_marked(state, entry.token) or is_in_doubt(state, entry.token):
        return
    branch = [state.common_dir / "refs/heads" / entry.branch] if entry.branch else []
    git_dir = [state.common_dir / "worktrees" / entry.admin] if entry.admin else []
    disk.sync_whole(Path(entry.path), state.registry, *git_dir, *branch)
    clear(state, entry.token)


def sync_soon(state: State, entry: Entry, *, detached: bool = False) -> None:
    """Sync a small tree now, and leave a large one to a detached process. If that fails, the marks stay."""
    with contextlib.suppress(OSError):
        links = _links(state, entry.token)
        if not links or is_in_doubt(state, entry.token):
            return
        for link in links:
            os.utime(link, follow_symlinks=False)
        if detached or files.holds_more_than(Path(entry.path), _FEW_FILES):
            _sync_detached(entry, links)
        else:
            sync_now(state, entry)


def restart_sync(state: State, entry: Entry) -> None:
    """For a ready tree whose detached sync was killed. Its marks would put it in doubt at the next boot."""
    with contextlib.suppress(OSError):
        links = _links(state, entry.token)
        if links and time.time() - last_write(state, entry.token) / 1e9 > _SYNC_SECONDS:
            _sync_detached(entry, links)


def clear(state: State, token: str) -> None:
    links = _links(state, token)
    for link in links:
        link.unlink(missing_ok=True)
    if links:
        disk.sync_entries(_folder(state))


def _sync_detached(entry: Entry, links: list[Path]) -> None:
    # By the folder above, so that the process isn't taken for someone at work in the tree.
    process.detach(disk.__name__, os.path.dirname(entry.path), *map(str, links))


def _mounts(state: State, path: str) -> str:
    return native.mounts_id(state.common_dir, Path(path).parent)


def _links(state: State, token: str) -> list[Path]:
    return [link for link in files.children(_folder(state)) if link.name.startswith(f"{token}.")]


def _read(link: Path) -> Mark | None:
    try:
        text = os.readlink(link) if link.is_symlink() else link.read_text()
        return formats.convert(parsing.json(text), Mark, known=VERSION, source=link)
    except (FileNotFoundError, ValueError):
        return None


def _folder(state: State) -> Path:
    return state.dir / "unsynced"
