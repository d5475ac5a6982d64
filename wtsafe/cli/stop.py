from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.stop import StoppedTree, stop
from wtsafe.runtime.processes import GRACE

app = typer.Typer()


@app.command("stop")
def command(
    branch: options.BranchOrHere = None,
    *,
    grace: Annotated[
        str,
        typer.Option("--grace", metavar="DURATION", help="How long they get between SIGTERM and SIGKILL."),
    ] = GRACE,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """End the processes at work in a tree.

    Interactive shells, editors, terminals and whatever started this command are spared.
    """
    with output.progress(steps_on_terminal_only=True) as progress:
        result = stop(branch, repo=repo, grace=grace, owner=owner, takeover=takeover, progress=progress)
    output.emit(result, _lines(result), as_json=as_json)


def _lines(result: StoppedTree) -> Iterator[str]:
    if not result.stopped:
        yield f"There was nothing to stop in {result.path}."
    for process in result.stopped:
        yield f"{'killed' if process.killed else 'stopped'} {process.name} (pid {process.pid})"
    for other in result.spared:
        yield f"spared {other.name} (pid {other.pid}): {other.reason}"
