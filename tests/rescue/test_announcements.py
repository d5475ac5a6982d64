"""Whatever takes a rescue names the command that restores it."""

import json

import pytest

import wtsafe
from tests.support.repos import Repo
from wtsafe.commands.hook.main import respond
from wtsafe.trees import remove_steps


def with_secret(repo):
    tree = Repo(wtsafe.create("x", repo=repo).path)
    tree.commit({"a": "a"})
    tree.write({".env": "mine"})
    return tree


def command(repo):
    (record,) = wtsafe.rescues(repo=repo).rescues
    return f"wtsafe restore {record.id}"


@pytest.mark.repeats
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_land_with_remove(repo, flags):
    with_secret(repo)
    printed = repo.wtsafe("land", "x", "--remove", *flags).stdout
    assert command(repo) in printed


def test_the_tree_block(repo, caplog):
    with wtsafe.tree("x", repo=repo) as tree:
        (tree.path / ".env").write_text("mine")
    assert command(repo) in caplog.text


def test_the_agent_hook(repo, capsys):
    payload = {"hook_event_name": "WorktreeRemove", "worktree_path": str(with_secret(repo))}
    _, answer = respond("claude", json.dumps(payload).encode())
    assert command(repo) in json.loads(answer)["systemMessage"]
    assert command(repo) in capsys.readouterr().err


@pytest.fixture
def half_removed(repo, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    with_secret(repo)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(remove_steps, "_delete", interrupt)
        wtsafe.remove("x", repo=repo)
    return repo


def test_a_create_that_finishes_a_removal(half_removed):
    warnings = wtsafe.create("x", repo=half_removed).warnings
    assert command(half_removed) in "".join(warnings)


def test_doctor_with_fix(half_removed):
    checks = wtsafe.doctor(repo=half_removed, fix=True).checks
    (fixed,) = [finding for check in checks for finding in check.findings if finding.restore_command]
    assert command(half_removed) in fixed.restore_command
    assert fixed.restore_command in fixed.message
