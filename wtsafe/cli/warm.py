from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.warm import warm

app = typer.Typer()


@app.command("warm")
def command(
    count: Annotated[
        int | None, typer.Argument(metavar="N", help="How many spares. Default: `spares` in the config.")
    ] = None,
    *,
    no_fetch: options.NoFetch = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Install ahead of time, so that the next creates are quick."""
    with output.progress() as progress:
        warmed = warm(count, repo=repo, fetch=not no_fetch, progress=progress)
    output.emit(
        warmed, [f"Spares ready: {warmed.spares}. Installs in each: {warmed.installs}."], as_json=as_json
    )
