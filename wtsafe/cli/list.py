from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.list import Fleet, list_trees
from wtsafe.text import span
from wtsafe.trees.status import Tree

app = typer.Typer()


@app.command("list")
def command(
    overlaps: Annotated[
        bool, typer.Option("--overlaps", help="Also show which trees are changing the same files.")
    ] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Show the trees, and the shared checkout's health."""
    fleet = list_trees(repo=repo, overlaps=overlaps)
    output.emit(fleet, as_json, _lines(fleet))


def _lines(fleet: Fleet) -> Iterator[str]:
    if fleet.shared:
        yield f"Shared checkout: {fleet.shared.path}"
        healthy = f"on {fleet.shared.branch or 'a detached HEAD'}, clean and guarded"
        yield f"  {'; '.join(fleet.shared.problems) or healthy}"
        yield ""
    if not fleet.trees:
        yield 'No trees. Make one:  WT=$(wtsafe create my-branch) && cd "$WT"'
        return
    header = ("BRANCH", "OWNER", "AGE", "EDITS", "AHEAD", "BEHIND", "DEPS", "STATE")
    yield from output.table(header, map(_row, fleet.trees), limits={0: 24, 1: 10})
    if odd := [tree for tree in fleet.trees if tree.state in ("unmanaged", "missing", "moved")]:
        yield ""
        yield from (f"{tree.state}: {tree.path}" for tree in odd)
    if fleet.overlaps is not None:
        yield ""
        yield from _overlaps(fleet)


def _row(tree: Tree) -> list[object]:
    state = [
        tree.operation or ("landed" if tree.landed else "ready") if tree.state == "ready" else tree.state
    ]
    state += ["busy"] if tree.busy else ["idle"] if tree.idle else []
    age = None if tree.age_seconds is None else span(tree.age_seconds)
    cells = (tree.branch or tree.path.name, tree.owner, age, tree.changes, tree.ahead, tree.behind)
    deps = "old" if tree.deps == "outdated" else tree.deps
    return ["-" if cell is None else cell for cell in (*cells, deps, ",".join(state))]


def _overlaps(fleet: Fleet) -> Iterator[str]:
    if not fleet.overlaps:
        yield f"No overlaps among {len(fleet.trees)} tree{'s' * (len(fleet.trees) > 1)}."
    for overlap in fleet.overlaps or ():
        yield f"{' and '.join(overlap.branches)}: {'would CONFLICT' if overlap.conflicts else 'would merge cleanly'}"
        names = [*overlap.conflicts, *(name for name in overlap.files if name not in overlap.conflicts)]
        yield from (f"  {name}{' (conflict)' * (name in overlap.conflicts)}" for name in names[:10])
        if len(names) > 10:
            yield f"  and {len(names) - 10} more"
