"""The forms that skip typer mean what they would with it."""

import importlib
import inspect
import random

import pytest

from wtsafe import UsageError
from wtsafe.cli import app, plain

pytestmark = pytest.mark.quick

WORDS = ["a", "b/c", "x=y", "é b", "", "-", "--", "-x", "--json", "--json=1", "--help", "--rep", "--repo="]
WORDS += ["--repo", "--repo", "--repo=r=s", "--owner", "--owner", "--owner=o", "--json", "a"]


class Called(Exception):
    pass


@pytest.mark.parametrize(
    ("command", "function"),
    [("create", "create"), ("path", "path"), ("remove", "remove"), ("list", "list_trees")],
)
def test_both_ways_make_the_same_call(monkeypatch, command, function):
    module = importlib.import_module(f"wtsafe.commands.{command}")
    signature = inspect.signature(getattr(module, function))

    def record(*args, **options):
        bound = signature.bind(*args, **options)
        bound.apply_defaults()
        raise Called({name: value for name, value in bound.arguments.items() if name != "progress"})

    def call_made(run, args):
        with pytest.raises(Called) as raised:
            run(args)
        return raised.value.args[0]

    monkeypatch.setattr(importlib.import_module(f"wtsafe.cli.{command}"), function, record)
    monkeypatch.setattr(module, function, record)
    chance = random.Random(command)
    lines = {(command, *chance.choices(WORDS, k=chance.randrange(5))) for _ in range(200)}
    recognised = [list(line) for line in sorted(lines) if plain.parse(list(line))]
    assert len(recognised) >= 4
    for args in recognised:
        call = plain.parse(args)
        assert call_made(plain.run, call) == call_made(app.run, args), args
        assert call.as_json == ("--json" in args)


@pytest.mark.parametrize(
    "args", [["path", "a", "b"], ["create", "a", "--repo"], ["remove"], ["list", "--owner=o"]]
)
def test_mistakes_are_left_to_typer(args):
    assert plain.parse(args) is None
    with pytest.raises(UsageError, match="--help"):
        app.run(args)
