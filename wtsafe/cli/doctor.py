from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.doctor.checkup import Check, Checkup, doctor
from wtsafe.text import count

app = typer.Typer()


@app.command("doctor")
def command(
    *,
    fix: Annotated[bool, typer.Option("--fix", help="Make the repairs that lose nothing.")] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Check the whole installation, with a fix for each finding."""
    with output.progress(steps_on_terminal_only=True) as progress:
        checkup = doctor(repo=repo, fix=fix, progress=progress)
    output.emit(checkup, _lines(checkup), as_json=as_json)
    if checkup.verdict != "healthy":
        raise typer.Exit(1)


def _mark(check: Check) -> str:
    levels = {finding.level for finding in check.findings}
    if "problem" in levels:
        return "FAIL"
    if "advice" in levels:
        return "note"
    return "-" if check.skipped else "ok"


def _lines(checkup: Checkup) -> Iterator[str]:
    for check in checkup.checks:
        yield f"{_mark(check):<4}  {check.name}: {check.examined}"
        for finding in check.findings:
            yield f"      {finding.level}: {finding.message}"
            if finding.fix:
                yield f"        {finding.fix}"
    problems = []
    for check in checkup.checks:
        problems += [finding for finding in check.findings if finding.level == "problem"]
    fixable = sum(finding.fixable for finding in problems)
    skipped = sum(check.skipped for check in checkup.checks)
    summary = f"{count(len(problems), 'problem')} in {count(len(checkup.checks) - skipped, 'check')}"
    if skipped:
        summary += f"; {skipped} more had nothing to examine"
    if fixable:
        summary += f"; --fix repairs {fixable}"
    yield f"\n{summary}."
