"""Running the checks, and their repairs."""

from collections.abc import Callable
from typing import Literal

from wtsafe import errors
from wtsafe.commands.doctor import (
    confinement,
    installs,
    leftovers,
    local_state,
    machine,
    objects,
    protection,
    state,
)
from wtsafe.commands.doctor.finding import Examined, Fault
from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees.remove_steps import RemovedTree, describe_rescue

# In the order of repair: later checks rely on what earlier ones fix.
_CHECKS: dict[str, Callable[[Project], Examined]] = {
    "tools": machine.tools,
    "config": machine.settings,
    "restart": objects.trees_in_doubt,
    "objects": objects.objects_and_refs,
    "registry": state.registry_against_git,
    "debris": leftovers.check,
    "guard": protection.guard_hooks,
    "shared checkout": protection.shared_checkout,
    "watchdog": protection.watchdog,
    "agent tools": protection.agent_tools,
    "confinement": confinement.check,
    "store": installs.stored_installs,
    "dependencies": installs.dependencies,
    "project settings": machine.misplaced_state,
    "local state": local_state.check,
    "disk": machine.disk,
}
_UNFINISHED = "the check could not finish"


class DoctorFinding(Record, frozen=True):
    rule: str
    level: Literal["problem", "advice", "fixed"]
    message: str
    fix: str
    fixable: bool  # by --fix
    restore_command: str | None = None  # if the repair took a rescue


class Check(Record, frozen=True):
    name: str
    examined: str
    findings: tuple[DoctorFinding, ...]
    skipped: bool = False  # there was nothing to examine, so it shows nothing to be right


class Checkup(Record, frozen=True):
    verdict: Literal["healthy", "problems"]
    checks: tuple[Check, ...]


@operation
def doctor(*, repo: RepoPath = None, fix: bool = False, progress: Progress | None = None) -> Checkup:
    """Check the installation, with a fix for each finding. `fix` makes the repairs that lose nothing."""
    report = Reporter(progress)
    try:
        Project.open(repo)
    except WtsafeError as error:
        if error.code == "no_repository":
            raise
        name = "tools" if error.code.startswith("git_") else "config"
        failed = Check(name, "nothing else could be checked", (_finding(_as_fault(error)),))
        return Checkup("problems", (failed,))
    checks = []
    for name, check in _CHECKS.items():
        report.step(f"checking: {name}")
        checks.append(_run(name, check, repo, report, fix=fix))
    has_problems = any(finding.level == "problem" for check in checks for finding in check.findings)
    return Checkup("problems" if has_problems else "healthy", tuple(checks))


def _run(
    name: str, check: Callable[[Project], Examined], repo: RepoPath, report: Reporter, *, fix: bool
) -> Check:
    """Run one check. With `fix`, make its repairs and run it again."""
    before = after = _examine(check, repo)
    repairs = [(fault, fault.repair) for fault in before.faults if fault.repair]
    outcomes: dict[str, object] = {}
    if fix and repairs:
        for fault, repair in repairs:
            try:
                outcomes[fault.message] = repair()
            except (WtsafeError, OSError) as error:
                report.warn(f"a repair failed: {_as_fault(error).message}")
        # Only looking again shows that a repair worked.
        after = _examine(check, repo)
    findings = []
    if after.evidence != _UNFINISHED:
        remaining = {fault.message for fault in after.faults}
        for fault in before.faults:
            if fault.message not in remaining:
                findings.append(_fixed(fault, outcomes.get(fault.message)))
    findings += [_finding(fault) for fault in after.faults]
    return Check(name, after.evidence, tuple(findings), after.skipped)


def _fixed(fault: Fault, outcome: object) -> DoctorFinding:
    """`outcome` is what the repair returned."""
    message, command = fault.message, None
    if isinstance(outcome, RemovedTree):
        command = outcome.restore_command
        message = "\n      ".join([message, *describe_rescue(outcome.rescue, command)])
    return DoctorFinding(fault.rule, "fixed", message, fix="", fixable=True, restore_command=command)


def _examine(check: Callable[[Project], Examined], repo: RepoPath) -> Examined:
    try:
        return check(Project.open(repo))
    except (WtsafeError, OSError) as error:
        return Examined(_UNFINISHED, [_as_fault(error)])


def _as_fault(error: WtsafeError | OSError) -> Fault:
    cause = errors.wrap(error)
    return Fault(cause.code, cause.message, cause.hint)


def _finding(fault: Fault) -> DoctorFinding:
    return DoctorFinding(
        fault.rule,
        "advice" if fault.advice else "problem",
        fault.message,
        fault.fix,
        fixable=bool(fault.repair),
    )
