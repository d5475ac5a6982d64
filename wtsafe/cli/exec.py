import os
import signal
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from wtsafe.cli import options, output
from wtsafe.commands.exec import Environment, env, split_words
from wtsafe.errors import UsageError

app = typer.Typer()


class _ExecCommand(TyperCommand):
    """Notes the words after `--`, since the parser forgets where that stood."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            ctx.meta["after_dashes"] = args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)


@app.command("exec", cls=_ExecCommand)
def command(
    context: typer.Context,
    branch: options.BranchOrHere = None,
    words: Annotated[list[str] | None, typer.Argument(metavar="CMD", help="The command, after `--`.")] = None,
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
    to_run: Sequence[str] = words or []
    with output.progress() as progress:
        after_dashes = context.meta.get("after_dashes")
        if after_dashes == [branch, *to_run]:
            branch, to_run = split_words(after_dashes, repo=repo, create=create, progress=progress)
        if not to_run:
            raise UsageError("usage", "there is no command to run.", "Give it last, after `--`.")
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
    become(tree, to_run)


def become(tree: Environment, words: Sequence[str]) -> NoReturn:
    """Replace this process with a command in the tree."""
    os.chdir(tree.path)
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        # Becoming the command passes on signals, the terminal and the status exactly.
        os.execvpe(words[0], list(words), {**tree.whole(), "PWD": str(tree.path)})
    except (OSError, ValueError) as error:
        output.say(f"wtsafe: can't run {words[0]!r} in {tree.path}: {getattr(error, 'strerror', error)}.")
        # As a shell does: 127 for a program that isn't there, 126 for one that can't be run.
        not_found = isinstance(error, FileNotFoundError | ValueError)
        raise typer.Exit(127 if not_found else 126) from None
