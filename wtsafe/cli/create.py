from typing import Annotated

import typer

from wtsafe.cli import completion, options, output
from wtsafe.commands.create import create

app = typer.Typer()


@app.command("create")
def command(
    branch: Annotated[
        str | None,
        typer.Argument(
            metavar="BRANCH", help="Default: a made-up name, or pr-N.", autocompletion=completion.branches
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Argument(
            metavar="BASE",
            help="Where a new branch starts. Default: the protected branch.",
            autocompletion=completion.start_points,
        ),
    ] = None,
    *,
    deps: options.Deps = None,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    nested: Annotated[
        list[str] | None,
        typer.Option(
            "--nested", metavar="PATH|all", help="Give this nested repository a tree too. Repeatable."
        ),
    ] = None,
    carry: Annotated[
        bool, typer.Option("--carry", help="Move the shared checkout's uncommitted changes into the tree.")
    ] = False,
    pr: Annotated[
        int | None,
        typer.Option("--pr", metavar="N", help="Start at this pull or merge request, and run no scripts."),
    ] = None,
    scripts: Annotated[bool, typer.Option("--scripts", help="With --pr: let its scripts run.")] = False,
    no_fetch: options.NoFetch = False,
    no_scripts: options.NoScripts = False,
    no_guard: options.NoGuard = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Make or find a branch's tree, and print its path.

    The tree has its own dependencies and ports. Running it again finishes a create that failed.
    """
    with output.progress(few_lines=True) as progress:
        created = create(
            branch,
            base,
            repo=repo,
            deps=deps,
            owner=owner,
            takeover=takeover,
            nested=nested or (),
            carry=carry,
            fetch=not no_fetch,
            scripts=not no_scripts,
            guard=not no_guard,
            pr=pr,
            pr_scripts=scripts,
            progress=progress,
        )
    output.emit_path(created, created.path, as_json=as_json)
