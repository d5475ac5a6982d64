"""The everyday forms of a few commands, read without typer, which takes longer to load than they take to run.

Whatever is not recognised here, every mistake included, is left to typer. Each command loads only its own code.
"""

import os
from collections.abc import Callable
from typing import NamedTuple

from wtsafe.cli import output


class PlainCall(NamedTuple):
    command: str
    arguments: list[str]
    options: dict[str, str]
    as_json: bool


class Form(NamedTuple):
    run: Callable[[PlainCall], None]
    arguments: range  # how many it takes
    options: tuple[str, ...]  # each takes a value; --json is always allowed


def parse(args: list[str]) -> PlainCall | None:
    if not args or args[0] not in _FORMS or "_WTSAFE_COMPLETE" in os.environ:
        return None
    form = _FORMS[args[0]]
    arguments = []
    options = {}
    as_json = False
    words = iter(args[1:])
    for word in words:
        name, has_value, value = word.partition("=")
        if not word.startswith("-"):
            arguments.append(word)
        elif word == "--json":
            as_json = True
        elif name in form.options:
            options[name] = value if has_value else next(words, "")
        else:
            return None
    if len(arguments) not in form.arguments:
        return None
    if any(not value or value.startswith("-") for value in options.values()):
        return None
    return PlainCall(args[0], arguments, options, as_json)


def run(call: PlainCall) -> None:
    _FORMS[call.command].run(call)


def _create(call: PlainCall) -> None:
    from wtsafe.commands.create import create

    repo, owner = call.options.get("--repo"), call.options.get("--owner")
    with output.progress(few_lines=True) as progress:
        created = create(*call.arguments, repo=repo, owner=owner, progress=progress)
    output.emit_path(created, created.path, as_json=call.as_json)


def _path(call: PlainCall) -> None:
    from wtsafe.commands.path import path

    located = path(*call.arguments, repo=call.options.get("--repo"))
    output.emit_path(located, located.path, as_json=call.as_json)


def _remove(call: PlainCall) -> None:
    from wtsafe.commands.remove import remove
    from wtsafe.trees.remove_steps import describe

    repo, owner = call.options.get("--repo"), call.options.get("--owner")
    with output.progress() as progress:
        removed = remove(call.arguments, repo=repo, owner=owner, progress=progress)
    output.emit(removed, describe(removed.results[0]), as_json=call.as_json)


def _list(call: PlainCall) -> None:
    from wtsafe.cli import fleet_table
    from wtsafe.commands.list import list_trees

    repo = call.options.get("--repo")
    fleet = list_trees(repo=repo)
    output.emit(fleet, fleet_table.lines(fleet, repo), as_json=call.as_json)


_FORMS = {
    "create": Form(_create, range(3), ("--repo", "--owner")),
    "path": Form(_path, range(2), ("--repo",)),
    "remove": Form(_remove, range(1, 2), ("--repo", "--owner")),
    "list": Form(_list, range(1), ("--repo",)),
}
