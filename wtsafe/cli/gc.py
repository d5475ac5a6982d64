from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.gc import collect
from wtsafe.text import size

app = typer.Typer()


@app.command("gc")
def command(
    *,
    idle: Annotated[
        str | None,
        typer.Option(
            "--idle",
            metavar="DURATION",
            help="Take every clean tree, and store entry, left alone this long. Unlanded branches stay.",
        ),
    ] = None,
    landed: Annotated[
        bool,
        typer.Option("--landed", help="Fetch, then take the clean trees that have landed, without the wait."),
    ] = False,
    dry_run: options.DryRun = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Reclaim the space of finished trees and unused installs.

    Stale spares, old logs and expired rescues go too.
    A tree is finished when its work has landed and it has been untouched for an hour. New, dirty, busy,
    locked and missing trees are spared. It exits 1 if a removal failed.
    """
    with output.progress() as progress:
        result = collect.gc(repo=repo, idle=idle, landed=landed, dry_run=dry_run, progress=progress)
    output.emit(result, _lines(result), as_json=as_json)
    if any(decision.action == "failed" for decision in result.decisions):
        raise typer.Exit(1)


def _lines(result: collect.Collected) -> Iterator[str]:
    for decision in result.decisions:
        action = "could not remove" if decision.action == "failed" else decision.action.replace("_", " ")
        freed = f" ({size(decision.freed)})" if decision.freed else ""
        yield f"{action} {decision.kind} {decision.name}{freed}: {decision.reason}"
        if decision.restore_command:
            yield f"  restore:  {decision.restore_command}"
    yield f"{'would free' if result.dry_run else 'freed'} {size(result.freed)}"
