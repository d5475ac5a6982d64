"""The record of landings, `landings.jsonl`: one JSON object a line. Unlike the event log, it never rotates.

A line is written before the protected branch moves, so that a kill leaves no move unexplained. It therefore
proves nothing alone: the work has landed only if the protected branch has the line's `commit`.
"""

import functools
import json
import os
from pathlib import Path

from wtsafe import parsing
from wtsafe.layout import State
from wtsafe.model import Record
from wtsafe.state import events, formats
from wtsafe.system import disk, files

VERSION = 1


class LandingRecord(Record, frozen=True, kw_only=True):
    version: int = VERSION
    time: str
    branch: str
    source: str  # the branch's tip
    commit: str  # what that became on the protected branch
    onto: str = ""  # the commit that it was put on; unknown in older lines


def append(state: State, record: LandingRecord) -> None:
    """Hold the land lock. The first line brings along the landings that only the event log has."""
    if not state.landings.exists():
        lines = map(_line, [*_in_event_log(state), record])
        files.write_atomic(state.landings, b"".join(lines), durable=True)
        return
    with open(state.landings, "a+b") as stream:
        size = stream.tell()
        if size and os.pread(stream.fileno(), 1, size - 1) != b"\n":
            stream.write(b"\n")  # after a line that a full disk cut short
        stream.write(_line(record))
        stream.flush()
        disk.sync_open_file(stream.fileno())


def read(state: State) -> list[LandingRecord]:
    """Every landing that was begun, oldest first."""
    own = list(read_own(state))
    known = {(record.source, record.commit) for record in own}
    older = [record for record in _in_event_log(state) if (record.source, record.commit) not in known]
    return sorted([*older, *own], key=lambda record: record.time) if older else own


def _line(record: LandingRecord) -> bytes:
    # The standard encoder, because a branch's name need not be UTF-8.
    fields = {name: getattr(record, name) for name in record.__struct_fields__}
    return json.dumps(fields).encode() + b"\n"


def read_own(state: State) -> tuple[LandingRecord, ...]:
    """The same, without those that only the event log has. It is quick to ask again."""
    try:
        content = state.landings.read_bytes()
    except FileNotFoundError:
        return ()
    return _parse(content, state.landings)


@functools.lru_cache(maxsize=1)
def _parse(content: bytes, source: Path) -> tuple[LandingRecord, ...]:
    records = []
    for line in content.splitlines():
        try:
            records.append(formats.convert(parsing.json(line), LandingRecord, known=VERSION, source=source))
        except (ValueError, RecursionError):
            continue  # cut short by a kill, before anything had moved
    return tuple(records)


def _in_event_log(state: State) -> list[LandingRecord]:
    """Version 0.1 kept no other record."""
    return [
        LandingRecord(
            time=str(event.get("time")),
            branch=str(event.get("branch")),
            source=str(event.get("source")),
            commit=str(event.get("commit")),
        )
        for event in events.read(state)
        if event["event"] == "land"
    ]
