"""The order of the runs: controls, donors, trials, and repeats of whatever differed."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Literal

from wtsafe.deps.ecosystems.node import tool_caches
from wtsafe.errors import Inconclusive
from wtsafe.leakcheck import canaries, findings, runs, scan, trials, write_mode
from wtsafe.leakcheck.findings import Cache
from wtsafe.leakcheck.outputs import Baseline, RunOutcome
from wtsafe.leakcheck.results import Way, Write
from wtsafe.leakcheck.runs import Experiment, Run, TrialTree

_CANNOT_RUN = (126, 127)


@dataclasses.dataclass
class Donor:
    kind: Literal["used", "broken"]
    run: Run
    pieces: list[Cache]


@dataclasses.dataclass
class Series:
    """One trial, and its repeat if it had one."""

    donor: Donor
    way: Way
    tries: list[trials.Tried]


@dataclasses.dataclass
class Notes:
    """What has been seen so far. It is reported even if the experiment has to stop."""

    controls: list[RunOutcome] = dataclasses.field(default_factory=list)
    donors: list[Donor] = dataclasses.field(default_factory=list)
    series: list[Series] = dataclasses.field(default_factory=list)
    state: list[tuple[Cache, Write]] = dataclasses.field(default_factory=list)
    doubts: list[str] = dataclasses.field(default_factory=list)  # these stand in the way of a pass only
    examined: int = 0

    def lasting(self, series: Series) -> list[str]:
        """The differences from the controls that every try showed."""
        first, *others = (Baseline(self.controls).differences(tried.outcome) for tried in series.tries)
        common = set(first).intersection(*others)
        return [difference for difference in first if difference in common]


def conduct(setting: Experiment, break_command: str | None, notes: Notes) -> None:
    """Raises Inconclusive where there is no point in going on."""
    with contextlib.ExitStack() as trees:
        setting.report.step("running it in a pristine tree, which then serves as the donor")
        _use_donor(setting, trees.enter_context(runs.trial_tree(setting)), notes)
        if break_command:
            _break_donor(setting, trees.enter_context(runs.trial_tree(setting)), break_command, notes)
        for donor in notes.donors:
            for way in _ways_that_copy(donor.run):
                _try(setting, donor, way, notes)
        # Controls before and after the trials: what they agree on doesn't depend on the time.
        host = trees.enter_context(runs.trial_tree(setting))
        _control(setting, host, notes)
        if not Baseline(notes.controls).disagreement():
            _link_and_confirm(setting, notes)
        _map(setting, host, notes)


def _use_donor(setting: Experiment, at: TrialTree, notes: Notes) -> None:
    donor = _donor(setting, at, "used")
    run = donor.run
    notes.controls.append(run.outcome)
    notes.donors.append(donor)
    installed = canaries.without(run.tree.dependencies)
    notes.examined = len(installed) + len(run.temporary)
    if run.outcome.status in _CANNOT_RUN:
        hint = "\nFor a shell line, use  -- sh -c '...'" if " " in setting.command[0] else ""
        raise Inconclusive("cannot_run", f"the command can't run in a pristine tree:\n{run.tail}{hint}")
    if not notes.examined:
        raise Inconclusive(
            "no_files", "there were no files to examine: a new tree gets no dependencies here."
        )
    # Any npm command writes to TMPDIR, which says nothing of a dependency tree that isn't there.
    if not installed:
        notes.doubts.append("a new tree gets no dependencies here, so only TMPDIR was examined.")
    if run.outcome.status:
        notes.doubts.append(
            f"the command exits {run.outcome.status} in a pristine tree, perhaps before its tools have run:\n"
            + run.tail
        )


def _break_donor(setting: Experiment, at: TrialTree, break_command: str, notes: Notes) -> None:
    setting.report.step("breaking a second donor, and running it there")
    done = runs.execute(setting, at, ["/bin/sh", "-c", break_command])
    if done.status:
        notes.doubts.append(f"the --break command exited {done.status}:\n{done.tail(10)}")
    elif (donor := _donor(setting, at, "broken")).run.outcome.status:
        notes.donors.append(donor)
    else:
        notes.doubts.append("the command still passed after --break, so no donor had failed.")


def _donor(setting: Experiment, at: TrialTree, kind: Literal["used", "broken"]) -> Donor:
    cache = scan.user_cache()
    before = scan.listing(cache, limit=scan.CACHE_LIMIT)
    run = runs.watch(setting, at)
    cached = []
    if len(before) >= scan.CACHE_LIMIT:
        setting.report.warn(f"{cache} has over {scan.CACHE_LIMIT:,} files, and was not watched.")
    else:
        after = scan.listing(cache)
        ours = (at.path, at.tmp, setting.project.storage.dir)
        written = (path for path in scan.changed(before, after) if path in after)
        cached = [path for path in written if not any(map((cache / path).is_relative_to, ours))]
    return Donor(kind, run, findings.of(run, cached))


def _ways_that_copy(run: Run) -> Iterator[Way]:
    yield "copy"
    # Every npm command leaves node's cache of compiled code, which is keyed by content.
    if any(not (known := tool_caches.identify(path)) or known.tool != "node" for path in run.temporary):
        yield "tmpdir"


def _try(setting: Experiment, donor: Donor, way: Way, notes: Notes) -> None:
    setting.report.step(f"running it with {trials.WAYS[way]} of the {donor.kind} donor")
    notes.series.append(Series(donor, way, [trials.attempt(setting, donor.run, way)]))


def _control(setting: Experiment, at: TrialTree, notes: Notes) -> None:
    setting.report.step("running it in another pristine tree")
    notes.controls.append(runs.watch(setting, at).outcome)


def _link_and_confirm(setting: Experiment, notes: Notes) -> None:
    """Hard links come last, because a run through them changes the donor."""
    _repeat(setting, notes.series, notes)
    confirmed = {
        series.donor.kind for series in notes.series if series.way == "copy" and notes.lasting(series)
    }
    for donor in notes.donors:
        _try(setting, donor, "hard_link", notes)
        if donor.kind not in confirmed:
            _repeat(setting, notes.series[-1:], notes)
    if any(map(notes.lasting, notes.series)):
        with runs.trial_tree(setting) as at:
            _control(setting, at, notes)


def _repeat(setting: Experiment, candidates: list[Series], notes: Notes) -> None:
    for series in filter(notes.lasting, candidates):
        setting.report.step(f"that differed with {trials.WAYS[series.way]}; trying it once more")
        series.tries.append(trials.attempt(setting, series.donor.run, series.way))


def _map(setting: Experiment, host: TrialTree, notes: Notes) -> None:
    for donor in notes.donors:
        seen = {(piece.place, piece.name) for piece, _ in notes.state}
        new = [piece for piece in donor.pieces if (piece.place, piece.name) not in seen]
        # The user's cache gets no witnesses.
        ours = [piece for piece in new if piece.place != "user_cache"]
        writes = write_mode.classify(setting, donor.run, host, [piece.files for piece in ours])
        notes.state += zip(ours, writes, strict=True)
        notes.state += [(piece, "unknown") for piece in new if piece.place == "user_cache"]
