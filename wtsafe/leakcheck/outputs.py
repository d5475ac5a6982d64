"""Comparing what runs produced. Only what all the pristine controls agree on is held against a trial."""

import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems.node import tool_caches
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
        if whole == old.get(path) or tool_caches.identify(path):
            continue
        data = scan.head(top / path, _NORMALISED_BYTES).replace(token.encode(), b"0")
        exact = whole if whole is None or len(data) > _NORMALISED_BYTES // 2 else _sum(data)
        is_text = whole is not None and len(data) < _SHAPED_BYTES and b"\0" not in data
        shape = _sum(b"\n".join(sorted(_WITH_A_DIGIT.sub(b"0", data).split(b"\n")))) if is_text else exact
        found[path.replace(token, "0")] = Output(exact, shape, not data)
    return found


class Baseline:
    """What the command does in a pristine tree."""

    def __init__(self, controls: Sequence[RunOutcome]) -> None:
        self.controls = controls
        self.names = set.intersection(*(set(control.outputs) for control in controls))
        self._folders = set.intersection(
            *({folder for path in control.outputs for folder in mover.parents(path)} for control in controls)
        )
        # Files whose names vary are counted by kind, so that they too can be missed.
        self._counts = [self._by_kind(control) for control in controls]
        self.kinds = set[str]().union(*self._counts)
        self._varying = {path for path in self.names if not self._agree(path, "exact")}
        self._noisy_folders = set(map(posixpath.dirname, self._varying))

    @property
    def unstable(self) -> list[str]:
        return sorted(self._varying | self.kinds)

    def disagreement(self) -> str:
        """Why the controls are no yardstick; empty if they are one."""
        statuses = [control.status for control in self.controls]
        if len(set(statuses)) > 1:
            return f"it exited {', then '.join(map(str, statuses))}"
        sometimes = sorted(kind for kind in self.kinds if not all(counts[kind] for counts in self._counts))
        return f"only some produced {some(sometimes)}" if sometimes else ""

    def differences(self, trial: RunOutcome) -> list[str]:
        status = self.controls[0].status
        found = [f"exited {trial.status}, not {status}"] if trial.status != status else []
        for path in sorted(self.names):
            if how := self._difference(path, trial.outputs.get(path)):
                found.append(f"{path} {how}")
        counts = self._by_kind(trial)
        for kind in sorted(self.kinds):
            usual = {each[kind] for each in self._counts}
            if min(usual) and not counts[kind]:
                found.append(f"{kind} was not produced")
            elif len(usual) == 1 and counts[kind] not in usual:
                found.append(f"{kind} has {'fewer' if counts[kind] < min(usual) else 'more'} files")
        extra = (p for p in trial.outputs if p not in self.names and self._kind(p) not in self.kinds)
        return found + [f"{path} was produced, unlike in a control" for path in sorted(extra)]

    def _difference(self, path: str, got: Output | None) -> str:
        usual = self.controls[0].outputs[path]
        if got is None:
            return "was not deleted" if usual.exact is None else "was not produced"
        # Among files full of timings, some agree by chance.
        strictest = () if posixpath.dirname(path) in self._noisy_folders else ("exact",)
        for measure in (*strictest, "shape", "empty"):
            if self._agree(path, measure) and getattr(got, measure) != getattr(usual, measure):
                return "has other content"
        return ""

    def _agree(self, path: str, measure: str) -> bool:
        return len({getattr(control.outputs[path], measure) for control in self.controls}) == 1

    def _by_kind(self, outcome: RunOutcome) -> Counter[str]:
        return Counter(self._kind(path) for path in outcome.outputs if path not in self.names)

    def _kind(self, path: str) -> str:
        """Such as `dist/assets/*.js`."""
        folder = max((name for name in mover.parents(path) if name in self._folders), key=len, default="")
        suffix = posixpath.splitext(path)[1]
        return posixpath.join(folder, "*" + (suffix if suffix[1:].isalpha() and len(suffix) < 6 else ""))


def _sum(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()
