import shlex

import typer

from wtsafe.cli import options, output
from wtsafe.commands.exec import env

app = typer.Typer()


@app.command("env")
def command(
    branch: options.BranchOrHere = None,
    *,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Print a tree's environment, for a POSIX shell to eval."""
    with output.progress() as progress:
        tree = env(branch, repo=repo, owner=owner, takeover=takeover, progress=progress)
    lines = [f"unset {name}" for name in tree.unset]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in tree.env.items()]
    output.emit_path(tree, "\n".join(lines), as_json=as_json)
