"""What a command's text can't show: whether the shared checkout changed while it ran."""

import os
from pathlib import Path

from wtsafe.agents import notes, queries
from wtsafe.agents.rules import denials, tool_files
from wtsafe.agents.rules.checkouts import Checkouts, Place

# In wtsafe's state folder: the files that were missing from the shared checkout at the last look.
DELETED_FILE = "shared-deleted.json"
_MAX_NAMED = 10
_SECONDS_FOR_A_LANDING = 2


def report(places: Checkouts, shared: Place, *, since: float, branch_before: str | None) -> str:
    """What to tell the agent whose command began at `since`. Empty if nothing has changed."""
    branch = shared.head()
    if branch not in (branch_before, shared.policy.protected):
        return (
            f"wtsafe: the shared checkout, {shared.root}, moved to {branch or 'a detached HEAD'} while your "
            "command ran, and other agents depend on it. If your command did that, put it back:  "
            + denials.git_command(shared, "switch", shared.policy.protected)
        )
    changed, deleted = _look(shared, since)
    if changed:
        from wtsafe.system import locks

        # A landing replaces files before it moves the branch. Once it is done, they are no changes.
        with locks.try_lock(shared.state.shared_lock, patience=_SECONDS_FOR_A_LANDING) as ours:
            if not ours:
                return ""
            changed, deleted = _look(shared, since)
    if deleted != _deleted_before(shared):
        notes.write(shared.state.dir / DELETED_FILE, paths=deleted)
    if not changed:
        return ""
    names = ", ".join(repr(name[:200]) for name in changed[:_MAX_NAMED])
    if len(changed) > _MAX_NAMED:
        names += f" and {len(changed) - _MAX_NAMED} more"
    carry = denials.create_command(places, shared, "my-branch", "--carry")
    return (
        f"wtsafe: the shared checkout, {shared.root}, changed while your command ran: {names}. Other agents "
        "depend on it. If that was not your command, leave it alone.\n"
        f"If it was, move all that is uncommitted there to a new tree:  {carry}"
    )


def _look(shared: Place, since: float) -> tuple[list[str], list[str]]:
    """The uncommitted paths that have changed since then; and all that are missing."""
    changed, deleted = [], []
    known = set(_deleted_before(shared))
    for name in queries.changes(shared.root):
        path = shared.checkout.root / name
        # A name that ends in a slash is a repository of its own.
        if name.endswith("/") or tool_files.belongs_to_tool(str(path), shared.root):
            continue
        if not os.path.lexists(path):
            deleted.append(name)
            if name in known:
                continue
        if _changed_at(path) > since:
            changed.append(name)
    return changed, deleted


def _deleted_before(shared: Place) -> list[str]:
    return notes.texts(notes.read(shared.state.dir / DELETED_FILE), "paths")


def _changed_at(path: Path) -> float:
    """A deleted file leaves its time on the nearest folder that remains."""
    for each in (path, *path.parents):
        try:
            return each.lstat().st_ctime
        except OSError:
            continue
    return 0
