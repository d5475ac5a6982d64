"""`leaks`: run the experiment, and weigh what it showed."""

import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe.errors import Inconclusive, UsageError
from wtsafe.layout import Checkout
from wtsafe.leakcheck import canaries, experiment, findings, scan, source, trials
from wtsafe.leakcheck.experiment import Notes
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
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    if not (command and words[0]) or "\0" in "".join([*words, break_command or ""]):
        raise UsageError("usage", "there is no command to measure.", "For example:  wtsafe leaks -- npm test")
    if break_command is not None and not break_command.strip():
        raise UsageError("usage", "--break is empty.", "Give a shell line that makes the command fail.")
    project = Project.open(repo)
    report = Reporter(progress)
    checkout = _checkout(project)
    here = Path(os.path.realpath(os.path.expanduser(repo or ".")))
    folder = here.relative_to(checkout.root) if here.is_relative_to(checkout.root) else Path()
    scratch.sweep(project)

    report.step("reading the checkout")
    before = scan.checkout(checkout.root, project.root)
    commit = source.freeze(project, checkout, report)
    tally, notes, faults = canaries.Tally(), Notes(), []
    try:
        experiment.conduct(
            Experiment(project, checkout.root, commit, folder, words, tally, report), break_command, notes
        )
    except Inconclusive as stop:
        faults.append(stop.message)
    if changed := scan.changed(before, scan.checkout(checkout.root, project.root)):
        notes.doubts.append(f"your checkout changed meanwhile, by the command or otherwise: {some(changed)}.")

    faults += _faults(notes, tally)
    tried = _trials(notes) if len(notes.controls) > 1 else []
    leaking = [] if faults else [trial for trial in tried if trial.differences]
    verdict: Verdict = "leak" if leaking else "inconclusive" if faults or notes.doubts else "none_observed"
    for doubt in notes.doubts if leaking else ():
        report.warn(doubt)
    baseline = Baseline(notes.controls) if len(notes.controls) > 1 else None
    return Leaks(
        verdict=verdict,
        reasons=tuple(
            map(_explain, leaking) if leaking else (reason.strip() for reason in faults + notes.doubts)
        ),
        findings=tuple(_findings(notes, leaking, exercised=not faults and len(notes.donors) > 1)),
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


def _checkout(project: Project) -> Checkout:
    here = project.here
    found = project.shared if here.root == here.git_dir or (project.repo.bare and not here.linked) else here
    if found is None:
        raise UsageError(
            "no_checkout", f"{here.root} is a bare repository.", "Run it in one of its worktrees."
        )
    return found


def _faults(notes: Notes, tally: canaries.Tally) -> list[str]:
    """What makes the whole experiment worthless, whatever it showed."""
    found = []
    if tally.missed:
        found.append(
            f"{len(tally.missed)} of {tally.planted} canaries were missed: {some(list(dict.fromkeys(tally.missed)))}. "
            "Does the command reinstall its dependencies, or empty TMPDIR?"
        )
    if notes.controls and (how := Baseline(notes.controls).disagreement()):
        shared = [piece.path for piece, _ in notes.state if piece.place == "user_cache"]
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


def _findings(notes: Notes, leaking: list[Trial], exercised: bool) -> list[LeakFinding]:
    ways = {trial.way for trial in leaking}
    found = findings.describe(
        [piece for piece, _ in notes.state], [write for _, write in notes.state], ways, exercised
    )
    if ways - {"tmpdir"} and not any(f.place == "dependencies" and f.risk == "suspect" for f in found):
        found += findings.unexplained(notes.donors[0].run.tree.folders)
    return found
