"""Writes the reference pages under docs/ from the code. A test fails when they are out of date."""

import ast
import inspect
import re
import textwrap
import types
import typing
from pathlib import Path

from wtsafe import api
from wtsafe.cli import examples, help
from wtsafe.cli.app import build
from wtsafe.model import Record

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- Everything below is written by scripts/reference.py. -->"
# The page introduces these once.
EVERYWHERE = ("--repo PATH", "--json", "--verbose", "-h, --help", "--help")

# Each command that takes --json, with the functions whose results it prints.
PRINTS = {
    "create": [api.create],
    "list": [api.list_trees],
    "path": [api.path],
    "env": [api.env],
    "diff": [api.diff],
    "stop": [api.stop],
    "sync": [api.sync],
    "land": [api.land],
    "remove": [api.remove],
    "restore": [api.restore, api.rescues, api.drop_rescue],
    "gc": [api.gc],
    "warm": [api.warm],
    "adopt": [api.adopt],
    "deps sync": [api.sync_deps],
    "deps check": [api.check_deps],
    "deps scrub": [api.scrub_deps],
    "leaks": [api.leaks],
    "guard install": [api.guard_install],
    "guard status": [api.guard_status],
    "guard uninstall": [api.guard_uninstall],
    "watchdog run": [api.watchdog_run],
    "watchdog install": [api.watchdog_install],
    "watchdog status": [api.watchdog_status],
    "watchdog pause": [api.watchdog_pause],
    "watchdog uninstall": [api.watchdog_uninstall],
    "agents install": [api.install_agent, api.agent_settings],
    "agents status": [api.agent_status],
    "agents uninstall": [api.uninstall_agent],
    "agents instructions": [api.agent_instructions],
    "init": [api.init, api.default_config],
    "doctor": [api.doctor],
    "log": [api.log],
}


def leaves(command=None, words=()):
    """Every runnable command, by its words."""
    command = command or build()
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    return {
        k: v for name, inner in command.commands.items() for k, v in leaves(inner, (*words, name)).items()
    }


def commands():
    for name, command in leaves().items():
        context = command.context_class(command)
        yield f"## {name}\n"
        yield f"`{' '.join(['wtsafe', name, *command.collect_usage_pieces(context)])}`\n"
        yield re.sub(r"\x08\n(.*)", r"`\1`", inspect.cleandoc(command.help)) + "\n"
        yield "```sh\n" + "\n".join(examples.of(name)) + "\n```\n"
        rows = [row for kind in ("argument", "option") for row in help.parameter_rows(command, context, kind)]
        rows = [(word, text) for word, text in rows if word not in EVERYWHERE]
        if rows:
            yield "| | |\n|---|---|"
            yield from (f"| `{_cell(word)}` | {_cell(text)} |" for word, text in rows)
            yield ""


def json_fields():
    done = {}
    for name, functions in PRINTS.items():
        results = tuple(typing.get_type_hints(function)["return"] for function in functions)
        done.setdefault(results, []).append(name)
    for results, names in done.items():
        yield f"## {', '.join(names)}\n"
        for index, result in enumerate(results):
            yield ("Or:\n\n" if index else "") + "| Field | Type | Note |\n|---|---|---|"
            yield from _fields(result, "", ())
            yield ""


def functions():
    for name in api.__all__:
        if inspect.isfunction(function := getattr(api, name)):
            tree = ast.parse(inspect.getsource(function)).body[0]
            signature = f"{name}({ast.unparse(tree.args)}) -> {ast.unparse(tree.returns)}"
            signature = re.sub(r"=(?=\S)", " = ", signature)
            wrapped = textwrap.fill(re.sub(r"(?<!,) ", "\0", signature), 100, subsequent_indent="    ")
            yield f"### {name}\n\n```python\n{wrapped.replace(chr(0), ' ')}\n```\n\n{inspect.getdoc(function)}\n"


def _fields(record, prefix, above):
    source = inspect.getsource(record)
    for name, kind in typing.get_type_hints(record).items():
        if name in record.__struct_fields__:
            inner = []
            described = _type(kind, inner)
            note = re.search(rf"^    {name}: .*?  # (.*)$", source, re.MULTILINE)
            note = note or re.search(rf"^    # (.*)\n    {name}: ", source, re.MULTILINE)
            yield f"| `{prefix}{name}` | {_cell(described)} | {_cell(note[1]) if note else ''} |"
            for each in inner:
                if each not in (record, *above):
                    step = "[]." if described.startswith("list") else "."
                    yield from _fields(each, prefix + name + step, (record, *above))


def _type(kind, records):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return ", ".join(f"`{value}`" for value in parts)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_type(part, records) for part in parts)
    if origin in (tuple, list):
        return f"list of {_type(parts[0], records)}"
    if isinstance(kind, type) and issubclass(kind, Record):
        records.append(kind)
        return "object"
    names = {
        str: "string",
        Path: "path",
        int: "integer",
        float: "number",
        bool: "boolean",
        type(None): "null",
    }
    return {**names, dict: "object"}[origin or kind]


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def pages():
    """Each page, with the text that it should have."""
    for name, lines in (("commands.md", commands()), ("json.md", json_fields()), ("api.md", functions())):
        introduction = (DOCS / name).read_text().partition(MARK)[0]
        yield DOCS / name, f"{introduction}{MARK}\n\n" + "\n".join(lines).rstrip() + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
