import json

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
        (["rm"], "usage", "rm"),
        (["create", "--deps", "fast"], "usage", "'--deps': 'fast' is not"),
        (["log", "-n", "x"], "usage", "a whole number"),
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
