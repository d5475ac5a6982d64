"""A repair or a carry while git is running in the shared checkout."""

import contextvars
import subprocess
import time

import pytest

from tests.support import processes
from wtsafe import Refused, create, watchdog_run
from wtsafe.project import Project
from wtsafe.rescue import in_use, replace_files


@pytest.fixture
def drifted(repo, monkeypatch):
    monkeypatch.setattr(in_use, "_PAUSES", ())
    monkeypatch.delenv("GIT_EDITOR")
    repo.configure('[watchdog]\ngrace = "0s"\n')
    repo.git("switch", "-qc", "fix")
    return repo


def start(tmp_path, *arguments):
    """Run git from outside the repository, until HOLD in its arguments is reached. `communicate` ends it."""
    reached = tmp_path / f"reached-{time.monotonic_ns()}"
    hold = f"touch {reached}; cat >/dev/null; :"
    words = [str(word).replace("HOLD", hold) for word in arguments]
    child = subprocess.Popen(["git", *words], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    processes.wait_for(reached.exists, 20)
    return child


def commit_in_editor(tmp_path, *where):
    return start(tmp_path, *where, "-c", "core.editor=HOLD", "commit", "--allow-empty", "-em", "slow")


def one_pass(repo):
    (finding,) = watchdog_run(repo=repo).repositories[0].findings
    return finding


def test_a_repair_waits_for_a_commit_and_alerts_if_that_lasts(drifted, tmp_path, monkeypatch):
    before = drifted.head("main")
    child = commit_in_editor(tmp_path, "-C", drifted)
    waiting = one_pass(drifted)
    assert waiting.action == "waiting" and f"git commit (pid {child.pid})" in waiting.message
    later = time.time() + 1000
    monkeypatch.setattr(time, "time", lambda: later)
    assert [one_pass(drifted).action for _ in range(2)] == ["alerted", "known"]
    child.communicate()
    assert one_pass(drifted).action == "repaired"
    assert (drifted.head("main"), drifted.head("fix^")) == (before, before)


@pytest.mark.repeats
@pytest.mark.parametrize("step", ["bring_in", "take_out"])
def test_a_commit_that_begins_during_a_repair_stays_on_its_branch(drifted, tmp_path, monkeypatch, step):
    before = drifted.head("main")
    real, children = getattr(replace_files, step), []

    def begin_commit(*arguments):
        children.append(commit_in_editor(tmp_path, f"--git-dir={drifted / '.git'}"))
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(replace_files, step, begin_commit)
        assert one_pass(drifted).action == "waiting"
    children[0].communicate()
    assert one_pass(drifted).action == "repaired"
    assert (drifted.branch(), drifted.head(), drifted.head("fix^")) == ("main", before, before)


def test_readers_and_commits_in_trees_do_not_hold_up_a_repair(drifted, tmp_path):
    drifted.git("config", "alias.peek", "cat-file --batch")
    drifted.git("worktree", "add", "-qb", "inside", drifted / ".env-inside")
    children = [
        subprocess.Popen(["git", *words], cwd=drifted, stdin=subprocess.PIPE)
        for words in (["peek"], ["-c", "a.b=commit", "check-ignore", "--stdin"])
    ]
    children.append(commit_in_editor(tmp_path, "-C", drifted / ".env-inside"))
    assert one_pass(drifted).action == "repaired"
    for child in children:
        assert child.poll() is None
        child.communicate()


def test_a_repair_waits_for_the_last_of_two_overrides(drifted):
    project = Project.open(drifted)
    first, second = contextvars.copy_context(), in_use.overriding(project)
    earlier = in_use.overriding(project)
    first.run(earlier.__enter__)
    with second:
        first.run(earlier.__exit__, None, None, None)
        assert "waiting for an override" in one_pass(drifted).message
    assert one_pass(drifted).action == "repaired"


def test_a_carry_is_refused_under_a_commit(drifted, tmp_path):
    drifted.write({"notes": "mine"})
    child = commit_in_editor(tmp_path, "-C", drifted)
    with pytest.raises(Refused, match="git commit"):
        create("x", repo=drifted, carry=True)
    child.communicate()
    assert create("x", repo=drifted, carry=True).carried == ("notes",)
