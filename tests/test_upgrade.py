"""What 0.1.0 installed keeps working, untouched, once this version has replaced it in the same venv."""

import json
import plistlib
import re
import shlex
import subprocess

import pytest

import wtsafe
from tests.support import installed, payloads
from tests.support.repos import FIXTURES, Repo, run

SAMPLE = FIXTURES / "releases/0.1.0/installed"


@pytest.fixture
def shop(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", installed.stand_ins(tmp_path))
    repo.configure('[watchdog]\ngrace = "0s"')
    repo.commit({".gitignore": ".claude/\n"})
    installed.unpack(SAMPLE, tmp_path)
    return repo


def commit(checkout):
    return checkout.try_git("commit", "--allow-empty", "-m", "x")


@pytest.mark.quick
def test_guard_refuses_in_the_shared_checkout_alone_and_comes_out_again(shop):
    assert "refused" in commit(shop).stderr
    tree = Repo(wtsafe.create("a", repo=shop).path)
    assert commit(tree).returncode == 0
    assert "refused" in commit(shop).stderr
    assert wtsafe.guard_status(repo=shop).state == "active"
    wtsafe.land("a", repo=shop)
    assert shop.head() == tree.head()
    wtsafe.guard_uninstall(repo=shop)
    assert commit(shop).returncode == 0


def cron_job(home):
    return ["/bin/sh", "-c", (home / "crontab").read_text().split(" ", 5)[5]], {}


def systemd_job(home):
    (service,) = home.glob(".config/systemd/user/*.service")
    text = service.read_text().replace("$$", "$")
    command = shlex.split(re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1])
    return command, dict(re.findall(r'^Environment="(\w+)=(.*)"', text, re.MULTILINE))


def launchd_job(home):
    (file,) = home.glob("Library/LaunchAgents/*.plist")
    job = plistlib.loads(file.read_bytes())
    return job["ProgramArguments"], job["EnvironmentVariables"]


@pytest.mark.parametrize("job", [cron_job, systemd_job, launchd_job])
def test_scheduled_command_repairs_drift(shop, home, job):
    assert "Put it back" in shop.try_git("switch", "-qc", "drift").stderr
    assert shop.branch() == "drift"
    command, env = job(home)
    done = subprocess.run(command, env=env, cwd="/", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert shop.branch() == "main"
    assert wtsafe.watchdog_status(repo=shop).last_run


def test_schedules_are_still_known_as_wtsafes_own(shop, home):
    wtsafe.watchdog_install(repo=shop, scheduler="cron")
    assert len((home / "crontab").read_text().splitlines()) == 1
    assert wtsafe.watchdog_uninstall(repo=shop).removed == ("cron", "systemd", "launchd")
    assert (home / "crontab").read_text() == ""


def handler(file, event):
    """The command line that a settings file has for this event."""
    if file.suffix == ".js":
        return shlex.join(json.loads(re.search(r"const COMMAND = (.*);", file.read_text())[1]))
    (group,) = json.loads(file.read_text())["hooks"][event]
    return group.get("hooks", [group])[0]["command"]


@pytest.mark.parametrize("tool", installed.AGENT_FILES)
def test_agent_hook_judges_calls_and_comes_out_again(shop, tmp_path, tool):
    file = tmp_path / installed.AGENT_FILES[tool]

    def answer(script):
        call = payloads.shell(tool, script, shop)
        return run("sh", "-c", handler(file, call.get("hook_event_name")), input=json.dumps(call)).stdout

    assert '"deny"' in answer("git checkout other")
    assert '"deny"' not in answer("git status")
    assert [each.state for each in wtsafe.agent_status(tool, repo=shop).files] == ["installed"]
    wtsafe.uninstall_agent(tool, repo=shop)
    assert not file.exists()


def test_claudes_worktree_hook_makes_a_tree(shop, tmp_path):
    command = handler(tmp_path / installed.AGENT_FILES["claude"], "WorktreeCreate")
    event = payloads.recorded("claude-WorktreeCreate", cwd=str(shop), name="a")
    printed = run("sh", "-c", command, input=json.dumps(event)).stdout.strip()
    assert [str(path) for path in shop.worktrees()] == [printed]
