import os
import signal
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.exec import env

app = typer.Typer()


@app.command("exec")
def command(
    branch: options.Branch,
    words: Annotated[list[str], typer.Argument(metavar="CMD", help="The command, after `--`.")],
    *,
    create: Annotated[bool, typer.Option("--create", help="Make the tree first, if need be.")] = False,
    base: Annotated[
        str | None, typer.Option("--base", metavar="REV", help="With --create: where a new branch starts.")
    ] = None,
    no_scripts: options.NoScripts = False,
    deps: options.Deps = None,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
) -> None:
    """Run a command in a tree, with its environment, and exit with its status."""
    with output.progress() as progress:
        tree = env(
            branch,
            repo=repo,
            create=create,
            base=base,
            scripts=not no_scripts,
            deps=deps,
            owner=owner,
            takeover=takeover,
            progress=progress,
        )
    os.chdir(tree.path)
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        # Becoming the command passes on signals, the terminal and the status exactly.
        os.execvpe(words[0], words, {**tree.whole(), "PWD": str(tree.path)})
    except (OSError, ValueError) as error:
        output.say(f"wtsafe: can't run {words[0]!r} in {tree.path}: {getattr(error, 'strerror', error)}.")
        # As a shell does: 127 for a program that isn't there, 126 for one that can't be run.
        not_found = isinstance(error, FileNotFoundError | ValueError)
        raise typer.Exit(127 if not_found else 126) from None
