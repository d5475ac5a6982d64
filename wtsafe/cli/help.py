"""The layout of `--help`. Typer's own has one flat list of commands, no examples, and Python's types."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from wtsafe.cli import examples

_NAME_WIDTH = 22  # of an option; a longer one has its text on the next line


def apply(command: Any, name: str = "") -> None:
    """Give this layout to a command, and to those under it."""
    command.short_help = " ".join((command.help or "").partition("\n\n")[0].split())
    command.format_options = functools.partial(_after_description, command, name)
    command.collect_usage_pieces = functools.partial(_usage_pieces, command.collect_usage_pieces)
    for word, inner in getattr(command, "commands", {}).items():
        apply(inner, f"{name} {word}".strip())


def parameter_rows(command: Any, context: Any, kind: str) -> Iterator[tuple[str, str]]:
    """The name and the text of each "argument", or each "option"."""
    for parameter in command.get_params(context):
        if parameter.param_type_name != kind or parameter.hidden:
            continue
        name, text = parameter.get_help_record(context)
        if kind == "argument":
            name = parameter.metavar
        text = re.sub(r"\s*\[default: (.*)\]$", r" Default: \1.", text)
        text = re.sub(r"\s*\[required\]$", " Required." if kind == "option" else "", text)
        yield re.sub(r"[<>]", "", name), text


def _usage_pieces(typers: Callable[[Any], list[str]], context: Any) -> list[str]:
    """Typer puts braces around a required argument."""
    return [re.sub(r"[{}]", "", piece) for piece in typers(context)]


def _after_description(command: Any, name: str, context: Any, formatter: Any) -> None:
    if not name:
        for title, words in examples.GROUPS.items():
            _write_commands(formatter, title, command, name, words)
    elif hasattr(command, "commands"):
        _write_commands(formatter, "Commands", command, name, command.commands)
    else:
        with formatter.section("Examples"):
            for line in examples.of(name):
                formatter.write(f"  {line}\n")
    for title, kind in (("Arguments", "argument"), ("Options", "option")):
        if rows := list(parameter_rows(command, context, kind)):
            with formatter.section(title):
                formatter.write_dl(rows, col_max=_NAME_WIDTH)


def _write_commands(formatter: Any, title: str, group: Any, name: str, words: Iterable[str]) -> None:
    width = max(map(len, group.commands))
    with formatter.section(title):
        for word in words:
            formatter.write_dl([(word.ljust(width), group.commands[word].short_help)])
            # Never wrapped, so that it can be copied.
            example = examples.of(f"{name} {word}".strip())[0]
            formatter.write(f"  {'':{width}}    $ {example}\n")
