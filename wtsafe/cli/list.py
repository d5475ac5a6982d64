import contextlib
import time
from typing import Annotated

import typer

from wtsafe.cli import fleet_table, options, output
from wtsafe.commands.list import list_trees, watch_trees

app = typer.Typer()

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


@app.command("list")
def command(
    *,
    overlaps: Annotated[
        bool, typer.Option("--overlaps", help="Also show which trees are changing the same files.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Show them again whenever they change, until Ctrl-C.")
    ] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Show the trees, and the shared checkout's health."""
    if not watch:
        fleet = list_trees(repo=repo, overlaps=overlaps)
        output.emit(fleet, fleet_table.lines(fleet, repo), as_json=as_json)
        return
    with contextlib.suppress(KeyboardInterrupt):
        for fleet in watch_trees(repo=repo, overlaps=overlaps):
            if output.is_terminal() and not as_json:
                output.write(_CLEAR_SCREEN)
            footer = ["", f"As of {time.strftime('%H:%M:%S')}, the latest change. Ctrl-C ends this.", ""]
            output.emit(fleet, [*fleet_table.lines(fleet, repo), *footer], as_json=as_json)
