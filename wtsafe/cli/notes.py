"""How a command's progress reaches stderr: as lines, as a few lines, or as one live line."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from wtsafe.progress import Note
from wtsafe.text import count

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

# With the path on stdout, that makes eight.
_MOST_LINES = 7
# The rest are saved for warnings, which mostly come last.
_EARLY_LINES = 2
_SLOW_STEP_SECONDS = 3


def as_line(note: Note) -> str:
    if note.kind == "output":
        return f"  {note.text}"
    if note.kind == "warning":
        return f"wtsafe: warning: {note.text}"
    return f"wtsafe: {note.text}"


class FewLines:
    """Prints a create's notes in a few lines, since an agent pays for each. A warning or a wait always shows."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._used = 0
        self._held: list[str] = []
        self._timer: threading.Timer | None = None

    def show(self, note: Note) -> None:
        if note.kind == "step":
            self._cancel_timer()
        if note.kind == "warning" or note.waiting or self._used < _EARLY_LINES:
            self._print(note)
        elif note.kind == "info":
            self._held += as_line(note).splitlines()
        elif self._used == _EARLY_LINES:
            # One more step gets a line: the first that keeps the caller waiting.
            self._timer = threading.Timer(_SLOW_STEP_SECONDS, self._print, [note])
            self._timer.start()

    def _print(self, note: Note) -> None:
        self._used += note.text.count("\n") + 1
        self._say(as_line(note))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()

    def close(self) -> None:
        self._cancel_timer()
        room = max(1, _MOST_LINES - self._used)
        lines = self._held
        if len(lines) > room:
            lines = lines[: room - 1] + _into_a_log(lines[room - 1 :])
        for line in lines:
            self._say(line)


def _into_a_log(lines: list[str]) -> list[str]:
    """What to print in their place."""
    from wtsafe.system.logs import OutputLog

    with contextlib.closing(OutputLog("notes", "Notes for which a command's output had no room.")) as log:
        for line in lines:
            log.write(line)
    if log.path is None:
        return lines
    return [f"wtsafe: {count(len(lines), 'more note')} in {log.path}"]


class LiveLine:
    """One line on a terminal: the time so far, the step, and its child's latest words. It leaves no trace."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._started = time.monotonic()
        self._step = ""
        self.latest_output = ""

    def begin_step(self, text: str) -> None:
        self._step, self.latest_output = text, ""
        if self._live is None:
            # Here, so that a command with no steps doesn't load it.
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._render,
                refresh_per_second=8,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.refresh()

    def print_above(self, line: str) -> bool:
        """False if there is no live line yet. It is never wrapped, so that a command in it can be copied."""
        if self._live:
            self._live.console.out(line, highlight=False)
        return self._live is not None

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _render(self) -> "Text":
        from rich.text import Text

        elapsed = time.monotonic() - self._started
        frames = "|/-\\"
        words = " ".join(f"{frames[int(elapsed * 8) % len(frames)]} {elapsed:.0f}s {self._step}".split())
        latest = " ".join(self.latest_output.split())
        return Text.assemble(words, (f"  {latest}", "dim"), no_wrap=True, overflow="ellipsis")
