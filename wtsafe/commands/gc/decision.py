"""What `gc` decided about one thing."""

from typing import Literal

from wtsafe.model import Record

Kind = Literal["tree", "branch", "store", "spare", "rescue", "debris"]


class Decision(Record, frozen=True):
    kind: Kind
    name: str
    action: Literal["removed", "would_remove", "kept", "failed"]
    reason: str
    freed: int = 0  # bytes
    rescue: str | None = None  # the ID of what was rescued from a tree
    restore_command: str | None = None


def gone(kind: Kind, name: str, reason: str, size: int, *, dry_run: bool) -> Decision:
    return Decision(kind, name, "would_remove" if dry_run else "removed", reason, size)
