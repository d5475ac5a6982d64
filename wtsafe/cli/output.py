"""Results on stdout; progress, warnings and errors on stderr."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Note, Progress

SCHEMA = 1

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mKG]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def emit(result: Record, as_json: bool, lines: Iterable[str]) -> None:
    """Print a result: as JSON, or as these lines."""
    if as_json:
        _json(msgspec.to_builtins(result, enc_hook=str))
    else:
        write("".join(f"{printable(line)}\n" for line in lines))


def emit_path(result: Record, as_json: bool, path: object) -> None:
    """Print a result that is a path, exactly: a shell will read it."""
    if as_json:
        emit(result, True, ())
    else:
        write(f"{path}\n")


def fail(error: WtsafeError, as_json: bool) -> int:
    say(f"wtsafe: {error}")
    if as_json:
        _json({"error": {"code": error.code, "message": error.message, "hint": error.hint}})
    return error.exit_code


def write(text: str) -> None:
    if sys.stdout is None:
        raise BrokenPipeError
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    """A line on stderr. The work goes on if nobody is listening."""
    with contextlib.suppress(OSError):
        if sys.stderr:
            sys.stderr.write(printable(text) + "\n")
            sys.stderr.flush()


def printable(text: str) -> str:
    """Names and messages come from others, and must not steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def plain(text: str) -> str:
    """A child's output without its colours."""
    return _COLOUR.sub("", text)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], limits: Mapping[int, int] = {}
) -> list[str]:
    """Plain aligned columns. Nothing is cut, so that names can be copied: a cell that is wider than its
    column's limit ends the line, and the row goes on below."""
    from rich.cells import cell_len

    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [
        max(width for width in map(cell_len, column) if width <= limits.get(index, width))
        for index, column in enumerate(zip(*cells, strict=True))
    ]
    lines = []
    for row in cells:
        line, edge = "", 0
        for cell, width in zip(row, widths, strict=True):
            if cell_len(line) + 2 > edge > 0:
                lines.append(line)
                line = ""
            line += " " * (edge - cell_len(line)) + cell
            edge += width + 2
        lines.append(line.rstrip())
    return lines


@contextlib.contextmanager
def progress(*, steps_on_terminal_only: bool = False) -> Iterator[Progress]:
    """A progress callback: a bar on a terminal, plain lines elsewhere."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda note: None if steps_on_terminal_only and note.kind == "step" else say(_line(note))
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = (BarColumn(bar_width=20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def show(note: Note) -> None:
            if note.kind == "step":
                bar.update(task, description=printable(note.text), refresh=True)
            else:
                bar.console.out(printable(_line(note)), highlight=False)

        yield show


def _line(note: Note) -> str:
    if note.kind == "output":
        return "  " + plain(note.text).rpartition("\r")[2]
    return f"wtsafe: {'warning: ' * (note.kind == 'warning')}{note.text}"


def _json(fields: dict[str, Any]) -> None:
    write(json.dumps({"schema": SCHEMA, **fields}) + "\n")
