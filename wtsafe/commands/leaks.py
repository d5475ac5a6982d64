"""`leaks`: run the experiment, and weigh what it showed."""

import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.errors import Inconclusive, UsageError
from wtsafe.layout import Checkout
from wtsafe.leakcheck import canaries, findings, scan, source, trials
from wtsafe.leakcheck.experiment import Notes, conduct
from wtsafe.leakcheck.outputs import Baseline
from wtsafe.leakcheck.results import LeakFinding, Leaks, Trial, Verdict
from wtsafe.leakcheck.runs import Experiment
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.text import some
from wtsafe.trees import scratch


@operation
def leaks(
    command: str | Sequence[str],
    *,
    repo: RepoPath = None,
    break_command: str | None = None,
    progress: Progress | None = None,
) -> Leaks:
    """Measure what a build or test command leaks through the dependency tree.

    `command` is a shell line or a list of words. It runs several times, in scratch trees that hold the
    checkout around `repo` as it now stands, and in the same subfolder. `break_command` is a shell line
    that makes it fail: some state does harm only when it comes from a tree that has failed.
    """
    words = _command_words(command, break_command)
    project = Project.open(repo)
    report = Reporter(progress)
    checkout = _checkout(project)
    here = layout.real_path(os.path.expanduser(repo or "."))
    folder = here.relative_to(checkout.root) if here.is_relative_to(checkout.root) else Path()
    scratch.sweep(project)

    report.step("reading the checkout")
    before = scan.checkout(checkout.root, project.root)
    commit = source.freeze(project, checkout, report)
    tally = canaries.CanaryCounts()
    notes = Notes()
    faults = []
    experiment = Experiment(project, checkout.root, commit, folder, words, tally, report)
    try:
        conduct(experiment, break_command, notes)
    except Inconclusive as stop:
        faults.append(stop.message)
    if changed := scan.changed(before, scan.checkout(checkout.root, project.root)):
        notes.doubts.append(f"your checkout changed meanwhile, by the command or otherwise: {some(changed)}.")

    faults += _faults(notes, tally)
    baseline = Baseline(notes.controls) if len(notes.controls) > 1 else None
    tried = _trials(notes) if baseline else []
    leaking = []
    if not faults:
        leaking = [trial for trial in tried if trial.differences]
    verdict: Verdict
    if leaking:
        verdict = "leak"
        reasons = [_explain(trial) for trial in leaking]
        for doubt in notes.doubts:
            report.warn(doubt)
    else:
        reasons = [reason.strip() for reason in faults + notes.doubts]
        verdict = "inconclusive" if reasons else "none_observed"
    tried_broken_donor = not faults and len(notes.donors) > 1
    return Leaks(
        verdict=verdict,
        reasons=tuple(reasons),
        findings=tuple(_findings(notes, leaking, exercised=tried_broken_donor)),
        controls=tuple(control.status for control in notes.controls),
        trials=tuple(tried),
        files_examined=notes.examined,
        outputs_compared=len(notes.controls[0].outputs) if baseline else 0,
        outputs_unstable=tuple(baseline.unstable if baseline else ()),
        canaries_planted=tally.planted,
        canaries_found=tally.planted - len(tally.missed),
        checkout=str(checkout.root),
        checkout_files=len(before),
        checkout_changed=tuple(changed),
        warnings=tuple(report.warnings),
    )


def _command_words(command: str | Sequence[str], break_command: str | None) -> list[str]:
    """The command as a list of words. Raises UsageError if it or `break_command` can't be run."""
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    is_empty = not command or not words[0]
    if is_empty or "\0" in "".join([*words, break_command or ""]):
        raise UsageError("usage", "there is no command to measure.", "For example:  wtsafe leaks -- npm test")
    if break_command is not None and not break_command.strip():
        raise UsageError("usage", "--break is empty.", "Give a shell line that makes the command fail.")
    return words


def _checkout(project: Project) -> Checkout:
    """The checkout to measure: the one that the caller stands in, or else the shared one."""
    here = project.here
    in_git_folder = here.root == here.git_dir
    in_bare_repository = project.repo.bare and not here.linked
    found = project.shared if in_git_folder or in_bare_repository else here
    if found is None:
        raise UsageError(
            "no_checkout", f"{here.root} is a bare repository.", "Run it in one of its worktrees."
        )
    return found


def _faults(notes: Notes, tally: canaries.CanaryCounts) -> list[str]:
    """What makes the whole experiment worthless, whatever it showed."""
    found = []
    if tally.missed:
        found.append(
            f"{len(tally.missed)} of {tally.planted} canaries were missed: {some(list(dict.fromkeys(tally.missed)))}. "
            "Does the command reinstall its dependencies, or empty TMPDIR?"
        )
    if notes.controls and (how := Baseline(notes.controls).disagreement()):
        shared = [cache.path for cache, _ in notes.writes if cache.place == "user_cache"]
        where = f" ({some(shared)})" if shared else ""
        found.append(f"pristine trees disagree: {how}. It is flaky, or keeps state outside the tree{where}.")
    for series in notes.series:
        if len({tried.outcome.status for tried in series.tries}) > 1:
            found.append(f"two runs with {trials.WAYS[series.way]} disagree. The command is flaky.")
    return found


def _trials(notes: Notes) -> list[Trial]:
    found = []
    for series in notes.series:
        differences = tuple(notes.lasting(series))
        first = series.tries[0]
        found.append(
            Trial(
                way=series.way,
                donor=series.donor.kind,
                status=first.outcome.status,
                differences=differences,
                repeated=bool(differences) and len(series.tries) > 1,
                wrote_through=first.wrote_through,
                output=first.tail if first.outcome.status != notes.controls[0].status else "",
            )
        )
    return found


def _explain(trial: Trial) -> str:
    return f"with {trials.WAYS[trial.way]} of a {trial.donor} tree: {some(trial.differences)}."


def _findings(notes: Notes, leaking: list[Trial], *, exercised: bool) -> list[LeakFinding]:
    ways = {trial.way for trial in leaking}
    caches = [cache for cache, _ in notes.writes]
    writes = [write for _, write in notes.writes]
    found = findings.describe(caches, writes, ways, exercised=exercised)
    dependencies_leaked = "copy" in ways or "hard_link" in ways
    explained = any(each.place == "dependencies" and each.risk == "suspect" for each in found)
    if dependencies_leaked and not explained:
        found += findings.unexplained(notes.donors[0].run.scanned.folders)
    return found
