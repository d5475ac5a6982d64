"""What programs can rely on, as a table of facts: the Python API, the commands, their JSON, the config.

Whatever a release may add has a key of its own, so that an addition changes no fact. To record a release,
run this file with that release's Python, with its checkout as PYTHONPATH:

    PYTHONPATH=CHECKOUT CHECKOUT/.venv/bin/python -P tests/support/interface.py > interface.json
"""

import inspect
import json
import types
import typing

import msgspec

import wtsafe
from scripts import reference
from wtsafe.cli import output
from wtsafe.cli.app import build
from wtsafe.config import Config


def describe():
    return dict(sorted([*_api(), *_command("wtsafe", build()), *_json(), *_config()]))


def broken(promised, actual):
    """The promised facts that no longer hold."""
    return [
        f"{key}: was {value!r}, is {actual.get(key, 'gone')!r}"
        for key, value in promised.items()
        if key not in actual or not _still_holds(key, value, actual[key])
    ]


def _still_holds(key, was, now):
    """What had to be given may become optional."""
    if key.endswith(" requires"):
        return now <= was if isinstance(was, int) else set(now) <= set(was)
    if isinstance(was, str) and was.endswith(", required"):
        return now.startswith(was.removesuffix("required"))
    return now == was


def signature(key, function):
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    yield f"{key} requires", sorted(each.name for each in parameters if each.default is each.empty)
    for position, each in enumerate(parameters):
        place = "keyword only" if each.kind is each.KEYWORD_ONLY else f"{each.kind.description} {position}"
        default = "required" if each.default is each.empty else f"default {each.default!r}"
        yield f"{key}({each.name})", f"{place}, {default}"
        yield from _accepts(f"{key}({each.name})", each.annotation)


def shape(key, kind, above=()):
    """A result's type. It is held exactly, since a reader breaks on a wider one too."""
    yield key, _name(kind)
    for part in _parts(kind):
        if typing.get_origin(part) is typing.Literal:
            yield from ((f"{key} may be {value!r}", "yes") for value in typing.get_args(part))
        elif _is_record(part) and part not in above:
            for field in msgspec.structs.fields(part):
                yield from shape(f"{key}.{field.encode_name}", field.type, (*above, part))


def _api():
    for name in wtsafe.__all__:
        value, key = getattr(wtsafe, name), f"api {name}"
        if inspect.isfunction(value):
            yield from signature(key, value)
            returned = typing.get_type_hints(value)["return"]
            yield f"{key} returns", [part.__name__ for part in _parts(returned) if _is_record(part)]
        elif _is_record(value):
            yield from shape(key, value)
            yield (
                f"{key} attributes are its JSON fields",
                value.__struct_fields__ == value.__struct_encode_fields__,
            )
            yield from _methods(key, value)
        elif isinstance(value, type) and issubclass(value, Exception):
            yield from signature(key, value)
            yield f"{key} exit code", value.exit_code
            yield from ((f"{key} is a {base.__name__}", "yes") for base in value.__mro__[1:-1])
        else:
            yield key, _name(value)


def _methods(key, record):
    for name, member in vars(record).items():
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            yield from signature(f"{key}.{name}", member)
        elif isinstance(member, property):
            yield from shape(f"{key}.{name}", typing.get_type_hints(member.fget)["return"])


def _command(words, command):
    key = f"command {words}"
    yield f"{key} requires", sum(each.required for each in command.params)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        names = (
            [f"argument {arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts
        )
        takes = "flag" if getattr(each, "is_flag", False) else f"takes {each.nargs}"
        for name in names:
            yield f"{key} {name}", f"{takes}, default {each.default!r}"
            if each.multiple:
                yield f"{key} {name} repeats", "yes"
            yield from _accepts(f"{key} {name}", each.type_descriptor.annotation)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{words} {name}", inner)


def _json():
    yield "json schema", output.SCHEMA
    for command, functions in reference.PRINTS.items():
        for function in functions:
            yield from shape(
                f"json {command} ({function.__name__})", typing.get_type_hints(function)["return"]
            )


def _config():
    for section in msgspec.structs.fields(Config):
        for field in msgspec.structs.fields(section.type):
            key = f"config {section.encode_name}.{field.encode_name}"
            yield key, f"default {field.default!r}"
            yield from _accepts(key, field.type)


def _accepts(key, kind):
    """An input's type, which may grow wider."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        yield from _accepts(key, parts[0])
    elif origin in (typing.Union, types.UnionType):
        for part in parts:
            yield from _accepts(key, part)
    elif origin is typing.Literal:
        yield from ((f"{key} accepts {value!r}", "yes") for value in parts)
    elif kind is not inspect.Parameter.empty:
        yield f"{key} accepts {_name(kind)}", "yes"


def _name(kind):
    """Without the names of records, which are held by their fields."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, list):
        return f"({', '.join(map(_name, kind))})"
    if origin is typing.Literal:
        return "literal"
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(set(map(_name, parts))))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_name, parts))}]"
    if _is_record(kind):
        return "record"
    return getattr(kind, "__name__", repr(kind))


def _parts(kind):
    yield kind
    for part in typing.get_args(kind):
        yield from _parts(part)


def _is_record(kind):
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


if __name__ == "__main__":
    facts = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in describe().items()]
    print("{\n" + ",\n".join(facts) + "\n}")
