import pytest

import wtsafe


def test_shell_runs_in_the_tree_with_its_environment_and_passes_on_its_status(repo):
    tree = wtsafe.create("a", repo=repo).path
    typed = 'pwd; echo "$WTSAFE_BRANCH"; exit 5'
    done = repo.wtsafe("shell", "a", env={"SHELL": "sh"}, input=typed, check=False)
    assert (done.returncode, done.stdout) == (5, f"{tree}\na\n")


def test_shell_that_is_unset_or_missing(repo, monkeypatch):
    tree = wtsafe.create("a", repo=repo).path
    monkeypatch.setenv("SHELL", "")
    assert wtsafe.shell(repo=tree).program == "/bin/sh"
    monkeypatch.setenv("SHELL", "/no/such/shell")
    with pytest.raises(wtsafe.UsageError, match="/no/such/shell"):
        wtsafe.shell(repo=tree)
