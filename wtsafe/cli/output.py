"""Results on stdout; progress, warnings and errors on stderr."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from wtsafe.cli import notes
from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Note, Progress

SCHEMA = 1

verbose = False  # set by --verbose

_GAP = 2  # spaces between a table's columns
_PATCH_COLOURS = {"+": 32, "-": 31, "@": 36}  # green, red and cyan, by a line's first character
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mKG]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udc7f\udd00-\udfff]")


class CannotPrint(Exception):
    """Stdout is closed or full. The command's work is done all the same."""


def emit(result: Record, lines: Iterable[str], *, as_json: bool) -> None:
    """Print a result: as JSON, or as these lines."""
    if as_json:
        _json(msgspec.to_builtins(result, enc_hook=str))
    else:
        write("".join(f"{printable(line)}\n" for line in lines))


def emit_path(result: Record, path: object, *, as_json: bool) -> None:
    """Print a result that is a path, exactly: a shell will read it."""
    if as_json:
        emit(result, (), as_json=True)
    else:
        write(f"{path}\n")


def fail(error: WtsafeError, *, as_json: bool) -> int:
    """Print an error, and return its exit code."""
    say(plain(f"wtsafe: {error}"))
    if as_json:
        # The error has been told, and its exit code matters more than a second one about stdout.
        with contextlib.suppress(CannotPrint):
            _json({"error": {"code": error.code, "message": error.message, "hint": error.hint}})
    return error.exit_code


def write(text: str) -> None:
    if sys.stdout is None:
        raise CannotPrint("is closed")
    try:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise CannotPrint("is closed") from None
    except OSError as error:
        raise CannotPrint(f"can't be written ({error.strerror})") from None


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def write_patch(patch: str) -> None:
    """Exactly, for a program such as `git apply`; on a terminal, made safe and coloured."""
    if not is_terminal():
        write(patch)
        return
    colours = {} if os.environ.get("NO_COLOR") else _PATCH_COLOURS
    lines = []
    for line in printable(patch.replace("\r\n", "\n")).split("\n"):
        colour = colours.get(line[:1])
        lines.append(f"\x1b[{colour}m{line}\x1b[m" if colour else line)
    write("\n".join(lines))


def discard_unwritable() -> None:
    """Python flushes both streams as it exits, and would change the exit status if that failed."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str) -> None:
    """A line on stderr. The work goes on if nobody is listening."""
    with contextlib.suppress(OSError):
        if sys.stderr:
            sys.stderr.write(printable(text) + "\n")
            sys.stderr.flush()


def printable(text: str) -> str:
    """`text` with control characters escaped: names and messages from others must not steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def plain(text: str) -> str:
    """A child's output without its colours."""
    return _COLOUR.sub("", text)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], limits: Mapping[int, int] = {}
) -> list[str]:
    """Plain aligned columns. `limits` has the greatest width of some columns, by their index.

    Nothing is cut, so that names can be copied: a wider cell ends the line, and the row goes on below.
    """
    from rich.cells import cell_len

    cells = []
    for values in (header, *rows):
        cells.append([printable(str(value)).replace("\n", " ") for value in values])
    widths = []
    for index, column in enumerate(zip(*cells, strict=True)):
        lengths = [cell_len(cell) for cell in column]
        if index in limits:
            lengths = [length for length in lengths if length <= limits[index]]
        widths.append(max(lengths))
    lines = []
    for row in cells:
        line = ""
        column_start = 0
        for cell, width in zip(row, widths, strict=True):
            overflowed = column_start > 0 and cell_len(line) + _GAP > column_start
            if overflowed:
                lines.append(line)
                line = ""
            line += " " * (column_start - cell_len(line)) + cell
            column_start += width + _GAP
        lines.append(line.rstrip())
    return lines


@contextlib.contextmanager
def progress(*, steps_on_terminal_only: bool = False, few_lines: bool = False) -> Iterator[Progress]:
    """A progress callback. Steps share one live line on a terminal, and are plain lines elsewhere.

    With --verbose, every note is a line, children's output included.
    """
    if verbose:
        yield lambda note: say(notes.as_line(_without_colours(note)))
        return
    live = notes.LiveLine() if _can_redraw() else None

    def print_line(text: str) -> None:
        if not (live and live.print_above(printable(text))):
            say(text)

    few = notes.FewLines(print_line) if few_lines else None

    def show(note: Note) -> None:
        if note.kind == "output":
            if live and note.text.strip():
                live.latest_output = printable(_without_colours(note).text)
        elif note.kind == "step" and live:
            live.begin_step(printable(note.text))
        elif note.kind == "step" and steps_on_terminal_only:
            return
        elif few:
            few.show(note)
        else:
            print_line(notes.as_line(note))

    try:
        yield show
    finally:
        if few:
            few.close()
        if live:
            live.close()


def _can_redraw() -> bool:
    return bool(sys.stderr) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _without_colours(note: Note) -> Note:
    """A child's line as a terminal would leave it."""
    if note.kind != "output":
        return note
    return Note("output", plain(note.text).rpartition("\r")[2])


def _json(fields: dict[str, Any]) -> None:
    write(json.dumps({"schema": SCHEMA, **fields}) + "\n")
