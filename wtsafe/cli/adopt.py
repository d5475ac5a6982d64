from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.adopt import adopt

app = typer.Typer()


@app.command("adopt")
def command(
    path: Annotated[
        str | None, typer.Argument(metavar="PATH", help="Default: the worktree around here.")
    ] = None,
    *,
    deps: options.Deps = None,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    no_scripts: options.NoScripts = False,
    no_guard: options.NoGuard = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Take on a worktree that another tool made.

    It gets dependencies and ports, as from `create`. Its path is printed.
    """
    with output.progress(few_lines=True) as progress:
        adopted = adopt(
            path or repo,
            deps=deps,
            owner=owner,
            takeover=takeover,
            scripts=not no_scripts,
            guard=not no_guard,
            progress=progress,
        )
    output.emit_path(adopted, adopted.path, as_json=as_json)
