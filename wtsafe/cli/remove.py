from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.remove import remove
from wtsafe.trees import remove_steps

app = typer.Typer()


@app.command("remove")
def command(
    branches: options.Branches,
    *,
    force: Annotated[
        bool,
        typer.Option("--force", help="Also take a dirty, busy, locked or missing tree, rescuing its work."),
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="First end the processes at work in it.")] = False,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Remove trees, rescuing whatever is unique in them.

    It refuses (exit 3) a tree with uncommitted work, an operation in progress, another owner, or a
    process at work in it. A branch is deleted only if it has landed. Removing twice is not an error.
    A tree's path serves in place of its branch.
    """
    with output.progress() as progress:
        result = remove(
            branches, repo=repo, force=force, stop=stop, owner=owner, takeover=takeover, progress=progress
        )
    output.emit(
        result, (line for tree in result.results for line in remove_steps.describe(tree)), as_json=as_json
    )
