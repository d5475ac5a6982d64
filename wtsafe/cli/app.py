"""The root command: finds the subcommand, runs it, and turns errors into messages and exit codes."""

import contextlib
import importlib
import os
import signal
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

import wtsafe
from wtsafe import errors, progress
from wtsafe.cli import output

# Each is a module beside this one. The help lists them in this order.
COMMANDS = (
    *("create", "list", "path", "exec", "shell", "env", "land", "remove", "restore", "gc", "warm", "adopt"),
    *("deps", "leaks", "guard", "override", "watchdog", "agents", "hook", "init", "doctor", "log"),
)


def build(names: Iterable[str] = COMMANDS) -> Any:
    """The command line, with these commands."""
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in names:
        app.add_typer(importlib.import_module(f"wtsafe.cli.{name}").app)
    root = typer.main.get_command(app)
    _keep_summaries_whole(root)
    return root


def _keep_summaries_whole(command: Any) -> None:
    command.short_help = " ".join((command.help or "").partition("\n\n")[0].split())
    for inner in getattr(command, "commands", {}).values():
        _keep_summaries_whole(inner)


class _Terminated(BaseException):
    """SIGTERM or SIGHUP arrived. Like Ctrl-C, it unwinds the command, which ends its children."""

    def __init__(self, number: int) -> None:
        self.number = number


def main(args: list[str]) -> int:
    """Run one command line, and return its exit status."""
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
    except typer.TyperException as error:
        return output.fail(_usage_error(error), as_json=as_json)
    except (errors.WtsafeError, OSError) as error:
        return output.fail(errors.wrap(error), as_json=as_json)
    except KeyboardInterrupt:
        interrupted = errors.WtsafeError("interrupted", "interrupted.", "Run it again to finish.")
        output.fail(interrupted, as_json=as_json)
        return 130


def _run(args: list[str]) -> int:
    # Loading only the command that runs keeps start-up short.
    root = build(args[:1] if args and args[0] in COMMANDS else COMMANDS)
    if "_WTSAFE_COMPLETE" in os.environ:
        root.main(args, prog_name="wtsafe")
    try:
        with root.make_context("wtsafe", list(args) or ["--help"]) as context:
            root.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return 0


def _usage_error(error: Any) -> errors.UsageError:
    context = getattr(error, "ctx", None)
    hint = f"See `{context.command_path if context else 'wtsafe'} --help`."
    if context and context.parent and (inner := getattr(context.command, "commands", None)):
        hint = f"Its commands are {', '.join(inner)}. {hint}"
    return errors.UsageError("usage", error.format_message(), hint)


def _show_version(*, wanted: bool) -> None:
    if wanted:
        output.write(f"wtsafe {wtsafe.__version__}\n")
        raise typer.Exit


def _root(
    *,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Give each coding agent its own checkout and dependencies, and lose nothing.

    Start with:  WT=$(wtsafe create my-branch) && cd "$WT"
    """
