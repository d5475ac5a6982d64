import typer

from wtsafe.cli import options, output
from wtsafe.cli.exec import become
from wtsafe.commands.shell import shell

app = typer.Typer()


@app.command("shell")
def command(
    branch: options.BranchOrHere = None,
    *,
    confine: options.Confine = None,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
) -> None:
    """Start your shell in a tree, with its environment."""
    with output.progress() as progress:
        ready = shell(branch, repo=repo, owner=owner, takeover=takeover, progress=progress)
    output.say(f"wtsafe: starting {ready.program} in {ready.environment.path}. Leave it with `exit`.")
    become(ready.environment, [ready.program], confine=confine)
