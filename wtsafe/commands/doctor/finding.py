"""What a check hands back."""

from collections.abc import Callable
from typing import NamedTuple


class Fault(NamedTuple):
    rule: str
    message: str
    fix: str
    repair: Callable[[], object] | None = None  # only where nothing can be lost
    advice: bool = False  # worth knowing, but nothing is broken


class Examined(NamedTuple):
    evidence: str  # what was looked at
    faults: list[Fault]
