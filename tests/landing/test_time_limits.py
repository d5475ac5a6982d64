import os
import signal

import pytest

from tests.support.landing import hook, outcomes, work
from tests.support.npm import npm_repo
from tests.support.processes import is_gone, pids_in, start
from tests.support.repos import Repo
from wtsafe import UsageError, land


def stall_pushes(clone, tmp_path):
    origin = Repo(clone.path.with_name("origin.git"))
    origin.write({"hooks/pre-receive": f"#!/bin/sh\necho $$ >{tmp_path}/pid; exec sleep 600\n"})
    (origin / "hooks/pre-receive").chmod(0o755)
    return origin


@pytest.mark.quick
def test_check_that_runs_out_of_time_fails_and_the_queue_goes_on(repo, tmp_path):
    work(repo, "slow")
    work(repo, "fast")
    repo.configure('[land]\ntimeout = "1s"')
    check = f'[ "$WTSAFE_BRANCH" = fast ] || {{ echo watching; sleep 600 & echo $! >{tmp_path}/pid; wait; }}'
    slow, fast = land(["slow", "fast"], repo=repo, check=check).results
    assert (slow.outcome, fast.outcome) == ("check_failed", "landed") and "watching" in slow.output
    assert "ran out of time" in slow.detail and "--timeout" in slow.detail
    assert is_gone(*pids_in(tmp_path / "pid")) and len(repo.worktrees()) == 2


def test_flag_beats_the_config_and_limits_the_checks_set_up(repo):
    work(repo, "a")
    repo.configure('[land]\ntimeout = "1h"\n[trees]\nsetup = ["sleep 600"]')
    done = repo.wtsafe("land", "a", "--check", "true", "--timeout", "0.2s", check=False)
    assert done.returncode == 1 and "`sleep 600` ran out of time" in done.stdout
    repo.configure('[land]\ntimeout = "0.1s"')
    assert outcomes(land("a", repo=repo, check="sleep 0.5", timeout="")) == ["landed"]


@pytest.mark.full
def test_install_script_that_hangs_runs_out_of_time_too(tmp_path):
    script = f'case "$PWD" in *wtsafe-scratch*) echo $$ >{tmp_path}/pid; exec sleep 600;; esac'
    shop = npm_repo(tmp_path / "shop", scripts={"postinstall": script})
    work(shop, "a")
    (result,) = land("a", repo=shop, check="true", timeout="15s").results
    assert result.outcome == "check_failed" and "ran out of time" in result.output
    assert is_gone(*pids_in(tmp_path / "pid")) and len(shop.worktrees()) == 1


@pytest.mark.parametrize("limit", ["soon", "0s", "-1m", "30", "999999999w"])
def test_bad_limit_is_refused(repo, limit):
    with pytest.raises(UsageError, match="--timeout"):
        land("a", repo=repo, timeout=limit)
    repo.configure(f'[land]\ntimeout = "{limit}"')
    with pytest.raises(UsageError, match=r"land\.timeout"):
        land("a", repo=repo)


def test_stalled_push_runs_out_of_time_and_can_be_repeated(clone, tmp_path):
    work(clone, "a")
    origin, before = stall_pushes(clone, tmp_path), clone.head()
    (result,) = land("a", repo=clone, push=True, timeout="2s").results
    assert result.outcome == "refused" and "ran out of time" in result.detail
    assert is_gone(*pids_in(tmp_path / "pid")) and origin.head("main") == clone.head() == before
    (origin / "hooks/pre-receive").unlink()
    assert outcomes(land("a", repo=clone, push=True)) == ["landed"]


def test_ctrl_c_ends_a_stalled_push_and_frees_the_queue(clone, tmp_path):
    work(clone, "a")
    origin, before = stall_pushes(clone, tmp_path), clone.head()
    command = start("land", "a", "--push", cwd=clone)
    (receiver,) = pids_in(tmp_path / "pid")
    os.killpg(command.pid, signal.SIGINT)
    assert command.wait() == 130 and is_gone(receiver)
    assert outcomes(land("a", repo=clone)) == ["landed"] and origin.head("main") == before


def test_sigterm_ends_a_hook_of_the_squash_and_leaves_no_scratch_tree(repo, tmp_path):
    work(repo, "a")
    hook(repo, "commit-msg", f"echo $$ >{tmp_path}/pid; exec sleep 600")
    command = start("land", "a", "--squash", cwd=repo)
    (sleeper,) = pids_in(tmp_path / "pid")
    command.terminate()
    assert command.wait() == -signal.SIGTERM
    assert is_gone(sleeper) and len(repo.worktrees()) == 1
