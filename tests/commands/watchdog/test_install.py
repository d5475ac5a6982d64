"""Scheduling, against stand-ins for crontab, systemctl and launchctl."""

import json
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import time

import pytest

from tests.support.repos import Repo, run
from tests.support.schedulers import STAND_INS
from tests.support.telegram import TOKEN
from wtsafe import UsageError, WtsafeError, watchdog_install, watchdog_status, watchdog_uninstall
from wtsafe.commands.watchdog import install
from wtsafe.system import macos

pytestmark = pytest.mark.quick

ODD = "my shop 100% é 'q' \"d\" $HOME \\\\ \\% #"
# Found before the tests hide the real schedulers. It only reads the files that it is given.
ANALYZE = shutil.which("systemd-analyze")


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch, home):
    """The only folder on PATH, so that no test can reach a real scheduler."""
    folder = tmp_path / "bin 50%"
    folder.mkdir()
    for name in ("git", "cat", "rm", "wtsafe"):
        (folder / name).symlink_to(shutil.which(name))
    for name, script in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder


def as_cron_runs(line):
    """The command of a crontab line, by crontab(5): it ends at a bare %, and \\% is a %."""
    command = re.fullmatch(r"\*/5 \* \* \* \* (.*)\n", line)[1]
    assert not re.search(r"(?<!\\)%", command)
    return re.sub(r"\\([%\\])", r"\1", command)


@pytest.mark.parametrize(
    "through", [as_cron_runs, lambda line: line.split(" ", 5)[5]], ids=["vixie", "busybox"]
)
def test_cron_line_runs_in_an_empty_environment_from_an_odd_path(
    tmp_path, home, telegram, configure, through
):
    configure(watchdog={"grace": "0s"})
    repo = Repo.init(tmp_path / ODD)
    watchdog_install(repo=repo, scheduler="cron")
    repo.git("switch", "-qc", "stray")
    line = (home / "crontab").read_text()
    assert TOKEN not in line and watchdog_status(repo=repo).last_run is None

    done = subprocess.run(["/bin/sh", "-c", through(line)], env={}, cwd="/", capture_output=True)

    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b""), "cron would mail this"
    assert repo.branch() == "main" and len(telegram.messages) == 1
    assert (
        watchdog_status(repo=repo).last_run and "repaired" in (repo / ".git/wtsafe/watchdog.out").read_text()
    )


def test_cron_entries_of_others_are_left_alone(repo, tmp_path, home):
    theirs = b"MAILTO=me\r\n# caf\xe9\n\n0 0 * * * wtsafe watchdog run"
    (home / "crontab").write_bytes(theirs)
    other = Repo.init(tmp_path / "elsewhere/shop")
    assert [watchdog_install(repo=r, scheduler="cron").changed for r in (repo, other, repo)] == [
        True,
        True,
        False,
    ]
    assert (home / "crontab").read_bytes().count(b"*/5") == 2
    shutil.rmtree(other)
    assert [watchdog_uninstall(repo=r).removed for r in (repo, other, repo)] == [("cron",), ("cron",), ()]
    assert (home / "crontab").read_bytes() == theirs + b"\n"


def test_crontab_that_cannot_be_read_is_not_replaced(repo, home):
    (home / "denied").touch()
    with pytest.raises(WtsafeError, match="not allowed"):
        watchdog_install(repo=repo, scheduler="cron")
    watchdog_install(repo=repo, scheduler="systemd")
    assert watchdog_uninstall(repo=repo).removed == ("systemd",)


def test_systemd_timer(tmp_path, home):
    repo = Repo.init(tmp_path / ODD)
    assert [watchdog_install(repo=repo, scheduler="systemd").changed for _ in "12"] == [True, False]
    service, timer = sorted((home / ".config/systemd/user").iterdir())
    assert (home / "timer").read_text() == f"--user enable --now {timer.name}\n"
    assert "OnCalendar=*:0/5" in timer.read_text()
    settings = re.findall(r"^(ExecStart|Environment)=(.*)", service.read_text().replace("%%", "%"), re.M)
    env = dict(shlex.split(value)[0].split("=", 1) for key, value in settings if key == "Environment")
    subprocess.run(shlex.split(dict(settings)["ExecStart"].replace("$$", "$")), env=env, check=True)
    assert watchdog_status(repo=repo).last_run
    assert watchdog_uninstall(repo=repo).removed == ("systemd",)
    assert not (home / "timer").exists() and not service.exists() and not timer.exists()


