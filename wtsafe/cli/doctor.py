from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.doctor.checkup import Checkup, doctor
from wtsafe.text import count

app = typer.Typer()


@app.command("doctor")
def command(
    fix: Annotated[bool, typer.Option("--fix", help="Make the repairs that lose nothing.")] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Check the whole installation, with a fix for each finding."""
    with output.progress(steps_on_terminal_only=True) as progress:
        checkup = doctor(repo=repo, fix=fix, progress=progress)
    output.emit(checkup, as_json, _lines(checkup))
    if checkup.verdict != "healthy":
        raise typer.Exit(1)


def _lines(checkup: Checkup) -> Iterator[str]:
    for check in checkup.checks:
        levels = {finding.level for finding in check.findings}
        yield f"{'FAIL' if 'problem' in levels else 'ok':<4}  {check.name}: {check.examined}"
        for finding in check.findings:
            yield f"      {finding.level}: {finding.message}"
            if finding.fix:
                yield f"        {finding.fix}"
    problems = [
        finding for check in checkup.checks for finding in check.findings if finding.level == "problem"
    ]
    fixable = sum(finding.fixable for finding in problems)
    summary = f"{count(len(problems), 'problem')} in {count(len(checkup.checks), 'check')}"
    yield f"\n{summary}{f'; --fix mends {fixable}' if fixable else ''}."
