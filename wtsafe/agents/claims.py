"""Which agent sessions a tree belongs to: the one that made it or first wrote in it, and those started in it.

A claim is not the tree's owner. Only the hook reads it, so no command refuses a person because of it.
"""

import contextlib
import os
import time
from pathlib import Path

from wtsafe.agents import notes
from wtsafe.layout import State

FILE = "wtsafe-sessions.json"  # in the tree's git folder
QUIET_SECONDS = 3600  # with no call in the tree for this long, its sessions count as finished
_MAX_SESSIONS = 50


def sessions(git_dir: Path) -> list[str]:
    return notes.texts(notes.read(git_dir / FILE), "sessions")


def add(git_dir: Path, session: str) -> None:
    """Let the session work in the tree beside those that do, and note that the tree is in use."""
    others = [each for each in sessions(git_dir) if each != session]
    notes.write(git_dir / FILE, sessions=[*others, session][-_MAX_SESSIONS:])


def hand_over(git_dir: Path, session: str) -> None:
    """A session without a name, as OpenCode's first plugin sends, leaves the tree open to all."""
    notes.write(git_dir / FILE, sessions=[session] if session else [])


def release(git_dir: Path, session: str) -> None:
    notes.write(git_dir / FILE, sessions=[each for each in sessions(git_dir) if each != session])


def mark_finished(git_dir: Path) -> None:
    """The tree stays closed to a stray write, and goes to whoever asks for it by name."""
    with contextlib.suppress(OSError):
        os.utime(git_dir / FILE, (1, 1))


def is_finished(git_dir: Path) -> bool:
    return time.time() - notes.changed_at(git_dir / FILE) > QUIET_SECONDS


def note_start_in_shared(state: State, session: str) -> None:
    notes.write(notes.of_agent(state, f"{session}-start"))


def started_in_shared(state: State, session: str) -> bool:
    """Such a session was not put in the tree where it stands: it went there by `cd` or `workdir`."""
    return bool(notes.read(notes.of_agent(state, f"{session}-start")))
