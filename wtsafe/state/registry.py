"""The registry of trees: read without a lock, changed by one locked edit.

Each entry is also copied into its worktree's git folder. That copy proves which worktree the entry
means, and lets a damaged registry be rebuilt whole.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wtsafe import parsing
from wtsafe.errors import UsageError
from wtsafe.layout import ENTRY_FILE, State
from wtsafe.model import Entry
from wtsafe.state import formats, unsynced
from wtsafe.system import files, locks

VERSION = 1
MAX_BYTES = 16 << 20
# A file that was cut at a line's end is still valid TOML.
_END = "\n# end\n"

T = TypeVar("T")


class Registry(msgspec.Struct):
    version: int = VERSION
    protected: str = ""
    # Only where git can't tell: the shared checkout's path, or in a bare layout its git folder's name.
    shared: str = ""
    trees: list[Entry] = []

    def find(self, branch: str) -> Entry | None:
        if not branch:  # several adopted trees can have none
            return None
        return next((entry for entry in self.trees if entry.branch == branch), None)


def read(state: State) -> Registry:
    """The registry. A damaged or lost one is rebuilt in memory, and replaced by the next edit."""
    return _load(state) or _rebuild(state)


def is_damaged(state: State) -> bool:
    return state.registry.exists() and _load(state) is None


@contextlib.contextmanager
def edit(state: State) -> Iterator[Registry]:
    """Change the registry in place. Start no child process meanwhile."""
    with locks.lock(state.lock("registry")):
        registry = _load(state)
        if registry is None:
            registry = _rebuild(state)
            with contextlib.suppress(FileNotFoundError):
                os.rename(state.registry, state.dir / f"registry.damaged-{time.time_ns()}.toml")
        before = set(registry.trees)
        yield registry
        # A tree that is being made is synced as a whole, later.
        changed = set(registry.trees) - before
        durable = not changed or not all(_is_being_made(state, entry) for entry in changed)
        # The copies first: an entry must never name a worktree that doesn't know it.
        _write_copies(state, registry.trees, before, durable=durable)
        files.write_atomic(state.registry, _dump(msgspec.to_builtins(registry)), durable=durable)


def update(state: State, entry: Entry, **changes: Any) -> Entry:
    """Change these fields of the stored entry, keeping whatever others have changed meanwhile."""
    with edit(state) as registry:
        for index, stored in enumerate(registry.trees):
            if stored.token == entry.token:
                registry.trees[index] = msgspec.structs.replace(stored, **changes)
                return registry.trees[index]
    return msgspec.structs.replace(entry, **changes)


def drop(state: State, entry: Entry) -> None:
    with edit(state) as registry:
        registry.trees = [stored for stored in registry.trees if stored.token != entry.token]


def git_dir_of(state: State, entry: Entry) -> Path:
    """The git folder of the entry's worktree. `owns` says whether it still is."""
    return state.common_dir / "worktrees" / entry.admin


def entry_in(git_dir: Path) -> Entry | None:
    """The copy of the entry in a worktree's git folder."""
    return _read_file(git_dir / ENTRY_FILE, Entry)


def owns(entry: Entry, git_dir: Path) -> bool:
    """Whether this worktree is the entry's, and not a later one with the same name."""
    try:
        return f'\ntoken = "{entry.token}"\n'.encode() in (git_dir / ENTRY_FILE).read_bytes()
    except OSError:
        return False


def write_copy(git_dir: Path, entry: Entry, *, durable: bool = True) -> None:
    text = _dump({"version": VERSION, **msgspec.to_builtins(entry)})
    files.write_atomic(git_dir / ENTRY_FILE, text, durable=durable)


def _is_being_made(state: State, entry: Entry) -> bool:
    return entry.phase == "adding" or unsynced.is_new_tree(state, entry.token)


def _write_copies(state: State, entries: list[Entry], before: set[Entry], *, durable: bool) -> None:
    """Copy each entry that is not as it was `before` into its worktree's git folder."""
    had_folder = {(entry.token, entry.admin) for entry in before}
    for entry in entries:
        if entry in before or not entry.admin:
            continue
        git_dir = git_dir_of(state, entry)
        if not git_dir.is_dir():
            continue
        # Git gives the name of a removed worktree's folder to the next one, whose copy must stay.
        if (entry.token, entry.admin) in had_folder and not owns(entry, git_dir):
            continue
        write_copy(git_dir, entry, durable=durable)


def _load(state: State) -> Registry | None:
    return _read_file(state.registry, Registry)


def _rebuild(state: State) -> Registry:
    copies = (entry_in(git_dir) for git_dir in files.children(state.common_dir / "worktrees"))
    return Registry(trees=[entry for entry in copies if entry])


def _read_file(path: Path, record_type: type[T]) -> T | None:
    """The record in a TOML file of ours, or None if the file is missing or damaged."""
    try:
        with open(path, "rb") as stream:
            text = stream.read(MAX_BYTES).decode("utf-8-sig").replace("\r\n", "\n")
        record = formats.convert(parsing.toml(text), record_type, known=VERSION, source=path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return record if _END in text else None


def _dump(data: dict[str, Any]) -> bytes:
    import tomli_w

    text = tomli_w.dumps(data) + _END
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line = text.split("\n")[text.count("\n", 0, error.start)]
        raise UsageError(
            "bad_encoding", f"the registry can't hold {line!a}, which is not UTF-8.", "Give it a UTF-8 name."
        ) from None
