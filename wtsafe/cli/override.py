from typing import Annotated

import typer

from wtsafe.cli import options
from wtsafe.commands.override import override

app = typer.Typer()


@app.command("override", context_settings={"allow_interspersed_args": False})
def command(
    words: Annotated[list[str], typer.Argument(metavar="CMD", help="The command, after `--`.")],
    *,
    reason: Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why. It goes in the log.")],
    repo: options.Repo = None,
) -> None:
    """In an emergency, run one command past the guard.

    It is for a person, not an agent. The exit status is the command's.
    """
    raise typer.Exit(override(words, reason=reason, repo=repo).status)
