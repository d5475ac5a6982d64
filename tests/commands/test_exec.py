import json
import os
import re
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.npm import npm_repo, package
from tests.support.repos import Repo, run
from wtsafe import Refused, create, list_trees, remove
from wtsafe.commands import exec as commands_exec
from wtsafe.runtime import ports as runtime_ports


def test_values_are_valid_distinct_stable_and_released(repo):
    repo.configure("[trees]\nsetup = ['echo $WTSAFE_PORT $PORT $COMPOSE_PROJECT_NAME $TMPDIR > .env']")
    trees = [create(name, repo=repo).path for name in ("Feat/A", "b")]
    first, second = ((tree / ".env").read_text().split() for tree in trees)
    assert not set(first) & set(second) and abs(int(first[0]) - int(second[0])) >= 10
    assert re.fullmatch(r"[a-z0-9][a-z0-9_-]*", first[2])
    assert stat.S_IMODE(os.stat(first[3]).st_mode) == 0o700
    create("Feat/A", repo=repo)
    env = commands_exec.env("Feat/A", repo=repo).env
    assert [env[name] for name in ("WTSAFE_PORT", "PORT", "COMPOSE_PROJECT_NAME", "TMPDIR")] == first
    assert (env["WTSAFE_TREE"], env["WTSAFE_BRANCH"], env["WTSAFE_SHARED"]) == (
        str(trees[0]),
        "Feat/A",
        str(repo),
    )
    remove(["Feat/A"], repo=repo)
    assert not os.path.exists(first[3])
    assert commands_exec.env("c", repo=repo, create=True).env["PORT"] == first[0]


@pytest.mark.full
def test_200_trees_in_two_repositories_get_no_overlapping_ports(repo, tmp_path):
    repos = [repo, Repo.init(tmp_path / "second")]

    def port(number):
        return int(commands_exec.env(f"b{number}", repo=repos[number % 2], create=True).env["WTSAFE_PORT"])

    with ThreadPoolExecutor(4) as pool:
        ports = list(pool.map(port, range(200)))
    assert len({first + offset for first in ports for offset in range(10)}) == 2000


def test_simultaneous_leases_never_overlap(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        ports = list(pool.map(lambda number: runtime_ports.acquire(str(number), tmp_path).port, range(200)))
    assert len({first + offset for first in ports for offset in range(10)}) == 2000


def test_block_with_a_port_in_use_is_passed_over(tmp_path):
    first = runtime_ports.acquire("a", tmp_path).port
    runtime_ports.release("a")
    with socket.create_server(("127.0.0.1", first + 7)):
        assert runtime_ports.acquire("b", tmp_path).port != first


@pytest.mark.quick
def test_exec_create_is_a_complete_launch(tmp_path):
    repo = npm_repo(
        tmp_path / "shop", {"hi": package("hi", bin={"hi": "hi"}, files={"hi": "#!/bin/sh\necho $0"})}
    )
    script = 'hi; pwd; cat; echo "$WTSAFE_OWNER:$WTSAFE_ALLOW_SHARED_COMMIT:$1"; exit 7'
    done = repo.wtsafe(
        *("exec", "--create", "--owner", "one", "a", "--", "sh", "-c", script, "sh", "--json"),
        check=False,
        env={"WTSAFE_ALLOW_SHARED_COMMIT": "1"},
        input="typed\n",
    )
    tree = tmp_path / "shop.worktrees/a"
    assert (done.returncode, done.stdout) == (7, f"{tree}/node_modules/.bin/hi\n{tree}\ntyped\none::--json\n")
    assert repo.wtsafe("exec", "a", "--", "no-such-program", check=False).returncode == 127
    with pytest.raises(Refused):
        commands_exec.run("a", ["true"], repo=repo, owner="two")


def test_no_other_checkouts_dependencies_stay_on_the_path(tmp_path, monkeypatch):
    repo = npm_repo(tmp_path / "shop")
    mine, theirs = create("mine", repo=repo).path, create("theirs", repo=repo).path
    for tree in (mine, theirs):
        run(sys.executable, "-m", "venv", "--without-pip", tree / ".venv")
    usual = os.environ["PATH"]
    for name, value in commands_exec.env("theirs", repo=repo).env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", f"{repo}/node_modules/.bin:{os.environ['PATH']}")
    env = commands_exec.env("mine", repo=repo).whole()
    assert env["PATH"] == f"{mine}/node_modules/.bin:{mine}/.venv/bin:{usual}"
    assert [name for name, value in env.items() if str(theirs) in value] == []
    assert Path(env["TMPDIR"]).parents[1] in (tmp_path / "tmp", Path("/tmp"))


def test_signals_pass_through_and_the_tree_is_busy_meanwhile(repo):
    create("a", repo=repo)
    script = "cd /; trap 'exit 42' TERM; echo up; while :; do sleep 0.05; done"
    child = subprocess.Popen(
        ["wtsafe", "exec", "a", "--", "sh", "-c", script], cwd=repo, stdout=subprocess.PIPE
    )
    assert child.stdout.readline() == b"up\n"
    assert list_trees(repo=repo).trees[0].busy
    with pytest.raises(Refused):
        remove(["a"], repo=repo)
    child.send_signal(signal.SIGTERM)
    assert child.wait() == 42
    assert (
        repo.wtsafe("exec", "a", "--", "sh", "-c", "kill -PIPE $$", check=False).returncode == -signal.SIGPIPE
    )


def test_env_output_is_safe_to_eval(tmp_path):
    repo = Repo.init(tmp_path / "it's $(a) shop")
    branch = "a$(touch${IFS}pwned)'"
    tree = create(branch, repo=repo).path
    script = 'eval "$(wtsafe env "$1")"; printf "%s\\n" "$WTSAFE_BRANCH" "$WTSAFE_TREE"'
    assert run("sh", "-c", script, "sh", branch, cwd=repo).stdout == f"{branch}\n{tree}\n"
    assert json.loads(repo.wtsafe("env", branch, "--json").stdout)["env"]["WTSAFE_TREE"] == str(tree)
    assert repo.status() == ""


@pytest.mark.full
def test_turbo_does_not_replay_another_checkouts_output(tmp_path, monkeypatch):
    turbo = [str(tools.npm_tool("turbo@2.11.14") / "turbo"), "run", "where"]
    monkeypatch.setenv("TURBO_TELEMETRY_DISABLED", "1")
    monkeypatch.setenv("TURBO_NO_UPDATE_NOTIFIER", "1")
    repo = npm_repo(tmp_path / "shop", {}, packageManager="npm@11.0.0", scripts={"where": "pwd > out.txt"})
    tasks = json.dumps({"tasks": {"where": {"outputs": ["out.txt"]}}})
    repo.commit({".gitignore": "node_modules\n.turbo\nout.txt\n", "turbo.json": tasks})
    run(*turbo, cwd=repo)
    plain, isolated = create("plain", repo=repo).path, create("isolated", repo=repo).path
    run(*turbo, cwd=plain)
    assert (plain / "out.txt").read_text() == f"{repo}\n"
    assert commands_exec.run("isolated", turbo, repo=repo).status == 0
    assert (isolated / "out.txt").read_text() == f"{isolated}\n"
