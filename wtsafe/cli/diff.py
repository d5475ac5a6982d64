from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.diff import diff
from wtsafe.errors import UsageError

app = typer.Typer()


@app.command("diff")
def command(
    branch: options.BranchOrHere = None,
    *,
    stat: Annotated[bool, typer.Option("--stat", help="Show only how much each file changes.")] = False,
    name_only: Annotated[bool, typer.Option("--name-only", help="Show only the files' names.")] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Show what a tree changes against its parent.

    Uncommitted and untracked files are included.
    """
    if stat and name_only:
        raise UsageError("usage", "--stat and --name-only exclude each other.", "Give one of them.")
    with output.progress() as progress:
        result = diff(branch, repo=repo, patch=not (stat or name_only), progress=progress)
    if result.patch is not None and not as_json:
        output.write_patch(result.patch)
    elif stat:
        output.emit(result, result.stat.splitlines(), as_json=as_json)
    else:
        output.emit(result, (file.path for file in result.files), as_json=as_json)
