"""Checks of what protects the shared checkout."""

from functools import partial

from wtsafe.commands import guard
from wtsafe.commands.doctor.agent_hooks import check_handlers
from wtsafe.commands.doctor.finding import Examined, Fault, nothing_to_examine
from wtsafe.commands.watchdog.status import watchdog_status
from wtsafe.project import Project
from wtsafe.text import count, span
from wtsafe.trees import status


def guard_hooks(project: Project) -> Examined:
    found = guard.examine(project)
    if found.state == "active":
        return Examined(f"git ran {count(len(found.fired), 'hook')} of the guard when tried", [])
    # A repository with no trees may simply not use the guard yet.
    missing = found.state == "not_installed" and bool(project.entries())
    broken = missing or found.state == "displaced"
    cause = f"the guard is {found.state.replace('_', ' ')}"
    if found.problems:
        cause += ": " + "; ".join(found.problems)
    repair = partial(guard.guard_install, repo=project.home) if broken else None
    fault = Fault(f"guard_{found.state}", f"{cause}.", found.hint, repair, advice=not broken)
    return Examined("its files and git's settings", [fault])


def shared_checkout(project: Project) -> Examined:
    shared = status.shared_health(project)
    if shared is None:
        return nothing_to_examine(f"no worktree holds {project.protected}")
    faults = []
    if shared.drifted:
        message = f"it is on {shared.branch or 'a detached HEAD'}, not on {project.protected}."
        fix = f"Switch it back, or let `{project.command('watchdog', 'run')}` rescue its changes and do so."
        faults.append(Fault("drift", message, fix))
    if shared.changes:
        fix = f"Move them to a tree:  {project.enter_command('create', 'my-branch', '--carry')}"
        faults.append(
            Fault("shared_edits", f"it has {count(shared.changes, 'uncommitted change')}.", fix, advice=True)
        )
    return Examined(str(shared.path), faults)


def watchdog(project: Project) -> Examined:
    found = watchdog_status(repo=project.home)
    look = f"See `{project.command('watchdog', 'status')}`."
    faults = [Fault("watchdog", problem, look) for problem in found.problems]
    recent = found.seconds_since_run is not None and found.seconds_since_run < 3600
    if not (found.scheduler or recent):
        fix = f"Run `{project.command('watchdog', 'install')}`."
        faults.append(
            Fault("watchdog_off", "nothing will put the shared checkout back if it drifts.", fix, advice=True)
        )
    since = found.seconds_since_run
    if since is None:
        return Examined("it has never run", faults, skipped=True)
    return Examined(f"its last pass was {span(since)} ago", faults)


def agent_tools(project: Project) -> Examined:
    checks = check_handlers(repo=project.home)
    if not checks:
        return nothing_to_examine("none has wtsafe installed")
    faults = [
        Fault("agent_handler", f"{check.tool}: {check.message}", check.fix, advice=check.advice)
        for check in checks
        if check.advice or not check.ok
    ]
    names = (f"{check.tool} {check.version or '(version unknown)'}" for check in checks)
    tried = ", ".join(dict.fromkeys(names))
    return Examined(f"ran the handlers of {tried}", faults)
