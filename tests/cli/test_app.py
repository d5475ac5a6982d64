import json
import os
import pty
import subprocess

import pytest

import wtsafe
from tests.support.repos import run

pytestmark = pytest.mark.quick


def test_version_and_help(tmp_path):
    assert run("wtsafe", "--version").stdout == f"wtsafe {wtsafe.__version__}\n"
    assert 'WT=$(wtsafe create my-branch) && cd "$WT"' in run("wtsafe").stdout


@pytest.mark.parametrize(
    ("args", "code", "named"),
    [
        (["creat"], "usage", "create"),
        (["create", "--deps", "fast"], "usage", "fast"),
        (["create", "a", "b", "c"], "usage", "c"),
        (["path", "a", "extra"], "usage", "extra"),
        (["list"], "no_repository", "not in a git repository"),
    ],
)
def test_usage_errors_exit_2_and_follow_json(args, code, named):
    done = run("wtsafe", *args, "--json", check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["schema"], result["error"]["code"]) == (2, 1, code)
    assert named in result["error"]["message"] and result["error"]["hint"]


def test_shell_completion_offers_commands_and_branches(repo):
    wtsafe.create("feat/login", repo=repo)

    def offered(line):
        env = {"_WTSAFE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": line.count(" ")}
        return repo.wtsafe(env=env).stdout.split()

    assert offered("wtsafe cr") == ["create"]
    assert offered("wtsafe land fe") == ["feat/login"]


def test_terminal_gets_a_bar_and_stdout_only_the_path(repo, tmp_path):
    repo.configure('[trees]\nsetup = ["echo [bold]text"]')
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    child = subprocess.Popen(
        ["wtsafe", "create", "a"], cwd=repo, stdout=subprocess.PIPE, stderr=theirs, env=env
    )
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
        raise OSError  # macOS ends with an empty read, and Linux with EIO
    assert child.communicate()[0].decode() == f"{tmp_path}/shop.worktrees/a\n"
    assert "━".encode() in shown and b"[bold]text" in shown
