"""Comparing what runs produced. Only what all the pristine controls agree on is held against a trial."""

import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps import tool_state
from wtsafe.leakcheck import scan
from wtsafe.system import mover
from wtsafe.text import some

_NORMALISED_BYTES = 16 << 20
_SHAPED_BYTES = 1 << 20
# Times, durations, ports, process IDs and hashes.
_WITH_A_DIGIT = re.compile(rb"(?<![\w.])[a-zA-Z_.]*+\d[\w.]*+")


class Output(NamedTuple):
    exact: bytes | None  # None for a file that the command deleted
    shape: bytes | None  # the same whatever the numbers in it, and the order of its lines
    empty: bool


class RunOutcome(NamedTuple):
    status: int
    outputs: Mapping[str, Output]


def collect(
    top: Path, token: str, written: Iterable[str], old: Mapping[str, bytes | None]
) -> dict[str, Output]:
    """The files whose content the run changed, with the tree's own name taken out of them."""
    found = {}
    for path in written:
        whole = scan.digest(top / path)
        if whole == old.get(path) or tool_state.identify(path):
            continue
        data = scan.head(top / path, _NORMALISED_BYTES).replace(token.encode(), b"0")
        found[path.replace(token, "0")] = _fingerprint(data, whole)
    return found


def _fingerprint(data: bytes, whole: bytes | None) -> Output:
    """`data` is the start of a file, without the tree's name. `whole` is the digest of the file as it is."""
    if whole is None:
        return Output(exact=None, shape=None, empty=not data)
    # `data` may be only a part of so large a file.
    exact = whole if len(data) > _NORMALISED_BYTES // 2 else _sum(data)
    shape = exact
    if len(data) < _SHAPED_BYTES and b"\0" not in data:
        lines = _WITH_A_DIGIT.sub(b"0", data).split(b"\n")
        shape = _sum(b"\n".join(sorted(lines)))
    return Output(exact=exact, shape=shape, empty=not data)


def _folders_of(outcome: RunOutcome) -> set[str]:
    return {folder for path in outcome.outputs for folder in mover.parents(path)}


class Baseline:
    """What the command does in a pristine tree."""

    def __init__(self, controls: Sequence[RunOutcome]) -> None:
        self.controls = controls
        self.names = set.intersection(*(set(control.outputs) for control in controls))
        self._folders = set.intersection(*(_folders_of(control) for control in controls))
        # Files whose names vary are counted by kind, so that they too can be missed.
        self._counts = [self._by_kind(control) for control in controls]
        self.kinds = set[str]().union(*self._counts)
        self._varying = {path for path in self.names if not self._agree(path, "exact")}
        self._noisy_folders = set(map(posixpath.dirname, self._varying))

    @property
    def unstable(self) -> list[str]:
        return sorted(self._varying | self.kinds)

    def disagreement(self) -> str:
        """Why the controls can't serve for comparison; empty if they can."""
        statuses = [control.status for control in self.controls]
        if len(set(statuses)) > 1:
            return f"it exited {', then '.join(map(str, statuses))}"
        sometimes = sorted(kind for kind in self.kinds if not all(counts[kind] for counts in self._counts))
        return f"only some produced {some(sometimes)}" if sometimes else ""

    def differences(self, trial: RunOutcome) -> list[str]:
        status = self.controls[0].status
        found = []
        if trial.status != status:
            found.append(f"exited {trial.status}, not {status}")
        for path in sorted(self.names):
            if how := self._difference(path, trial.outputs.get(path)):
                found.append(f"{path} {how}")
        counts = self._by_kind(trial)
        for kind in sorted(self.kinds):
            usual = {each[kind] for each in self._counts}
            if min(usual) and not counts[kind]:
                found.append(f"{kind} was not produced")
            elif len(usual) == 1 and counts[kind] not in usual:
                amount = "fewer" if counts[kind] < min(usual) else "more"
                found.append(f"{kind} has {amount} files")
        for path in sorted(trial.outputs):
            if path not in self.names and self._kind(path) not in self.kinds:
                found.append(f"{path} was produced, unlike in a control")
        return found

    def _difference(self, path: str, got: Output | None) -> str:
        usual = self.controls[0].outputs[path]
        if got is None:
            return "was not deleted" if usual.exact is None else "was not produced"
        measures = ["exact", "shape", "empty"]
        # Among files full of timings, some agree by chance.
        if posixpath.dirname(path) in self._noisy_folders:
            measures.remove("exact")
        for measure in measures:
            if self._agree(path, measure) and getattr(got, measure) != getattr(usual, measure):
                return "has other content"
        return ""

    def _agree(self, path: str, measure: str) -> bool:
        return len({getattr(control.outputs[path], measure) for control in self.controls}) == 1

    def _by_kind(self, outcome: RunOutcome) -> Counter[str]:
        return Counter(self._kind(path) for path in outcome.outputs if path not in self.names)

    def _kind(self, path: str) -> str:
        """A pattern for a file whose name varies between runs, such as `dist/assets/*.js`."""
        common_folders = [name for name in mover.parents(path) if name in self._folders]
        folder = max(common_folders, key=len, default="")
        suffix = posixpath.splitext(path)[1]
        # Anything else is more likely a hash or a date than an extension.
        is_extension = suffix[1:].isalpha() and len(suffix) < 6
        return posixpath.join(folder, f"*{suffix}" if is_extension else "*")


def _sum(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()
