"""Running the checks, and their repairs."""

from collections.abc import Callable
from typing import Literal

from wtsafe import errors
from wtsafe.commands.doctor import machine, protection, state
from wtsafe.commands.doctor.finding import Examined, Fault
from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation

# In the order of repair: later checks rely on what earlier ones mend.
_CHECKS: dict[str, Callable[[Project], Examined]] = {
    "tools": machine.tools,
    "config": machine.settings,
    "registry": state.registry_against_git,
    "debris": state.debris,
    "guard": protection.guard,
    "shared checkout": protection.shared_checkout,
    "watchdog": protection.watchdog,
    "agent tools": protection.agent_tools,
    "store": state.stored_installs,
    "dependencies": state.dependencies,
    "project settings": machine.misplaced_state,
    "disk": machine.disk,
}
_UNFINISHED = "the check could not finish"


class DoctorFinding(Record, frozen=True):
    rule: str
    level: Literal["problem", "advice", "fixed"]
    message: str
    fix: str
    fixable: bool  # by --fix


class Check(Record, frozen=True):
    name: str
    examined: str
    findings: tuple[DoctorFinding, ...]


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
        return Checkup("problems", (Check(name, "nothing else could be checked", (_finding(_from(error)),)),))
    checks = []
    for name, check in _CHECKS.items():
        report.step(f"checking: {name}")
        checks.append(_run(name, check, repo, fix, report))
    sick = any(finding.level == "problem" for check in checks for finding in check.findings)
    return Checkup("problems" if sick else "healthy", tuple(checks))


def _run(
    name: str, check: Callable[[Project], Examined], repo: RepoPath, fix: bool, report: Reporter
) -> Check:
    before = after = _examine(check, repo)
    if repairs := [fault.repair for fault in before.faults if fix and fault.repair]:
        for repair in repairs:
            try:
                repair()
            except (WtsafeError, OSError) as error:
                report.warn(f"a repair failed: {_from(error).message}")
        # Only looking again shows that a repair worked.
        after = _examine(check, repo)
    remaining = {fault.message for fault in (before if after.evidence == _UNFINISHED else after).faults}
    fixed = [
        DoctorFinding(f.rule, "fixed", f.message, "", True)
        for f in before.faults
        if f.message not in remaining
    ]
    return Check(name, after.evidence, (*fixed, *map(_finding, after.faults)))


def _examine(check: Callable[[Project], Examined], repo: RepoPath) -> Examined:
    try:
        return check(Project.open(repo))
    except (WtsafeError, OSError) as error:
        return Examined(_UNFINISHED, [_from(error)])


def _from(error: WtsafeError | OSError) -> Fault:
    cause = errors.wrap(error)
    return Fault(cause.code, cause.message, cause.hint)


def _finding(fault: Fault) -> DoctorFinding:
    return DoctorFinding(
        fault.rule, "advice" if fault.advice else "problem", fault.message, fault.fix, bool(fault.repair)
    )
