from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.doctor.checkup import Checkup, doctor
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


def _lines(checkup: Checkup) -> Iterator[str]:
    for check in checkup.checks:
        failed = any(finding.level == "problem" for finding in check.findings)
        mark = "FAIL" if failed else "ok"
        yield f"{mark:<4}  {check.name}: {check.examined}"
        for finding in check.findings:
            yield f"      {finding.level}: {finding.message}"
            if finding.fix:
                yield f"        {finding.fix}"
    problems = []
    for check in checkup.checks:
        problems += [finding for finding in check.findings if finding.level == "problem"]
    fixable = sum(finding.fixable for finding in problems)
    summary = f"{count(len(problems), 'problem')} in {count(len(checkup.checks), 'check')}"
    if fixable:
        summary += f"; --fix repairs {fixable}"
    yield f"\n{summary}."
