"""The everyday forms of `create` and `path`, read without typer, which takes longer to load than they take to run.

Whatever is not recognised here, every mistake included, is left to typer.
"""

import os
from typing import NamedTuple

from wtsafe.cli import output


class Form(NamedTuple):
    most_arguments: int
    options: tuple[str, ...]  # each takes a value; --json is always allowed


class PlainCall(NamedTuple):
    command: str
    arguments: list[str]
    options: dict[str, str]
    as_json: bool


_FORMS = {
    "create": Form(2, ("--repo", "--owner")),
    "path": Form(1, ("--repo",)),
}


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
    if len(arguments) > form.most_arguments:
        return None
    if any(not value or value.startswith("-") for value in options.values()):
        return None
    return PlainCall(args[0], arguments, options, as_json)


def run(call: PlainCall) -> None:
    repo = call.options.get("--repo")
    if call.command == "create":
        from wtsafe.commands.create import create

        with output.progress() as progress:
            created = create(*call.arguments, repo=repo, owner=call.options.get("--owner"), progress=progress)
        output.emit_path(created, created.path, as_json=call.as_json)
    else:
        from wtsafe.commands.path import path

        located = path(*call.arguments, repo=repo)
        output.emit_path(located, located.path, as_json=call.as_json)
