"""What `leaks` reports."""

from typing import Literal

from wtsafe.model import Record

Verdict = Literal["leak", "none_observed", "inconclusive"]
Place = Literal["dependencies", "tmpdir", "user_cache", "checkout"]
Write = Literal["in_place", "replaced", "not_rewritten", "deleted", "unknown"]
Keys = Literal["relative", "absolute", "unknown"]
Carrier = Literal["copy", "hard_link", "shared", "nothing"]
Risk = Literal["suspect", "not_exercised", "not_observed", "none"]
Way = Literal["copy", "hard_link", "tmpdir"]


class LeakFinding(Record, frozen=True, kw_only=True):
    """One cache, or other state, that the command leaves."""

    path: str  # relative to the checkout, unless it starts with $TMPDIR or is in the user's cache
    place: Place
    tool: str  # empty if it is not known
    files: int
    write: Write
    keys: Keys  # a hint, from the content
    carried_by: Carrier  # whatever a copy carries, a hard link does too
    risk: Risk
    fix: str


class Trial(Record, frozen=True, kw_only=True):
    """The command's first run in a tree that got a donor's state, compared with the controls."""

    way: Way
    donor: Literal["used", "broken"]
    status: int
    differences: tuple[str, ...]
    repeated: bool = False  # a second such tree showed them too
    wrote_through: int = 0  # the donor's files that this run changed through hard links
    output: str = ""  # the last lines that it printed, if it exited otherwise than the controls


class Leaks(Record, frozen=True, kw_only=True):
    """The propagation map, the verdict by behaviour, and the evidence for both."""

    verdict: Verdict
    reasons: tuple[str, ...]  # what differed, or why there is no verdict
    findings: tuple[LeakFinding, ...]
    controls: tuple[int, ...]  # the exit status in each pristine tree
    trials: tuple[Trial, ...]
    files_examined: int  # in the used tree's dependency folders, and written to its TMPDIR
    outputs_compared: int
    outputs_unstable: tuple[str, ...]  # those whose name or content differs between pristine trees
    canaries_planted: int
    canaries_found: int
    checkout: str
    checkout_files: int
    checkout_changed: tuple[str, ...]
    warnings: tuple[str, ...]
