"""What the watchdog remembers between passes, in `watchdog.json`. Times are seconds since the epoch."""

import contextlib
import json
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from wtsafe import parsing
from wtsafe.layout import State
from wtsafe.state import formats
from wtsafe.system import files, locks

VERSION = 1
MAX_BYTES = 8 << 20
# Anything else can't be shown as a date, and counts as damage.
Time = Annotated[float, msgspec.Meta(ge=0, le=2e11)]


class Incident(msgspec.Struct):
    """Something wrong, from the pass that finds it to the first pass that doesn't."""

    kind: str
    since: Time
    summary: str = ""
    branch: str = ""
    alerted: bool = False
    repair_began: Time = 0.0  # set until its outcome is recorded, so that a kill loses no alert
    fingerprint: str = ""  # for edits: which files...
    changed_at: Time = 0.0  # ...and when that last changed


class Unsent(msgspec.Struct):
    id: str
    event: dict[str, Any]
    delivered: list[str] = []  # the notifiers that have had it


class Memory(msgspec.Struct):
    version: int = VERSION
    paused_at: Time = 0.0
    paused_until: Time = 0.0
    last_run: Time = 0.0  # when the last pass that finished began
    last_error: str = ""
    scheduler: str = ""
    scheduled_at: Time = 0.0
    protected: str = ""
    tip: str = ""  # where the last pass saw that branch
    parked: str = ""  # the commit at which a detached shared checkout is no drift
    incidents: dict[str, Incident] = {}
    unsent: list[Unsent] = []


def read(state: State) -> Memory:
    """The stored memory. A damaged file is an empty one: every incident is then found anew, with its full grace."""
    try:
        with open(state.watchdog, "rb") as stream:
            data = parsing.json(stream.read(MAX_BYTES))
        formats.refuse_newer(data, known=VERSION, source=state.watchdog)
        return msgspec.convert(data, Memory)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):
        return Memory()


def write(state: State, memory: Memory) -> None:
    """Save the memory. Call it only inside `edit`, which holds the lock."""
    # The standard encoder, because file names need not be UTF-8.
    files.write_atomic(state.watchdog, json.dumps(msgspec.to_builtins(memory), indent=1) + "\n", durable=True)


@contextlib.contextmanager
def edit(state: State) -> Iterator[Memory]:
    """Change the memory in place, under a lock.

    A pass holds the lock while it looks and repairs, so once `pause` has returned, nothing is moved.
    """
    with locks.lock(state.lock("watchdog-memory")):
        memory = read(state)
        yield memory
        write(state, memory)
