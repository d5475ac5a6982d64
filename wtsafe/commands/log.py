"""Reading the event log."""

import time
from collections.abc import Sequence
from typing import Any

from wtsafe.errors import UsageError
from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import events
from wtsafe.text import parse_duration


class Log(Record, frozen=True):
    events: tuple[dict[str, Any], ...]  # oldest first; each has `time`, `event`, and fields of its own
    total: int  # how many matched, before the limit


@operation
def log(
    *, repo: RepoPath = None, kinds: Sequence[str] = (), since: str | None = None, limit: int = 50
) -> Log:
    """The last `limit` events (0: all): overrides, refusals, landings, removals, the watchdog's alerts.

    `kinds` keeps the events whose names start with one of these. `since` is a duration, such as "2h".
    """
    if limit < 0:
        raise UsageError("bad_limit", f"the limit is {limit}.", "Give a number of events, or 0 for all.")
    oldest = ""
    if since:
        oldest = events.timestamp(max(0, time.time() - parse_duration(since, "--since")))
    prefixes = (kinds,) if isinstance(kinds, str) else tuple(kinds)
    found = []
    for event in events.read(Project.open(repo, despite_config=True).state):
        if prefixes and not str(event["event"]).startswith(prefixes):
            continue
        # Timestamps sort as text.
        if str(event.get("time", "")) >= oldest:
            found.append(event)
    return Log(tuple(found[-limit:]), len(found))
