import json

import pytest

from tests.support.guarded import ensure, refuses_commits
from tests.support.repos import Repo, run
from wtsafe import UsageError, log, override

pytestmark = pytest.mark.quick

COMMIT = ("git", "commit", "--allow-empty", "-qm", "urgent")


def test_override_lets_one_command_through_and_the_log_shows_it(repo):
    ensure(repo)
    before = repo.head()
    repo.wtsafe("override", "--reason", "fix the \x1b[2J release", "--", *COMMIT)
    assert repo.head("HEAD~") == before and refuses_commits(repo)
    used, moved = json.loads(repo.wtsafe("log", "--json", "--event", "override").stdout)["events"]
    assert (used["reason"], used["command"]) == ("fix the \x1b[2J release", " ".join(COMMIT))
    assert (moved["old"], moved["new"]) == (before, repo.head())
    shown = repo.wtsafe("log").stdout
    assert "fix the" in shown and "\x1b" not in shown


def test_command_gets_the_callers_streams_and_gives_its_status(repo):
    (repo / "sub").mkdir()
    script = "cat; pwd; echo problem >&2; exit 7"
    done = run(
        "wtsafe", "override", "--reason", "r", "sh", "-c", script, cwd=repo / "sub", input="in\n", check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, f"in\n{repo / 'sub'}\n", "problem\n")


@pytest.mark.parametrize(("command", "status"), [(["no-such-program"], 127), (["sh", "-c", "kill $$"], 143)])
def test_status_is_a_shells(repo, command, status):
    assert override(command, reason="r", repo=repo).status == status


def test_another_repository_logs_the_override_itself(repo, tmp_path):
    other = Repo.init(tmp_path / "other")
    ensure(other)
    assert override(["git", "-C", str(other), *COMMIT[1:]], reason="wrong place", repo=repo).status == 0
    assert [event["reason"] for event in log(repo=other, kinds=["override"]).events] == ["wrong place"]


@pytest.mark.parametrize(("command", "reason"), [(COMMIT, " "), ((), "r"), ("git commit", "r")])
def test_override_needs_a_reason_and_a_command(repo, command, reason):
    with pytest.raises(UsageError):
        override(command, reason=reason, repo=repo)
    assert log(repo=repo).total == 0
