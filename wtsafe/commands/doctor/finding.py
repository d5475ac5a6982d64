"""What a check hands back."""

from collections.abc import Callable
from typing import NamedTuple

from wtsafe.project import Project


class Fault(NamedTuple):
    rule: str
    message: str
    fix: str
    repair: Callable[[], object] | None = None  # only where nothing can be lost
    advice: bool = False  # worth knowing, but nothing is broken


class Examined(NamedTuple):
    evidence: str  # what was looked at
    faults: list[Fault]
    skipped: bool = False  # there was nothing to look at, and `evidence` says why


def nothing_to_examine(why: str) -> Examined:
    return Examined(why, [], skipped=True)


def run_fix(project: Project) -> str:
    """The advice for a fault that has a repair."""
    return f"Run `{project.command('doctor', '--fix')}`."
