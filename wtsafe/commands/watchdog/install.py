"""Scheduling the watchdog."""

import contextlib
import os
import re
import shutil
import stat
import sys
import time
from pathlib import Path
from typing import Literal

from wtsafe import layout
from wtsafe.commands.watchdog.status import output_file
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.layout import user_data
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import events
from wtsafe.system import locks
from wtsafe.system.host import native
from wtsafe.watchdog import notify, state
from wtsafe.watchdog.schedulers import SCHEDULERS, Job, job_name, start_failure

SchedulerName = Literal["cron", "systemd", "launchd"]

# They say where config and data are, and hold no secret.
_PASSED_ON = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL")
_FIRST_PASS_SECONDS = 20


class Scheduled(Record, frozen=True):
    scheduler: str
    changed: bool
    texts: dict[str, str]  # by where each goes: "crontab", or a file's path
    warnings: tuple[str, ...] = ()


class Unscheduled(Record, frozen=True):
    removed: tuple[str, ...]  # the schedulers that had it


@operation
def watchdog_install(
    *,
    repo: RepoPath = None,
    scheduler: SchedulerName | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Scheduled:
    """Have cron, systemd or launchd run a pass every five minutes. Other entries are left alone.

    With `dry_run`, only return what would be written.
    """
    if scheduler is not None and scheduler not in SCHEDULERS:
        raise UsageError("usage", f"{scheduler!r} is no scheduler.", f"Choose from {', '.join(SCHEDULERS)}.")
    project = Project.open(repo)
    report = Reporter(progress)
    before = state.read(project.state).scheduler
    name = scheduler or _choose(before)
    job = _job(project)
    texts = SCHEDULERS[name].texts(job)
    if dry_run:
        return Scheduled(name, changed=False, texts=texts)
    if not SCHEDULERS[name].usable():
        cause = (
            f"{name} is not available here." if scheduler else "there is no cron, systemd or launchd here."
        )
        if name == "launchd" and shutil.which("launchctl"):
            cause = "launchd takes jobs only from a user who is logged in at the Mac's screen."
        raise WtsafeError(
            "no_scheduler",
            cause,
            f"Keep this running instead:  {project.command('watchdog', 'run', '--every', '5m')}",
        )
    project.record()
    began = time.time()
    with _user_lock():
        changed = SCHEDULERS[name].add(job)
        if before != name and before in SCHEDULERS:
            SCHEDULERS[before].remove(job.name)
        if changed or before != name:
            with state.edit(project.state) as memory:
                memory.scheduler, memory.scheduled_at = name, time.time()
            events.append(project.state, "watchdog_install", scheduler=name)
    _warn(project, name, report)
    if name == "launchd" and changed:
        _confirm_first_pass(project, job, began, report)
    elif name == "cron" and (denial := _possible_denial(project)):
        report.warn(f"{denial} `{project.command('watchdog', 'status')}` shows whether passes happen.")
    return Scheduled(name, changed, texts, tuple(report.warnings))


@operation
def watchdog_uninstall(*, repo: RepoPath = None) -> Unscheduled:
    """Remove the watchdog's schedule. `repo` may be the path of a repository that is gone."""
    path = layout.real_path(os.path.expanduser(repo)) if repo else None
    if path and not path.exists():
        project = None
        job = job_name(path)
        known = ""
    else:
        project = Project.open(repo, despite_config=True)
        job = job_name(project.home)
        known = state.read(project.state).scheduler
    removed = []
    with _user_lock():
        for name, scheduler in SCHEDULERS.items():
            try:
                if scheduler.remove(job):
                    removed.append(name)
            except WtsafeError:
                # Someone who may not use cron must still be able to remove a timer.
                if known in (name, ""):
                    raise
    if project and (known or removed):
        with state.edit(project.state) as memory:
            memory.scheduler, memory.scheduled_at = "", 0.0
        events.append(project.state, "watchdog_uninstall")
    return Unscheduled(tuple(removed))


def _user_lock() -> contextlib.AbstractContextManager[None]:
    """All of a user's repositories share one crontab, which can only be replaced whole."""
    return locks.lock(user_data() / "locks" / "schedule.lock")


def _choose(before: str) -> str:
    """The scheduler used `before` if it still works, or else the best one here."""
    for name in (before, *native.schedulers()):
        if name in SCHEDULERS and SCHEDULERS[name].usable():
            return name
    return "cron"


def _job(project: Project) -> Job:
    # Not the caller's whole PATH, which may be too long for cron, or lead into a tree's dependencies.
    programs = ("git", "git-lfs", *project.config.notify.command.split()[:1])
    folders = []
    for program in programs:
        if found := shutil.which(program):
            folders.append(os.path.dirname(os.path.abspath(found)))
    env = {"PATH": ":".join(dict.fromkeys([*folders, "/usr/local/bin", "/usr/bin", "/bin"]))}
    env |= {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name)}
    command = (sys.executable, "-P", "-m", "wtsafe", "watchdog", "run", "--repo", str(project.home))
    job = Job(job_name(project.home), command, env, output_file(project))
    for text in (*command, *env.values(), str(job.output)):
        if re.search("[\x00-\x1f\udc80-\udcff]", text):
            raise UsageError(
                "bad_path",
                f"{text!r} has a control character or is not UTF-8, so it can't be scheduled.",
                "Rename it, or keep `wtsafe watchdog run --every 5m` running.",
            )
    return job


def _confirm_first_pass(project: Project, job: Job, since: float, report: Reporter) -> None:
    """launchd starts a pass at once. It accepts a job that it can't run, too."""
    report.step("waiting for the first pass")
    give_up = time.monotonic() + _FIRST_PASS_SECONDS
    while state.read(project.state).last_run < since:
        failure = start_failure(job.name)
        if failure or time.monotonic() >= give_up:
            cause = f"no pass has finished within {_FIRST_PASS_SECONDS} seconds. See {job.output}"
            if failure:
                cause = f"the first pass could not start: {failure}"
            report.warn(f"launchd has the job, but {cause}. {_possible_denial(project)}".strip())
            return
        time.sleep(0.1)
    report.info("launchd has run the first pass")


def _possible_denial(project: Project) -> str:
    """What to say of a repository in a folder that scheduled jobs may be denied. Else empty."""
    for name in native.PRIVATE_FOLDERS:
        if project.home.is_relative_to(layout.real_path(Path.home() / name)):
            instead = project.command("watchdog", "run", "--every", "5m")
            return (
                f"macOS keeps scheduled jobs out of {name}. "
                f"Move the repository and install again, or keep `{instead}` running in a terminal."
            )
    return ""


def _warn(project: Project, scheduler: str, report: Reporter) -> None:
    settings, file = project.config.notify, layout.user_config()
    if os.environ.get(notify.TOKEN_VARIABLE) and not settings.telegram_token:
        report.warn(
            f"scheduled passes won't see {notify.TOKEN_VARIABLE}. Set notify.telegram_token in {file}."
        )
    elif not notify.notifiers(settings):
        report.warn(f"alerts will only reach `wtsafe log`. To be told, fill in [notify] in {file}.")
    has_secrets = settings.telegram_token or settings.urls
    if has_secrets and file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
        report.warn(f"other users can read the secrets in {file}. Give it mode 600.")
    if scheduler == "cron" and not native.cron_runs():
        report.warn(
            "no cron daemon seems to be running. `wtsafe watchdog status` shows whether passes happen."
        )
    if scheduler == "systemd":
        report.info("the timer stops when you log out, unless you have run `loginctl enable-linger`")
