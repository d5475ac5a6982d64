"""The tree's environment in a session's shell."""

import pytest

from tests.support import payloads
from tests.support.repos import Repo, run
from tests.support.sessions import Session
from wtsafe import create


def test_claudes_shell_gets_the_variables_of_the_tree_where_it_stands(repo, tmp_path, monkeypatch):
    repo.configure('[trees.env]\nNOTE = "it\'s $(id) ${WTSAFE_BRANCH}"\n')
    file = tmp_path / "session env.sh"
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(file))
    tree = Repo(create("feat", repo=repo).path)
    session = Session("mine", tree)
    session.event("SessionStart", source="startup")

    def seen(cwd):
        return run("sh", "-c", '. "$1"; echo "$NOTE|$WTSAFE_TREE"', "sh", file, cwd=cwd).stdout

    assert seen(tree) == f"it's $(id) feat|{tree}\n"
    assert seen(repo) == seen(tmp_path) == "|\n"
    session.run("git branch -m better")
    assert seen(tree) == f"it's $(id) better|{tree}\n"


@pytest.mark.repeats
@pytest.mark.parametrize(("tool", "event"), [("opencode", "shell.env"), ("cursor", "sessionStart")])
def test_other_tools_are_handed_the_variables(repo, tool, event):
    tree = create("feat", repo=repo).path
    assert payloads.ask(tool, {"hook_event_name": event, "cwd": tree})["env"]["WTSAFE_TREE"] == str(tree)
    assert not payloads.ask(tool, {"hook_event_name": event, "cwd": repo.path}).get("env")
