from typing import Annotated

import typer

from wtsafe.cli import completion, options, output
from wtsafe.commands.restore import Rescues, drop_rescue, rescues, restore
from wtsafe.errors import UsageError

app = typer.Typer()


@app.command("restore")
def command(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="BRANCH|ID",
            help="A rescue's ID, or a branch for its latest.",
            autocompletion=completion.rescues,
        ),
    ] = None,
    *,
    drop: Annotated[bool, typer.Option("--drop", help="Discard the rescue for good instead.")] = False,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="NAME", help="Restore onto this new branch.")
    ] = None,
    deps: options.Deps = None,
    owner: options.Owner = None,
    no_scripts: options.NoScripts = False,
    no_guard: options.NoGuard = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Bring removed work back as a tree, or list the rescues.

    It prints the path. The tree is as it was, with fresh dependencies.
    If its branch has moved or is in use, it gets a new one.
    """
    if name is None and (drop or branch):
        raise UsageError("usage", "no rescue was named.", "List them with `wtsafe restore`, then name one.")
    if name is None:
        with output.progress() as progress:
            listed = rescues(repo=repo, progress=progress)
        output.emit(listed, _table(listed), as_json=as_json)
    elif drop:
        with output.progress() as progress:
            result = drop_rescue(name, repo=repo, progress=progress)
        output.emit(
            result, [f"dropped {result.dropped.id}: {', '.join(result.dropped.holds)}"], as_json=as_json
        )
    else:
        with output.progress(few_lines=True) as progress:
            tree = restore(
                name,
                repo=repo,
                branch=branch,
                deps=deps,
                owner=owner,
                scripts=not no_scripts,
                guard=not no_guard,
                progress=progress,
            )
        output.emit_path(tree, tree.path, as_json=as_json)


def _table(listed: Rescues) -> list[str]:
    if not listed.rescues:
        return ["no rescues"]
    rows = []
    for rescue in listed.rescues:
        expires = rescue.expires_at or "never"
        rows.append((rescue.id, rescue.branch or "-", rescue.reason, expires, ", ".join(rescue.holds)))
    return output.table(("ID", "BRANCH", "TAKEN BY", "EXPIRES", "HOLDS"), rows)
