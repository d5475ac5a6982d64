"""The parent of a confined command: signals, the terminal, kills, and machines that forbid it."""

import json
import os
import pty
import signal
import sys
from pathlib import Path

import psutil
import pytest

import wtsafe
from tests.support import processes
from tests.support.confinement import confined, started, tree_of
from tests.support.repos import run
from wtsafe.commands.doctor import confinement
from wtsafe.project import Project
from wtsafe.runtime.sandbox import availability

pytestmark = pytest.mark.linux

# Prints each signal that it gets, until its stdin ends.
LISTENER = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, lambda number, _: os.write(1, f"{signal.Signals(number).name}\\n".encode()))
print(os.getpid(), flush=True)
sys.stdin.read()
sys.exit(42)
"""


def test_each_signal_arrives_once_and_the_status_is_the_commands(repo):
    with started(tree_of(repo), sys.executable, "-c", LISTENER) as parent:
        for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGINT)):
            send(parent.pid, number)
            assert parent.stdout.readline() == f"{number.name}\n"
        os.kill(parent.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(parent.pid, os.WUNTRACED)[1])
        assert psutil.Process(int(parent.first)).status() == psutil.STATUS_STOPPED
        os.kill(parent.pid, signal.SIGCONT)
        assert parent.communicate()[0] == ""
    assert parent.returncode == 42


@pytest.mark.repeats
@pytest.mark.parametrize("victim", ["parent", "command"])
def test_a_kill_loses_nothing_and_leaves_nothing(clone, tmp_path, victim):
    mine = tree_of(clone)
    temporary = Path(wtsafe.env("mine", repo=clone).env["TMPDIR"])
    mounts, before = Path("/proc/self/mountinfo").read_text(), set((tmp_path / "tmp").rglob("*"))
    script = "git push -qu origin HEAD; echo mine > README.md; git stash -q; wtsafe path >&2; echo $$; exec sleep 60"
    with started(mine, "sh", "-ec", script) as parent:
        os.kill(parent.pid if victim == "parent" else int(parent.first), signal.SIGKILL)
        assert parent.wait() == -signal.SIGKILL
    processes.wait_for(lambda: not processes.leftovers(tmp_path), 30)
    assert str(tmp_path) not in Path("/proc/self/mountinfo").read_text() + mounts
    assert set((tmp_path / "tmp").rglob("*")) == before
    assert list(temporary.iterdir()) == []
    assert clone.git("config", "branch.mine.remote") == "origin"
    clone.git("gc", "--prune=now")
    assert confined(mine, "git stash pop -q; cat README.md").stdout == "mine\n"


@pytest.mark.full
@pytest.mark.parametrize("ending", ["parent is killed", "command ends first"])
def test_a_served_call_does_not_outlive_the_parent(repo, tmp_path, ending):
    mine = tree_of(repo)
    mine.commit({"a": "a"})
    script = f"wtsafe land --check 'echo $$ > {tmp_path}/pid; exec sleep 300' & echo $$; read line"
    with started(mine, "sh", "-c", script) as parent:
        processes.pids_in(tmp_path / "pid")
        if ending == "parent is killed":
            parent.kill()
        else:
            parent.stdin.close()
            processes.wait_for(lambda: not psutil.pid_exists(int(parent.first)))
            assert parent.poll() is None
            parent.terminate()
        parent.wait(60)
    processes.wait_for(lambda: not processes.leftovers(tmp_path), 60)
    assert not (repo / "a").exists()
    assert repo.worktrees() == [mine.path]


@pytest.mark.full
def test_shell_has_the_terminal_and_job_control(repo):
    mine = tree_of(repo)
    pid, terminal = pty.fork()
    if not pid:
        os.chdir(mine)
        os.execvpe("wtsafe", ["wtsafe", "shell", "--confine"], {**os.environ, "SHELL": "bash", "LC_ALL": "C"})

    def answer(keys, expected):
        os.write(terminal, keys.encode())
        seen = b""
        while expected.encode() not in seen:
            seen += os.read(terminal, 4096)

    answer(f"touch {repo}/oops\n", "Read-only")
    answer("sh -c 'echo $((6*7))up; exec sleep 60'\n", "42up")
    answer("\x1a", "Stopped")
    answer("kill -9 %1; wait; wtsafe land nothing\n", "no such branch")
    answer("exit 5\n", "exit")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 5
    os.close(terminal)


@pytest.mark.full
def test_missing_program_is_127(repo):
    done = tree_of(repo).wtsafe("exec", "--confine", "--", "no-such-program", check=False)
    assert (done.returncode, "can't run 'no-such-program'" in done.stderr) == (127, True)


def test_a_system_that_forbids_namespaces_gets_a_refusal_with_the_fix(repo):
    mine = tree_of(repo)
    # The limit belongs to a throw-away user namespace, so the machine's own is untouched.
    forbid = (
        "unshare",
        "--map-root-user",
        "sh",
        "-ec",
        'echo 0 > /proc/sys/user/max_user_namespaces; "$@"',
        "-",
    )
    done = run(*forbid, "wtsafe", "exec", "--confine", "--", "touch", "ran", cwd=mine, check=False)
    assert done.returncode == 1
    assert "sysctl user.max_user_namespaces" in done.stderr
    assert not (mine / "ran").exists()

    repo.configure("[exec]\nconfine = true\n")
    checks = json.loads(run(*forbid, "wtsafe", "doctor", "--json", cwd=mine, check=False).stdout)["checks"]
    (finding,) = next(check for check in checks if check["name"] == "confinement")["findings"]
    assert (finding["level"], "sysctl" in finding["fix"]) == ("problem", True)


def test_doctor_says_whether_it_is_available(repo, monkeypatch):
    project = Project.open(repo)
    assert confinement.check(project).evidence.startswith("available")
    monkeypatch.setattr(availability.native, "CAN_CONFINE", False)
    assert confinement.check(project).evidence.startswith(
        "not available: commands can be confined only on Linux"
    )


@pytest.mark.parametrize("moment", ["before", "after"])
def test_tree_that_is_removed_as_the_confinement_is_planned_is_named(repo, moment):
    tree = tree_of(repo)
    script = f"""
import shutil
from wtsafe.__main__ import main
from wtsafe.runtime.sandbox import plan

def decide_and_remove(projects, caller, report, decide=plan.decide):
    rights = decide(projects, caller, report)
    shutil.rmtree(caller.tree)
    return rights if {moment == "after"} else decide(projects, caller, report)

plan.decide = decide_and_remove
main()
"""
    done = run(sys.executable, "-c", script, "exec", "--confine", "mine", "--", "true", cwd=repo, check=False)
    assert done.returncode == 1
    assert f"{tree.path} was removed before the command could start" in done.stderr
