import typer

from wtsafe.cli import options, output
from wtsafe.commands.path import path

app = typer.Typer()


@app.command("path")
def command(
    branch: options.BranchOrHere = None,
    *,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Print the path of a branch's tree."""
    located = path(branch, repo=repo)
    output.emit_path(located, located.path, as_json=as_json)
