from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.init import default_config, init

app = typer.Typer()


@app.command("init")
def command(
    *,
    show: Annotated[
        bool, typer.Option("--print", help="Print every key with its default; write nothing.")
    ] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Write a starter .wtsafe.toml. None is needed."""
    if show:
        everything = default_config()
        output.emit(everything, everything.toml.splitlines(), as_json=as_json)
        return
    done = init(repo=repo)
    line = f"Wrote {done.path}" if done.created else f"{done.path} exists, and was left alone."
    output.emit(done, [line], as_json=as_json)
