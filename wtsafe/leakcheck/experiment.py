"""The order of the runs: controls, donors, trials, and repeats of whatever differed."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Literal

from wtsafe.deps import tool_state
from wtsafe.errors import Inconclusive
from wtsafe.leakcheck import canaries, findings, runs, scan, trials, write_mode
from wtsafe.leakcheck.findings import Cache
from wtsafe.leakcheck.outputs import Baseline, RunOutcome
from wtsafe.leakcheck.results import Way, Write
from wtsafe.leakcheck.runs import Experiment, Run, TrialTree

_CANNOT_RUN = (126, 127)


@dataclasses.dataclass
class Donor:
    """A tree where the command has run, and whose state the trials get."""

    kind: Literal["used", "broken"]
    run: Run
    caches: list[Cache]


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
    writes: list[tuple[Cache, Write]] = dataclasses.field(default_factory=list)
    doubts: list[str] = dataclasses.field(default_factory=list)  # these rule out a pass, but not a leak
    examined: int = 0

    def lasting(self, series: Series) -> list[str]:
        """The differences from the controls that every try showed."""
        baseline = Baseline(self.controls)
        first, *others = (baseline.differences(tried.outcome) for tried in series.tries)
        common = set(first).intersection(*others)
        return [difference for difference in first if difference in common]


def conduct(experiment: Experiment, break_command: str | None, notes: Notes) -> None:
    """Do every run, adding what it shows to `notes`. Raises Inconclusive if there is no point in going on."""
    with contextlib.ExitStack() as trees:
        experiment.report.step("running it in a pristine tree, which then serves as the donor")
        _use_donor(experiment, trees.enter_context(runs.trial_tree(experiment)), notes)
        if break_command:
            _break_donor(experiment, trees.enter_context(runs.trial_tree(experiment)), break_command, notes)
        for donor in notes.donors:
            for way in _ways_that_copy(donor.run):
                _run_trial(experiment, donor, way, notes)
        # Controls before and after the trials: what they agree on doesn't depend on the time.
        control_tree = trees.enter_context(runs.trial_tree(experiment))
        _run_control(experiment, control_tree, notes)
        if not Baseline(notes.controls).disagreement():
            _link_and_confirm(experiment, notes)
        _classify_writes(experiment, control_tree, notes)


def _use_donor(experiment: Experiment, tree: TrialTree, notes: Notes) -> None:
    donor = _run_in_donor(experiment, tree, "used")
    run = donor.run
    notes.controls.append(run.outcome)
    notes.donors.append(donor)
    installed = canaries.without(run.scanned.dependencies)
    notes.examined = len(installed) + len(run.temporary)
    if run.outcome.status in _CANNOT_RUN:
        hint = "\nFor a shell line, use  -- sh -c '...'" if " " in experiment.command[0] else ""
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


def _break_donor(experiment: Experiment, tree: TrialTree, break_command: str, notes: Notes) -> None:
    experiment.report.step("breaking a second donor, and running it there")
    done = runs.execute(experiment, tree, ["/bin/sh", "-c", break_command])
    if done.status:
        notes.doubts.append(f"the --break command exited {done.status}:\n{done.tail(10)}")
        return
    donor = _run_in_donor(experiment, tree, "broken")
    if donor.run.outcome.status:
        notes.donors.append(donor)
    else:
        notes.doubts.append("the command still passed after --break, so no donor had failed.")


def _run_in_donor(experiment: Experiment, tree: TrialTree, kind: Literal["used", "broken"]) -> Donor:
    user_cache = scan.user_cache()
    before = scan.listing(user_cache, limit=scan.CACHE_LIMIT)
    run = runs.watch(experiment, tree)
    if len(before) >= scan.CACHE_LIMIT:
        experiment.report.warn(f"{user_cache} has over {scan.CACHE_LIMIT:,} files, and was not watched.")
        return Donor(kind, run, findings.caches_left_by(run, []))
    after = scan.listing(user_cache)
    own_folders = (tree.path, tree.tmp, experiment.project.storage.dir)
    cached = []
    for path in scan.changed(before, after):
        is_own = any((user_cache / path).is_relative_to(folder) for folder in own_folders)
        if path in after and not is_own:
            cached.append(path)
    return Donor(kind, run, findings.caches_left_by(run, cached))


def _ways_that_copy(run: Run) -> Iterator[Way]:
    yield "copy"
    # Some state is safe to share, such as the cache of compiled code that every npm command leaves.
    for path in run.temporary:
        known = tool_state.identify(path)
        if not known or not known.keyed_by_content:
            yield "tmpdir"
            return


def _run_trial(experiment: Experiment, donor: Donor, way: Way, notes: Notes) -> None:
    experiment.report.step(f"running it with {trials.WAYS[way]} of the {donor.kind} donor")
    notes.series.append(Series(donor, way, [trials.attempt(experiment, donor.run, way)]))


def _run_control(experiment: Experiment, tree: TrialTree, notes: Notes) -> None:
    experiment.report.step("running it in another pristine tree")
    notes.controls.append(runs.watch(experiment, tree).outcome)


def _link_and_confirm(experiment: Experiment, notes: Notes) -> None:
    """Repeat the copies that differed, then try hard links: last, since a run through them changes the donor."""
    _repeat(experiment, notes.series, notes)
    confirmed = set()
    for series in notes.series:
        if series.way == "copy" and notes.lasting(series):
            confirmed.add(series.donor.kind)
    for donor in notes.donors:
        _run_trial(experiment, donor, "hard_link", notes)
        if donor.kind not in confirmed:
            _repeat(experiment, notes.series[-1:], notes)
    if any(map(notes.lasting, notes.series)):
        with runs.trial_tree(experiment) as tree:
            _run_control(experiment, tree, notes)


def _repeat(experiment: Experiment, candidates: list[Series], notes: Notes) -> None:
    for series in filter(notes.lasting, candidates):
        experiment.report.step(f"that differed with {trials.WAYS[series.way]}; trying it once more")
        series.tries.append(trials.attempt(experiment, series.donor.run, series.way))


def _classify_writes(experiment: Experiment, control_tree: TrialTree, notes: Notes) -> None:
    """Note how each of the donors' caches is written."""
    for donor in notes.donors:
        seen = {(cache.place, cache.name) for cache, _ in notes.writes}
        new = [cache for cache in donor.caches if (cache.place, cache.name) not in seen]
        # Classifying links to files and may empty them, so it leaves the user's cache folder alone.
        ours = [cache for cache in new if cache.place != "user_cache"]
        writes = write_mode.classify(experiment, donor.run, control_tree, [cache.files for cache in ours])
        notes.writes += zip(ours, writes, strict=True)
        notes.writes += [(cache, "unknown") for cache in new if cache.place == "user_cache"]
