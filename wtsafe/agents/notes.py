"""The small JSON files in which the hook remembers things between calls.

They are hints: one that is lost, damaged or from a newer wtsafe counts as absent, and a newer one is never
replaced.
"""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

from wtsafe.layout import State

VERSION = 1
FOLDER = "calls"  # in wtsafe's state folder
_MAX_BYTES = 1 << 20
_KEEP_SECONDS = 7 * 24 * 3600


def of_agent(state: State, name: str) -> Path:
    """Where the note about a session or a sub-agent is."""
    safe = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in name[-150:])
    return state.dir / FOLDER / f"{safe or 'unnamed'}.json"


def drop_old(state: State) -> None:
    """Forget the agents that have not been heard of for a week."""
    with contextlib.suppress(OSError):
        for item in os.scandir(state.dir / FOLDER):
            if time.time() - item.stat().st_mtime > _KEEP_SECONDS:
                os.unlink(item)


def read(path: Path) -> dict[str, Any]:
    """The note's fields. Empty if there is none that this version can read."""
    fields = _load(path)
    return fields if fields.get("version") == VERSION else {}


def texts(note: dict[str, Any], name: str) -> list[str]:
    """The field `name`, which holds a list of strings."""
    value = note.get(name)
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def write(path: Path, **fields: object) -> None:
    """Replace the note whole. Where the git folder is read-only, as in a sandbox, nothing is remembered."""
    stored = _load(path).get("version")
    if isinstance(stored, int) and stored > VERSION:
        return
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    with contextlib.suppress(OSError):
        if path.parent.name == FOLDER:
            path.parent.mkdir(exist_ok=True)
        staged.write_text(json.dumps({"version": VERSION, **fields}) + "\n")
        os.replace(staged, path)


def changed_at(path: Path) -> float:
    """When the note was last written, by the filesystem's clock. 0 if there is none."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _load(path: Path) -> dict[str, Any]:
    try:
        with open(path, "rb") as stream:
            fields = json.loads(stream.read(_MAX_BYTES))
    except (OSError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}
