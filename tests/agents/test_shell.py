"""The parser against bash itself."""

import random
import shlex

import pytest

from tests.support.repos import run
from wtsafe.agents.shell import walk

pytestmark = pytest.mark.quick

NOTE = 'note() { echo "$1 $PWD" >> "$LOG"; }; export -f note\n'


def script(chance, folders, numbers, depth=0):
    """Commands that all succeed, so that each one runs."""

    def note():
        return f"note {next(numbers)}{chance.choice(['', '', ' 2>&1', ' >/dev/null', ' </dev/null'])}"

    def part():
        folder = shlex.quote(str(chance.choice(folders)))
        simple = [
            note,
            note,
            lambda: f"cd {folder}",
            lambda: f"cd {folder} 2>/dev/null",
            lambda: f'D={folder} && cd "$D"',
            lambda: f"{note()} | {note()}",
            lambda: f"{note()} | {note()} | {note()}",
        ]
        nested = [
            lambda: f"( {inner()} )",
            lambda: f"{{ {inner()}; }}",
            lambda: f"( {inner()} ) 2>&1 | {note()}",
            lambda: f"bash -c {shlex.quote(inner())}",
            lambda: f': "$( {inner()} )"',
            lambda: f"for x in 1; do {inner()}; done",
        ]
        return chance.choice(simple + nested * (depth < 2))()

    def inner():
        return script(chance, folders, numbers, depth + 1)

    joints = [" && ", " && ", "; ", "\n", " &&\n"]
    return part() + "".join(chance.choice(joints) + part() for _ in range(chance.randrange(5)))


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 800), marks=pytest.mark.full)])
def test_each_command_is_placed_where_bash_runs_it(tmp_path, seeds):
    folders = [tmp_path / name for name in ("a", "b c", "d")]
    for folder in folders:
        folder.mkdir()
    log, seen = tmp_path / "log", []

    def visit(command):
        if command.name == "note":
            seen.append(f"{command.words[1]} {command.cwd}")

    for seed in seeds:
        text = script(random.Random(seed), folders, iter(range(9999))) + "\nnote last"
        log.write_text("")
        seen.clear()
        run("bash", "-c", NOTE + text, cwd=tmp_path, env={"LOG": log})
        walk.walk(text, str(tmp_path), visit)
        assert sorted(seen) == sorted(log.read_text().splitlines()), text