@pytest.mark.full
@pytest.mark.linux
def test_systemd_accepts_the_units(tmp_path):
    assert ANALYZE, "this test needs systemd-analyze"
    units = watchdog_install(repo=Repo.init(tmp_path / ODD), scheduler="systemd").texts
    assert "wtsafe-watchdog" not in run(ANALYZE, "verify", *units).stderr


def test_launchd_agent(tmp_path, home):
    repo = Repo.init(tmp_path / f"{ODD} <&>")
    assert [watchdog_install(repo=repo, scheduler="launchd").changed for _ in "12"] == [True, False]
    (file,) = (home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert (agent["Label"], agent["StartInterval"], (home / "agent").read_text()) == (
        file.stem,
        300,
        f"{file}\n",
    )
    assert watchdog_status(repo=repo).last_run
    assert watchdog_uninstall(repo=repo).removed == ("launchd",)
    assert not file.exists() and not (home / "agent").exists()
    assert list((home / "Library/Logs").iterdir()) == []


def test_launchd_job_that_cannot_start_is_reported_and_tried_again(home, monkeypatch):
    monkeypatch.setattr(install, "native", macos)
    repo = Repo.init(home / "Documents/shop")
    (repo / ".git/wtsafe/watchdog.out").mkdir(parents=True)  # it can't be opened, as when access is denied
    warning = watchdog_install(repo=repo).warnings[-1]
    assert "could not start" in warning and "watchdog.out" in warning and "out of Documents" in warning
    (repo / ".git/wtsafe/watchdog.out").rmdir()
    assert "launchd has" not in " ".join(watchdog_install(repo=repo).warnings)
    assert watchdog_status(repo=repo).last_run


def test_launchd_job_that_never_runs_is_reported(repo, home, monkeypatch):
    monkeypatch.setattr(install, "_FIRST_PASS_SECONDS", 0)
    (home / "stalled").touch()
    assert "no pass has finished" in watchdog_install(repo=repo, scheduler="launchd").warnings[-1]


def test_mac_with_no_login_at_the_screen_gets_cron(home, monkeypatch):
    monkeypatch.setattr(install, "native", macos)
    repo = Repo.init(home / "Desktop/shop")
    (home / "logged-out").touch()
    with pytest.raises(WtsafeError, match="logged in at the Mac's screen"):
        watchdog_install(repo=repo, scheduler="launchd")
    scheduled = watchdog_install(repo=repo)
    assert scheduled.scheduler == "cron" and "out of Desktop" in scheduled.warnings[-1]


def test_changing_scheduler_leaves_one_schedule(repo, home):
    watchdog_install(repo=repo, scheduler="cron")
    assert watchdog_install(repo=repo).scheduler == "cron"
    watchdog_install(repo=repo, scheduler="systemd")
    assert (home / "crontab").read_text() == "" and watchdog_status(repo=repo).scheduler == "systemd"


def test_print_changes_nothing_and_needs_no_scheduler(repo, programs):
    for name in STAND_INS:
        (programs / name).unlink()
    assert as_cron_runs(repo.wtsafe("watchdog", "install", "--print").stdout)
    with pytest.raises(WtsafeError, match="watchdog run --every 5m"):
        watchdog_install(repo=repo)
    assert not (repo / ".git/wtsafe").exists()


def test_line_break_in_a_path_is_refused(tmp_path, home):
    with pytest.raises(UsageError, match="control character"):
        watchdog_install(repo=Repo.init(tmp_path / "a\nb"), scheduler="cron")
    assert not (home / "crontab").exists()


def test_token_that_only_the_environment_has_is_a_warning(repo, home, telegram, configure, monkeypatch):
    configure(notify={"telegram_token": ""})
    monkeypatch.setenv("WTSAFE_TELEGRAM_TOKEN", TOKEN)
    assert "won't see WTSAFE_TELEGRAM_TOKEN" in watchdog_install(repo=repo, scheduler="cron").warnings[0]
    assert TOKEN not in (home / "crontab").read_text()


def test_status_notices_a_schedule_that_does_not_run(repo, home, monkeypatch):
    watchdog_install(repo=repo, scheduler="cron")
    assert watchdog_status(repo=repo).problems == ()
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert "no pass has finished" in watchdog_status(repo=repo).problems[0]
    os.unlink(home / "crontab")
    done = repo.wtsafe("watchdog", "status", "--json", check=False)
    assert done.returncode == 1 and "no longer runs" in json.loads(done.stdout)["problems"][0]
