from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.sync import sync
from wtsafe.syncing.options import TreeSync

app = typer.Typer()


@app.command("sync")
def command(
    branches: options.BranchesOrHere = None,
    *,
    every_tree: Annotated[
        bool, typer.Option("--all", help="Every tree, parents first, but for busy ones and other owners'.")
    ] = False,
    resolve: Annotated[
        bool, typer.Option("--resolve", help="Leave a conflict in the tree, to edit, add and commit.")
    ] = False,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    no_scripts: options.NoScripts = False,
    no_fetch: options.NoFetch = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Bring trees up to date with their parents.

    Their dependencies are updated too.
    """
    with output.progress() as progress:
        synced = sync(
            branches,
            repo=repo,
            all=every_tree,
            resolve=resolve,
            owner=owner,
            takeover=takeover,
            scripts=not no_scripts,
            fetch=not no_fetch,
            progress=progress,
        )
    lines = [line for result in synced.results for line in _lines(result)]
    output.emit(synced, lines or ["There are no trees."], as_json=as_json)
    if any(result.failed or result.outcome == "conflict" for result in synced.results):
        raise typer.Exit(1)
    if not every_tree and any(result.outcome == "skipped" for result in synced.results):
        raise typer.Exit(3)


def _lines(result: TreeSync) -> Iterator[str]:
    prefix = f"{result.outcome}: " if result.outcome in ("conflict", "skipped") else ""
    first, *more = output.plain(result.detail).splitlines()
    yield f"{result.branch}: {prefix}{first}"
    yield from (f"  {line}" for line in (*more, *result.files, *result.hint.splitlines()))
    if result.restore_command:
        yield f"  as it was before:  {result.restore_command}"
