import re
import shlex

import pytest

from scripts import reference
from tests.support.repos import run
from wtsafe.cli import app, examples

pytestmark = pytest.mark.quick


def test_every_command_has_examples_that_parse():
    leaves = reference.leaves()
    assert sorted(leaves) == sorted(examples.EXAMPLES)
    for name, lines in examples.EXAMPLES.items():
        for line in lines:
            words = shlex.split(re.search(rf"wtsafe {name}\b([^)<>]*)", line)[1])
            leaves[name].make_context(name, words)


def test_every_help_has_an_example_and_no_python_type(capsys):
    for name in {*app.COMMANDS, *examples.EXAMPLES}:
        assert app.run([*name.split(), "-h"]) == 0
        shown = capsys.readouterr().out
        assert examples.of(name)[0] in shown
        assert not re.search(r"<\w|\b(str|int|bool|None|INTEGER)\b(?! is)|\[(default|required)", shown), name


def test_the_first_help_groups_every_command_with_an_example():
    shown = run("wtsafe", "-h").stdout
    assert re.findall(r"(?m)^([\w-]+):$", shown) == ["Everyday", "Recovery", "Set-up", "Audit", "Options"]
    assert all(examples.of(name)[0] in shown for name in app.COMMANDS)
    assert max(map(len, shown.splitlines())) <= 80


def test_other_ways_to_ask():
    assert run("wtsafe", "help", "hook").stdout == run("wtsafe", "hook", "-h").stdout != ""
