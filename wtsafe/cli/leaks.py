from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.leaks import leaks
from wtsafe.leakcheck.results import LeakFinding, Leaks
from wtsafe.text import count

app = typer.Typer()

_EXIT = {"none_observed": 0, "leak": 1, "inconclusive": 4}
_VERDICTS = {"none_observed": "No leak observed.", "leak": "LEAK:", "inconclusive": "Inconclusive:"}
_CARRIERS = {"copy": "copy or link", "hard_link": "link only", "shared": "shared place", "nothing": "neither"}
_WAYS = {"copy": "copy", "hard_link": "hard links", "tmpdir": "TMPDIR"}


@app.command("leaks")
def command(
    words: Annotated[
        list[str], typer.Argument(metavar="CMD", help="Your build or test command, after `--`.")
    ],
    *,
    break_command: Annotated[
        str | None,
        typer.Option(
            "--break", metavar="CMD", help="A shell line that makes the command fail in a donor tree."
        ),
    ] = None,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Measure what a command leaks through the dependency tree.

    It runs several times, in scratch copies of your checkout as it now stands.
    Exits 1 for a leak, and 4 if there is no evidence either way.
    """
    with output.progress() as progress:
        result = leaks(words, repo=repo, break_command=break_command, progress=progress)
    output.emit(result, _lines(result), as_json=as_json)
    raise typer.Exit(_EXIT[result.verdict])


def _lines(result: Leaks) -> Iterator[str]:
    if printed := next((trial.output for trial in result.trials if trial.output), ""):
        yield "The run that exited otherwise than the controls ended with:"
        yield from (f"  {line}".rstrip() for line in output.plain(printed).strip("\n").split("\n"))
        yield ""
    if result.findings:
        yield from _findings_table(result.findings)
        yield ""
    elif result.trials:
        yield "The command left no state in the dependency tree or a shared place.\n"
    if result.trials:
        yield from _runs(result)
        yield ""
    yield from _evidence(result)
    yield f"\n{_VERDICTS[result.verdict]}"
    for reason in result.reasons:
        yield "  " + output.plain(reason).replace("\n", "\n    ")
    untried = [finding for finding in result.findings if finding.risk == "not_exercised"]
    risky = [finding for finding in untried if finding.place != "user_cache"]
    if risky and result.verdict == "none_observed":
        yield f"Risk not exercised: {', '.join(finding.path for finding in risky)}"
        yield "Such state may do harm only after a failure. Add --break with a shell line that causes one."


def _findings_table(findings: tuple[LeakFinding, ...]) -> Iterator[str]:
    header = ("STATE", "TOOL", "WRITTEN", "KEYS", "CARRIED BY", "RISK")
    rows = [_finding_row(finding) for finding in findings]
    yield from output.table(header, rows, {0: 40})
    for finding in findings:
        if finding.risk != "none":
            yield f"\nFix for {finding.path}:\n  {finding.fix}"


def _finding_row(finding: LeakFinding) -> tuple[str, ...]:
    return (
        finding.path,
        finding.tool or "?",
        _words(finding.write),
        finding.keys,
        _CARRIERS[finding.carried_by],
        _words(finding.risk),
    )


def _runs(result: Leaks) -> Iterator[str]:
    rows = [("pristine controls", ", ".join(map(str, result.controls)), "")]
    for trial in result.trials:
        seen = count(len(trial.differences), "difference") if trial.differences else "as the controls"
        if trial.wrote_through:
            seen += f"; wrote through to {trial.wrote_through} of the donor's files"
        rows.append((f"{_WAYS[trial.way]} from a {trial.donor} donor", str(trial.status), seen))
    yield from output.table(("TREE", "EXIT", "RESULT"), rows)


def _evidence(result: Leaks) -> Iterator[str]:
    unstable = f" ({len(result.outputs_unstable):,} vary by themselves)" if result.outputs_unstable else ""
    yield f"Files examined: {result.files_examined:,}. Outputs compared: {result.outputs_compared:,}{unstable}."
    yield f"Canaries found: {result.canaries_found} of {result.canaries_planted}."
    changed = f"{len(result.checkout_changed):,} changed" if result.checkout_changed else "unchanged"
    yield f"Your checkout: {changed}, of {result.checkout_files:,} files."


def _words(name: str) -> str:
    return name.replace("_", " ")
