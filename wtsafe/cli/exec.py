from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from wtsafe.cli import completion, options, output
from wtsafe.commands.exec import Environment, env, split_words
from wtsafe.errors import UsageError
from wtsafe.runtime.sandbox import client
from wtsafe.state import confined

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
        str | None,
        typer.Option(
            "--base",
            metavar="REV",
            help="With --create: where a new branch starts.",
            autocompletion=completion.start_points,
        ),
    ] = None,
    confine: options.Confine = None,
    no_scripts: options.NoScripts = False,
    deps: options.Deps = None,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
) -> None:
    """Run a command in a tree, with its environment.

    The exit status is the command's.
    """
    to_run: Sequence[str] = words or []
    with output.progress(few_lines=True) as progress:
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
    become(tree, to_run, confine=confine)


def become(tree: Environment, words: Sequence[str], *, confine: bool | None) -> NoReturn:
    """Replace this process with a command in the tree. `confine` defaults to the config's."""
    if confined.caller:
        # The caller runs it, inside the confinement that it is in.
        confined.notes["become"] = {"words": list(words), "cwd": str(tree.path), "env": tree.whole()}
        raise typer.Exit
    if confine is None:
        confine = tree.confine
    if not confine:
        client.become(list(words), str(tree.path), tree.whole())
    from wtsafe.commands.confine import become_confined

    become_confined(tree.path, words, tree.whole(), lambda note: output.say(f"wtsafe: warning: {note.text}"))
