"""A program written against an earlier release keeps working. Never edit a recorded interface to pass."""

import json
import re
from typing import Literal

import msgspec
import pytest

from tests.support import interface
from tests.support.repos import FIXTURES

PROMISED = json.loads((FIXTURES / "releases/0.1.0/interface.json").read_text())


@pytest.mark.quick
def test_nothing_was_removed_or_changed():
    assert {key.split()[0] for key in PROMISED} == {"api", "command", "json", "config"}
    assert interface.broken(PROMISED, interface.describe()) == []


def test_commands_really_print_the_promised_fields(repo):
    for command, function, *arguments in [
        ("create", "create", "a"),
        ("list", "list_trees"),
        ("path", "path", "a"),
        ("env", "env", "a"),
        ("land", "land", "a"),
        ("remove", "remove", "a"),
        ("gc", "gc"),
        ("log", "log"),
    ]:
        printed = json.loads(repo.wtsafe(command, *arguments, "--json").stdout)
        fields = re.findall(rf"^json {command} \({function}\)\.(\w+)$", "\n".join(PROMISED), re.MULTILINE)
        assert fields
        assert set(fields) <= set(printed), command
        assert printed["schema"] == PROMISED["json schema"]
    error = json.loads(repo.wtsafe("path", "a", "--json", check=False).stdout)["error"]
    assert {"code", "message", "hint"} <= set(error)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, c=2, *, z=0, y=0: None, False),
        (lambda a=None, b=1, *, y=0: None, False),
        (lambda a, *, y=0: None, True),
        (lambda a, c=2, b=1, *, y=0: None, True),
        (lambda a, b=2, *, y=0: None, True),
        (lambda a, *, b=1, y=0: None, True),
        (lambda a, b=1, *, y=0, z: None, True),
    ],
    ids=["added", "made optional", "removed", "moved", "new default", "made keyword-only", "newly required"],
)
def test_only_additions_to_a_signature_pass(later, breaks):
    promised = dict(interface.signature("f", lambda a, b=1, *, y=0: None))
    assert bool(interface.broken(promised, dict(interface.signature("f", later)))) == breaks


@pytest.mark.quick
@pytest.mark.parametrize(
    ("fields", "breaks"),
    [
        ({"state": Literal["on", "off", "new"], "more": int}, False),
        ({"state": Literal["on"]}, True),
        ({"state": Literal["on", "off"] | None}, True),
        ({"status": Literal["on", "off"]}, True),
    ],
    ids=["added", "value removed", "may be null", "renamed"],
)
def test_only_additions_to_a_nested_result_pass(fields, breaks):
    def facts(fields):
        inner = msgspec.defstruct("Inner", list(fields.items()))
        return dict(interface.shape("result", msgspec.defstruct("Outer", [("items", tuple[inner, ...])])))

    assert bool(interface.broken(facts({"state": Literal["on", "off"]}), facts(fields))) == breaks
