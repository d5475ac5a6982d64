"""An index of the store by family, to find an entry whose exact key differs from the project's.

A family's folder has a note for each entry, named by the digest of its essentials. The index is only a
cache: an entry that it lacks, such as one of release 0.1, is added when it is next used.
"""

import contextlib
import re
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.store import key
from wtsafe.deps.store.key import StoreKey
from wtsafe.layout import Storage
from wtsafe.system import files

# Each one costs the parsing of a lockfile.
_MOST_RELATIVES = 8


def best_key(project: Subproject, storage: Storage, wanted: StoreKey) -> str:
    """The exact key, unless only another entry holds the very same install."""
    if (storage.store / wanted.exact).is_dir():
        return wanted.exact
    note = _note(project, storage, wanted)
    equivalent = _entry_in(note, storage) if note else None
    return equivalent.name if equivalent else wanted.exact


def add(project: Subproject, storage: Storage, wanted: StoreKey, name: str) -> None:
    """Record that the entry `name` serves this project."""
    note = _note(project, storage, wanted)
    if note and not _entry_in(note, storage):
        with contextlib.suppress(OSError):
            files.write_atomic(note, name, durable=False)


def relatives(storage: Storage, family: str) -> list[str]:
    """The keys of the family's entries that were used last."""
    last_used = {}
    for note in _folder(storage, family).glob("[0-9a-f]*"):
        with contextlib.suppress(OSError):
            if entry := _entry_in(note, storage):
                last_used[entry.name] = entry.stat().st_mtime
            else:
                note.unlink()
    return sorted(last_used, key=last_used.__getitem__, reverse=True)[:_MOST_RELATIVES]


def _note(project: Subproject, storage: Storage, wanted: StoreKey) -> Path | None:
    essentials = project.ecosystem.essentials(project)
    if essentials is None:
        return None
    return _folder(storage, wanted.family) / key.digest([essentials, wanted.present])


def _entry_in(note: Path, storage: Storage) -> Path | None:
    with contextlib.suppress(OSError, ValueError):
        name = note.read_text()
        if re.fullmatch(r"[0-9a-f]{32}", name) and (storage.store / name).is_dir():
            return storage.store / name
    return None


def _folder(storage: Storage, family: str) -> Path:
    return storage.store / "families-1" / family
