"""Completion, installed as a user would and tried with the Tab key."""

import shutil

import pytest

import wtsafe
from tests.support import tools
from tests.support.repos import run
from tests.support.terminal import Terminal

ODD = "odd;$(touch${IFS}ran)'s"


def program(shell):
    if found := shutil.which(shell):
        return found
    return str(tools.conda_tool({"zsh": "zsh=5.9", "fish": "fish=3.7.1"}[shell]) / shell)


@pytest.mark.repeats
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_completes_a_branch_and_keeps_it_text(repo, shell):
    for branch in ("feat/login", ODD):
        wtsafe.create(branch, repo=repo)
    run(program(shell), "-c", "wtsafe --install-completion; true")
    with Terminal([program(shell), "-i"], cwd=repo) as terminal:
        for typed, branch in (("fe", "feat/login"), ("od", ODD)):
            terminal.type(f"wtsafe path {typed}\t\n")
            terminal.read_until(str(wtsafe.path(branch, repo=repo).path))
    assert not (repo / "ran").exists()


@pytest.mark.full
def test_each_argument_is_offered_its_own_kind_of_name(repo, tmp_path):
    (wtsafe.create("gone", repo=repo).path / "work").touch()
    wtsafe.remove(["gone"], repo=repo, force=True)
    repo.git("update-ref", "refs/remotes/origin/theirs", "HEAD")

    def offered(line):
        env = {"_WTSAFE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": line.count(" ")}
        return run("wtsafe", cwd=tmp_path, env=env).stdout.split()

    assert offered(f"wtsafe create --repo {repo} t") == ["theirs"]
    assert offered(f"wtsafe create --repo {repo} new o") == ["origin/theirs"]
    assert offered(f"wtsafe restore --repo {repo} ") == ["gone"]
    assert offered("wtsafe land ") == []
