"""The registry of trees: read without a lock, changed by one locked edit.

Each entry is also copied into its worktree's git folder. That copy proves which worktree the entry
means, and lets a damaged registry be rebuilt whole.
"""

import contextlib
import functools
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


# The content that each registry file last had, and its meaning. Every read looks at the file, but a
# command reads it many times, and parsing TOML is slow.
_last_seen: dict[Path, tuple[bytes, Registry]] = {}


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
        content = _dump_registry(registry)
        files.write_atomic(state.registry, content, durable=durable)
        _last_seen[state.registry] = (content, _copy(registry))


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
    path = git_dir / ENTRY_FILE
    return _parse(_content(path), Entry, path)


def owns(entry: Entry, git_dir: Path) -> bool:
    """Whether this worktree is the entry's, and not a later one with the same name."""
    try:
        return f'\ntoken = "{entry.token}"\n'.encode() in (git_dir / ENTRY_FILE).read_bytes()
    except OSError:
        return False


def write_copy(git_dir: Path, entry: Entry, *, durable: bool = True) -> None:
    text = _toml({"version": VERSION, **msgspec.to_builtins(entry)})
    files.write_atomic(git_dir / ENTRY_FILE, _encode(text), durable=durable)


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
    content = _content(state.registry)
    seen, registry = _last_seen.get(state.registry, (None, None))
    if content != seen:
        registry = _parse(content, Registry, state.registry)
    if registry is None:
        return None
    _last_seen[state.registry] = (content, registry)
    return _copy(registry)


def _copy(registry: Registry) -> Registry:
    return msgspec.structs.replace(registry, trees=list(registry.trees))


def _rebuild(state: State) -> Registry:
    copies = (entry_in(git_dir) for git_dir in files.children(state.common_dir / "worktrees"))
    return Registry(trees=[entry for entry in copies if entry])


def _content(path: Path) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(MAX_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return b""


def _parse(content: bytes, record_type: type[T], source: Path) -> T | None:
    """The record in a TOML file of ours, or None if the file is missing or damaged."""
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        record = formats.convert(parsing.toml(text), record_type, known=VERSION, source=source)
    except ValueError:
        return None
    return record if _END in text else None


def _dump_registry(registry: Registry) -> bytes:
    fields = msgspec.structs.asdict(registry)
    if registry.trees:
        del fields["trees"]
    return _encode("\n".join([_toml(fields), *map(_entry_table, registry.trees)]))


@functools.lru_cache(maxsize=4096)
def _entry_table(entry: Entry) -> str:
    """One `[[trees]]` table. An edit leaves most of them as they were."""
    return _toml({"trees": [msgspec.to_builtins(entry)]})


def _toml(data: dict[str, Any]) -> str:
    import tomli_w

    return tomli_w.dumps(data)


def _encode(text: str) -> bytes:
    try:
        return (text + _END).encode()
    except UnicodeEncodeError as error:
        line = text.split("\n")[text.count("\n", 0, error.start)]
        raise UsageError(
            "bad_encoding", f"the registry can't hold {line!a}, which is not UTF-8.", "Give it a UTF-8 name."
        ) from None
