"""The root command: has typer parse the command line, and runs the subcommand."""

import importlib
import os
from collections.abc import Iterable
from typing import Annotated, Any

import typer

import wtsafe
from wtsafe import errors
from wtsafe.cli import output

# Each is a module beside this one. The help lists them in this order.
COMMANDS = (
    *("create", "list", "path", "exec", "shell", "env", "diff", "stop", "sync", "land"),
    *("remove", "restore", "gc", "warm", "adopt"),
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


def run(args: list[str]) -> int:
    """Returns the exit status."""
    # Loading only the command that runs keeps start-up short.
    root = build(args[:1] if args and args[0] in COMMANDS else COMMANDS)
    if "_WTSAFE_COMPLETE" in os.environ:
        root.main(args, prog_name="wtsafe")
    try:
        with root.make_context("wtsafe", list(args) or ["--help"]) as context:
            root.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        raise _usage_error(error) from None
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
