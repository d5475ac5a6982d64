"""The root command: has typer parse the command line, and runs the subcommand."""

import importlib
import re
from collections.abc import Iterable
from typing import Annotated, Any

import typer

import wtsafe
from wtsafe import errors
from wtsafe.cli import completion, examples, help, output

COMMANDS = tuple(name for names in examples.GROUPS.values() for name in names)
# The nearest spelling would mislead: for `rm` it is `warm`.
_OTHER_TOOLS_WORDS = {
    **dict.fromkeys(("add", "new", "switch", "checkout"), "create"),
    **dict.fromkeys(("ls", "status"), "list"),
    **dict.fromkeys(("rm", "delete"), "remove"),
    **dict.fromkeys(("prune", "clean"), "gc"),
    "cd": "shell",
    "run": "exec",
    "merge": "land",
    "rebase": "sync",
    "version": "--version",
}


def build(names: Iterable[str] = COMMANDS) -> Any:
    """The command line, with these commands."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in names:
        app.add_typer(importlib.import_module(f"wtsafe.cli.{name}").app)
    root = typer.main.get_command(app)
    _hand_down(next(option for option in root.params if option.name == "verbose"), root)
    help.apply(root)
    return root


def _hand_down(option: Any, group: Any) -> None:
    """Let one of the root's options stand after a command too. The hook reads its own arguments."""
    for name, inner in getattr(group, "commands", {}).items():
        if name != "hook":
            inner.params.append(option)
            _hand_down(option, inner)


def run(args: list[str]) -> int:
    """Returns the exit status."""
    if args and args[0] in _OTHER_TOOLS_WORDS:
        hint = f"Try `wtsafe {_OTHER_TOOLS_WORDS[args[0]]}`, or see `wtsafe --help`."
        raise errors.UsageError("usage", f"No such command {args[0]!r}.", hint)
    first = (completion.finished_words() if completion.is_asked_for() else args)[:1]
    # Loading only the command that runs keeps start-up short.
    root = build(first if first and first[0] in COMMANDS else COMMANDS)
    completion.use_own_zsh_script()
    if completion.is_asked_for():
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
    message = re.sub(r"\s*\n\s*", " ", error.format_message())
    # These are pydantic's words, for programmers.
    message = re.sub(r"Input should be a valid integer.*", "give a whole number.", message)
    return errors.UsageError("usage", message.replace("Value error, ", ""), hint)


def _show_version(*, wanted: bool) -> None:
    if wanted:
        output.write(f"wtsafe {wtsafe.__version__}\n")
        raise typer.Exit


def _set_verbose(*, wanted: bool) -> None:
    if wanted:
        output.verbose = True


def _root(
    *,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            callback=_set_verbose,
            expose_value=False,
            help="Show every step, and what installers and checks print.",
        ),
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Give each coding agent its own checkout and dependencies, and lose nothing.

    \b
    Start with:  WT=$(wtsafe create my-branch) && cd "$WT"
    More on a command:  wtsafe COMMAND -h
    """
