"""Runs one command line, and turns errors and signals into messages and exit codes."""

import contextlib
import signal
from collections.abc import Iterator

from wtsafe import errors, progress
from wtsafe.cli import output, plain


class _Terminated(BaseException):
    """SIGTERM or SIGHUP arrived. Like Ctrl-C, it unwinds the command, which ends its children."""

    def __init__(self, number: int) -> None:
        self.number = number


def main(args: list[str]) -> int:
    """Run one command line, and return its exit status."""
    output.verbose = False
    try:
        with (
            _signals_as_errors(),
            progress.activity("wtsafe", lambda note: output.say(f"wtsafe: {note.text}")),
        ):
            return _run_and_report(args)
    except output.CannotPrint as why:
        output.say(f"wtsafe: stdout {why}, so the result could not be printed.")
        return 1
    except _Terminated as terminated:
        # Die of the signal after all, as whoever sent it expects.
        signal.raise_signal(terminated.number)
        return 128 + terminated.number
    finally:
        output.discard_unwritable()


@contextlib.contextmanager
def _signals_as_errors() -> Iterator[None]:
    def unwind(number: int, frame: object) -> None:
        raise _Terminated(number)

    # Under nohup, SIGHUP stays ignored.
    caught = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def _run_and_report(args: list[str]) -> int:
    own = args[: args.index("--")] if "--" in args else args
    as_json = "--json" in own
    try:
        return _run(args)
    except BrokenPipeError:  # from the help, which typer prints
        raise output.CannotPrint("is closed") from None
    except (errors.WtsafeError, OSError) as error:
        return output.fail(errors.wrap(error), as_json=as_json)
    except KeyboardInterrupt:
        interrupted = errors.WtsafeError("interrupted", "interrupted.", "Run it again to finish.")
        output.fail(interrupted, as_json=as_json)
        return 130


def _run(args: list[str]) -> int:
    if call := plain.parse(args):
        plain.run(call)
        return 0
    from wtsafe.cli import app  # here, since it loads typer

    return app.run(args)
