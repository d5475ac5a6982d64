import contextlib
import os
import pty
import signal
import sys

import pytest

from tests.support.processes import is_gone, pids_in, start, wait_for
from wtsafe.system import descendants, process

# A plain child, one that ignores SIGTERM, an orphan in a session of its own, and an orphan with no environment.
FAMILY = f"""
sleep 600 & echo $! >>pids
(trap '' TERM; exec sleep 600) & echo $! >>pids
({sys.executable} -c 'import os, time; os.setsid(); time.sleep(600)' & echo $! >>pids)
(env -i /bin/sleep 600 & echo $! >>pids)
"""


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(descendants, "GRACE_SECONDS", 0.3)
    monkeypatch.setattr(process, "_has_terminal", lambda: False)


@pytest.mark.quick
def test_deadline_ends_the_child_and_every_descendant(tmp_path, short_grace):
    def wait_until_started(line):
        pids_in(tmp_path / "pids", 4)

    script = f"{FAMILY}\ntrap 'echo asked politely; exit' TERM; echo begun; wait"
    done = process.shell(script, cwd=tmp_path, deadline=1.5, on_line=wait_until_started)
    assert (done.timed_out, done.status) == (True, 124) and "asked politely" in done.output
    assert all(map(is_gone, pids_in(tmp_path / "pids", 4)))


def test_an_interruption_ends_them_too_and_spares_other_children(tmp_path, short_grace):
    def interrupt(line):
        raise KeyboardInterrupt

    process.shell("sleep 600 & echo $! >server", cwd=tmp_path, deadline=None)
    with pytest.raises(KeyboardInterrupt):
        process.shell(f"{FAMILY}\necho begun; wait", cwd=tmp_path, deadline=None, on_line=interrupt)
    assert all(map(is_gone, pids_in(tmp_path / "pids", 4)))
    assert not is_gone(*pids_in(tmp_path / "server"))


@pytest.mark.quick
def test_a_command_that_exits_124_did_not_time_out(tmp_path):
    assert process.shell("exit 124", cwd=tmp_path, deadline=60).ending == "exited 124"
    assert process.capture(["cat"], cwd=tmp_path, deadline=60, input=b"\xff\n") == (0, b"\xff\n", b"", False)
    assert process.run(["no-such-program"], cwd=tmp_path, deadline=60).status == 127


@pytest.mark.parametrize(
    ("number", "status"),
    [
        (signal.SIGTERM, -signal.SIGTERM),
        (signal.SIGKILL, -signal.SIGKILL),
        pytest.param(signal.SIGINT, 130, marks=pytest.mark.full),
        pytest.param(signal.SIGHUP, -signal.SIGHUP, marks=pytest.mark.full),
    ],
)
def test_set_up_command_ends_with_wtsafe(repo, tmp_path, number, status):
    repo.configure(f'[trees]\nsetup = ["sleep 600 & echo $! >{tmp_path}/pid; wait"]')
    command = start("create", "x", cwd=repo)
    (sleeper,) = pids_in(tmp_path / "pid")
    command.send_signal(number)
    assert "Traceback" not in command.communicate()[1]
    assert command.returncode == status
    assert wait_for(lambda: is_gone(sleeper), 30)


def test_ref_update_finishes_although_wtsafe_is_ended(repo, tmp_path):
    hook = repo / ".git/hooks/reference-transaction"
    hook.write_text(f'#!/bin/sh\n[ "$1" != prepared ] || {{ echo $$ >>{tmp_path}/pid; sleep 1; }}\n')
    hook.chmod(0o755)
    command = start("create", "x", cwd=repo)
    pids_in(tmp_path / "pid")
    os.killpg(command.pid, signal.SIGTERM)
    command.communicate()
    assert wait_for(lambda: repo.git("branch", "--list", "x"), 30)
    assert list((repo / ".git/refs").rglob("*.lock")) == []


def test_on_a_terminal_a_set_up_command_can_ask_for_a_password(repo):
    repo.configure('[trees]\nsetup = ["read answer </dev/tty; echo $answer >answer"]')
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("wtsafe", ["wtsafe", "create", "x", "--repo", str(repo)])
    os.write(terminal, b"sesame\n")
    with contextlib.suppress(OSError):  # how Linux reports the end
        while os.read(terminal, 4096):
            pass
    assert os.waitpid(pid, 0)[1] == 0
    assert (repo.worktrees()[0] / "answer").read_text() == "sesame\n"
