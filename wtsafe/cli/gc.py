from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.gc import collect
from wtsafe.commands.gc.decision import Decision, Kind
from wtsafe.text import count, size

app = typer.Typer()


@app.command("gc")
def command(
    *,
    idle: Annotated[
        str | None,
        typer.Option(
            "--idle",
            metavar="DURATION",
            help="Take every clean tree, and store entry, left alone this long. Unlanded branches stay.",
        ),
    ] = None,
    landed: Annotated[
        bool,
        typer.Option("--landed", help="Fetch, then take the clean trees that have landed, without the wait."),
    ] = False,
    dry_run: options.DryRun = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Reclaim the space of finished trees and unused installs.

    Stale spares and expired rescues go too.
    A tree is finished when its work has landed and it has been untouched for an hour. New, dirty, busy,
    locked and missing trees are spared. It exits 1 if a removal failed.
    """
    with output.progress() as progress:
        result = collect.gc(repo=repo, idle=idle, landed=landed, dry_run=dry_run, progress=progress)
    output.emit(result, _lines(result), as_json=as_json)
    if any(decision.action == "failed" for decision in result.decisions):
        raise typer.Exit(1)


def _lines(result: collect.Collected) -> Iterator[str]:
    """What holds someone's work is named. The rest is summed up, unless --verbose asks for all."""
    tidied: dict[Kind, list[Decision]] = {}
    kept: Counter[Kind] = Counter()
    for decision in result.decisions:
        if output.verbose or _is_worth_a_line(decision):
            yield from _in_full(decision)
        elif decision.action == "kept":
            kept[decision.kind] += 1
        else:
            tidied.setdefault(decision.kind, []).append(decision)
    verb = "would remove" if result.dry_run else "removed"
    for kind, decisions in tidied.items():
        yield f"{verb} {_counted(kind, len(decisions))} ({size(sum(each.freed for each in decisions))})"
    if kept:
        amounts = ", ".join(_counted(kind, number) for kind, number in kept.items())
        yield f"kept {amounts}; --verbose says why"
    if any(decision.action in ("removed", "would_remove") for decision in result.decisions):
        yield f"{'would free' if result.dry_run else 'freed'} {size(result.freed)}"
    else:
        yield "nothing to reclaim"


def _is_worth_a_line(decision: Decision) -> bool:
    if decision.action == "failed":
        return True
    if decision.action == "kept":
        # Leftovers stay only when something is in the way.
        return decision.kind == "debris"
    return decision.kind in ("tree", "branch", "rescue")


def _in_full(decision: Decision) -> Iterator[str]:
    action = "could not remove" if decision.action == "failed" else decision.action.replace("_", " ")
    freed = f" ({size(decision.freed)})" if decision.freed else ""
    yield f"{action} {decision.kind} {decision.name}{freed}: {decision.reason}"
    if decision.restore_command:
        yield f"  restore:  {decision.restore_command}"


def _counted(kind: Kind, number: int) -> str:
    if kind == "branch" and number != 1:
        return f"{number:,} branches"
    return count(number, {"store": "stored install", "debris": "leftover"}.get(kind, kind))
