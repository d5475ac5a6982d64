import signal
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.watchdog.install import SchedulerName, watchdog_install, watchdog_uninstall
from wtsafe.commands.watchdog.run import Pass, watchdog_every, watchdog_run
from wtsafe.commands.watchdog.status import WatchdogStatus, watchdog_pause, watchdog_status
from wtsafe.text import count, span

app = typer.Typer()
group = typer.Typer(help="Keep the shared checkout on its branch, and report faults.")
app.add_typer(group, name="watchdog")


@group.command("run")
def run(
    *,
    every: Annotated[
        str | None,
        typer.Option("--every", metavar="DURATION", help="Keep running, with a pass this often, such as 5m."),
    ] = None,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Make one pass. Exits 1 if something needs a person, or an alert could not be sent.

    A shared checkout that has been off the protected branch for longer than the grace is put back, after
    its uncommitted work has been rescued. Guarded repositories inside this one are examined too.
    """
    if every is None:
        with output.progress() as progress:
            result = watchdog_run(repo=repo, progress=progress)
        output.emit(result, _pass_lines(result), as_json=as_json)
        raise typer.Exit(0 if result.ok else 1)
    # A container's first process ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    for result in watchdog_every(every, repo=repo):
        for warning in result.warnings:
            output.say(f"wtsafe: warning: {warning}")
        output.emit(result, _pass_lines(result), as_json=as_json)


@group.command("install")
def install(
    *,
    scheduler: Annotated[
        SchedulerName | None,
        typer.Option(
            "--scheduler",
            metavar="NAME",
            help="cron, systemd or launchd. Default: whichever this machine has.",
        ),
    ] = None,
    show: Annotated[
        bool, typer.Option("--print", help="Show what would be written, and change nothing.")
    ] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Schedule a pass every five minutes. Other entries of the scheduler are left alone."""
    with output.progress() as progress:
        result = watchdog_install(repo=repo, scheduler=scheduler, dry_run=show, progress=progress)
    if show and not as_json:
        for place, text in result.texts.items():
            output.write(f"# {place}\n{text}" if len(result.texts) > 1 else text)
        return
    runs = "now runs" if result.changed else "already runs"
    output.emit(result, [f"{result.scheduler} {runs} the watchdog every five minutes."], as_json=as_json)


@group.command("status")
def status(*, repo: options.Repo = None, as_json: options.Json = False) -> None:
    """Show when a pass last finished, and what it found. Exits 1 if the watchdog itself has a problem."""
    result = watchdog_status(repo=repo)
    output.emit(result, _status_lines(result), as_json=as_json)
    raise typer.Exit(1 if result.problems else 0)


@group.command("pause")
def pause(
    duration: Annotated[str, typer.Argument(metavar="DURATION", help="Such as 30m or 2h. 0s ends a pause.")],
    *,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Let a person work in the shared checkout for a while."""
    with output.progress() as progress:
        result = watchdog_pause(duration, repo=repo, progress=progress)
    state = f"Paused until {result.until}" if result.until else "Not paused"
    output.emit(result, [f"{state}: {path}" for path in result.repositories], as_json=as_json)


@group.command("uninstall")
def uninstall(*, repo: options.Repo = None, as_json: options.Json = False) -> None:
    """Remove the schedule. --repo may name a repository that has been moved or deleted."""
    result = watchdog_uninstall(repo=repo)
    lines = [f"Removed the watchdog from {name}." for name in result.removed]
    output.emit(result, lines or ["The watchdog was not scheduled."], as_json=as_json)


def _pass_lines(result: Pass) -> Iterator[str]:
    for repository in result.repositories:
        trees = count(repository.trees, "tree")
        if repository.outcome == "skipped":
            summary = "skipped, because another pass is at work on it"
        elif repository.outcome == "failed":
            summary = f"failed: {repository.error}"
        elif repository.outcome == "paused":
            summary = f"paused, so examined only {trees}"
        elif repository.shared:
            summary = f"examined the shared checkout and {trees}"
        else:
            summary = f"examined {trees} (there is no shared checkout)"
        if not repository.findings and repository.outcome in ("examined", "paused"):
            summary += "; nothing is wrong"
        yield f"{repository.repo}: {summary}"
        for finding in repository.findings:
            yield f"  {finding.action}: {finding.message}"
            if finding.hint:
                yield f"    {finding.hint}"


def _status_lines(result: WatchdogStatus) -> Iterator[str]:
    if result.last_run:
        yield f"last pass:  {result.last_run} ({span(result.seconds_since_run or 0)} ago)"
    else:
        yield "last pass:  never"
    yield f"schedule:   {result.scheduler or 'none; `wtsafe watchdog install` adds one'}"
    yield f"notifiers:  {', '.join(result.notifiers) or 'none; alerts go only to `wtsafe log`'}"
    if result.paused_until:
        yield f"paused:     until {result.paused_until}"
    yield from (f"incident:   since {incident.since}, {incident.message}" for incident in result.incidents)
    yield from (f"problem:    {problem}" for problem in result.problems)
