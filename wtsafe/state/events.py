"""The append-only event log: one JSON object a line, with `v`, `time` (UTC) and `event`.

The guard's shell hooks append to it too. Importing this loads only the standard library.
"""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

from wtsafe import parsing
from wtsafe.layout import State

VERSION = 1
# A full file becomes `events.jsonl.1`, so the log never takes much more than twice this.
MAX_BYTES = 2 << 20
_MAX_TEXT = 4000


def append(state: State, event: str, **fields: object) -> None:
    """Log an event. A log that can't be written never stops the work."""
    for name, value in fields.items():
        if isinstance(value, str):
            fields[name] = value[:_MAX_TEXT]
    line = json.dumps({"v": VERSION, "time": timestamp(time.time()), "event": event, **fields}, default=str)
    with contextlib.suppress(OSError):
        state.dir.mkdir(exist_ok=True)
        with open(state.events, "a+b", buffering=0) as stream:
            size = stream.tell()
            data = line.encode() + b"\n"
            # After a writer was killed in mid-line, start a new one.
            if size and os.pread(stream.fileno(), 1, size - 1) != b"\n":
                data = b"\n" + data
            stream.write(data)
        if size > MAX_BYTES:
            _rotate(state)


def read(state: State) -> list[dict[str, Any]]:
    """Every event, oldest first. Torn lines are passed over."""
    found = []
    for path in (_previous(state), state.events):
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - 4 * MAX_BYTES))
            for line in stream:
                with contextlib.suppress(ValueError):
                    event = parsing.json(line.decode(errors="replace"), strict=False)
                    if isinstance(event, dict) and "event" in event:
                        found.append(event)
    return found


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _previous(state: State) -> Path:
    return state.events.with_suffix(".jsonl.1")


def _rotate(state: State) -> None:
    from wtsafe.system import locks

    with locks.try_lock(state.lock("events")) as ours:
        if ours and state.events.stat().st_size > MAX_BYTES:
            os.replace(state.events, _previous(state))
