"""The handler as a process, and under bad input."""

import json
import random
import re
import sys
from pathlib import Path

import pytest

from tests.support import payloads
from tests.support.repos import run
from wtsafe import create
from wtsafe.agents.rules import decide
from wtsafe.commands.hook import main
from wtsafe.layout import State
from wtsafe.state import events


@pytest.fixture
def shared(repo):
    create("feat", repo=repo)
    return repo


def failures(repo):
    return [event["reason"] for event in events.read(State(repo / ".git")) if event["event"] == "hook_error"]


@pytest.mark.quick
def test_decision_imports_nothing_heavy_and_starts_no_process(shared):
    program = (
        "import sys\n"
        "sys.addaudithook(lambda event, _: event in ('subprocess.Popen', 'os.fork') and print('SPAWN'))\n"
        "from wtsafe.__main__ import main\n"
        "sys.argv = ['wtsafe', 'hook', 'claude']\n"
        "try: main()\n"
        "finally: print(*sys.modules)\n"
    )
    payload = json.dumps(payloads.shell("claude", "git checkout other", shared))
    answer, modules = run(sys.executable, "-c", program, input=payload).stdout.splitlines()
    assert '"deny"' in answer
    heavy = {"typer", "git", "portalocker", "msgspec", "rich", "subprocess", "tomllib", "importlib.resources"}
    assert not heavy & set(modules.split())


def test_payload_may_have_a_bom_and_crlf(shared):
    text = json.dumps(payloads.shell("cursor", "git stash", shared), indent=1).replace("\n", "\r\n")
    assert '"deny"' in shared.wtsafe("hook", "cursor", input=f"\ufeff{text}").stdout


@pytest.mark.parametrize("args", [(), ("vim",), ("--stale-flag", "claude")])
def test_stale_command_line_does_not_block(repo, args):
    done = repo.wtsafe("hook", *args, check=False)
    assert done.returncode == 1  # 2 would deny every call
    assert "usage" in done.stderr


def test_unknown_payload_is_allowed_and_logged(shared, monkeypatch):
    monkeypatch.chdir(shared)
    bad = [b"", b"[]", b"\xff{", b"[" * 100_000, b'{"hook_event_name": "New"}', b'{"tool_input": 7}']
    for data in bad:
        assert main.respond("claude", data) == (0, "{}\n")
    assert main.respond("cursor", b"") == (0, '{"permission": "allow"}\n')
    assert len(failures(shared)) == len(bad) + 1


def test_crash_is_allowed_and_logged(shared, monkeypatch):
    monkeypatch.setattr(decide, "decide", lambda call, places: 1 / 0)
    assert payloads.refusal("codex", payloads.shell("codex", "git stash", shared)) is None
    assert "ZeroDivisionError" in failures(shared)[0]


def test_recorded_payloads_are_understood(shared, capsys):
    files = [path for path in sorted(payloads.RECORDED.iterdir()) if "claude-Worktree" not in path.name]
    assert len(files) > 15
    for path in files:
        data = path.read_text().replace("/RUN/wts/m", str(shared)).replace("/RUN/wts/x", str(shared))
        status, output = main.respond(path.name.partition("-")[0], data.encode())
        edits = any(word in path.name.lower() for word in ("write", "edit", "patch", "replace"))
        assert (status, '"deny"' in output) == (0, edits), path.name
    assert capsys.readouterr().err == ""


@pytest.mark.timeout(60)
def test_ten_megabytes_are_answered(shared):
    text = "git checkout other, said the long line of a generated file\n" * 180_000
    assert len(text) > 10 << 20
    assert payloads.refusal("claude", payloads.edit("claude", shared / "big", shared, text))
    assert payloads.refusal("claude", payloads.shell("claude", f"git stash\n{text}", shared))
    assert not payloads.refusal("claude", payloads.shell("claude", f"cat >/tmp/x <<E\n{text}E\n", shared))
    assert failures(shared) == []


@pytest.mark.timeout(60)
def test_script_that_stalls_the_grammar_is_allowed_and_logged(shared):
    assert payloads.refusal("claude", payloads.shell("claude", "cat <<E " * 1_000_000, shared)) is None
    assert "too much time" in failures(shared)[0]


@pytest.mark.full
@pytest.mark.timeout(300)
def test_pathological_scripts_are_answered(shared):
    pieces = [*'()>"\\`', "$(", "a && ", "a | ", "<<E\n", "{a,b}", "x/", "A=$A$A;", "${a:-", "if "]
    scripts = [f"rm /none/{piece * (10_000_000 // len(piece))}" for piece in pieces]
    scripts += ["f() { f; f; }; f", "A=x;" + "A=$A$A;" * 99, "eval " * 9999, "rm /*/*/*/*/*/*/x"]
    for script in scripts:
        payload = json.dumps(payloads.shell("claude", script, shared))
        assert json.loads(shared.wtsafe("hook", "claude", input=payload).stdout) == {}


@pytest.mark.parametrize("rounds", [1500, pytest.param(20_000, marks=pytest.mark.full)])
def test_fuzzed_scripts_never_crash(shared, capsys, rounds):
    lines = (
        (Path(__file__).parents[2] / "agents/calls.txt")
        .read_text()
        .replace("<shared>", str(shared))
        .splitlines()
    )
    seeds = [
        line.split(None, 2)[2].replace("⏎", "\n") for line in lines if line.startswith(("allow", "deny"))
    ]
    noise = [*"\"'`$(){}[]<>|&;\\\n\r\0 *~=-#é😀\udc80", "<<", "$(", " -- ", "''", "x" * 5000]
    chance, tokens = random.Random(rounds), re.compile(r"[\w/.-]+|.", re.DOTALL).findall
    for _ in range(rounds):
        parts = tokens(chance.choice(seeds))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(parts) + 1)
            new = chance.choice(
                [[], [chance.choice(noise)], tokens(chance.choice(seeds))[: chance.randint(1, 9)]]
            )
            parts[at : at + chance.randint(0, 2)] = new
        payloads.refusal("codex", payloads.shell("codex", "".join(parts), shared))
        assert capsys.readouterr().err == "", parts


def test_fuzzed_payloads_never_crash(shared, capsys):
    odd = [
        None,
        7,
        -1.5,
        True,
        "",
        "\0",
        "\udc80",
        "..",
        "x" * 9000,
        [],
        [None],
        ["a", 1],
        {},
        {"command": {}},
    ]
    chance = random.Random(1)
    for _ in range(1500):
        tool = chance.choice(payloads.TOOLS)
        payload = chance.choice([payloads.shell, payloads.edit])(tool, "rm README.md", shared)
        for _ in range(chance.randint(1, 3)):
            table = payload
            while isinstance(inner := table[key := chance.choice(list(table))], dict) and inner:
                if chance.random() < 0.3:
                    break
                table = inner
            table[key] = json.loads(json.dumps(chance.choice(odd)))
        assert isinstance(payloads.ask(tool, payload), dict)
    assert all("UnknownPayload" in line for line in capsys.readouterr().err.splitlines())
