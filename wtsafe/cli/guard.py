from collections.abc import Iterator

import typer

from wtsafe.cli import options, output
from wtsafe.commands import guard

app = typer.Typer()
group = typer.Typer(help="Manage the git hooks that protect the shared checkout.")
app.add_typer(group, name="guard")

_EXIT = {"active": 0, "unproven": 4}  # any other state is 1
_HEADLINES = {
    "active": "The guard is in force.",
    "displaced": "The guard is NOT in force:",
    "not_installed": "The guard is not installed.",
    "uninstalled": "The guard is uninstalled, and stays so.",
    "unproven": "The guard is installed, but could not be tried:",
}


@group.command("install")
def install(*, repo: options.Repo = None, as_json: options.Json = False) -> None:
    """Install or repair the guard. Other hooks keep running, and no tracked file changes."""
    with output.progress() as progress:
        result = guard.guard_install(repo=repo, progress=progress)
    output.emit(result, _lines(result), as_json=as_json)


@group.command("status")
def status(*, repo: options.Repo = None, as_json: options.Json = False) -> None:
    """Prove that git runs the guard. Exits 1 if it doesn't, and 4 if that can't be tried."""
    result = guard.guard_status(repo=repo)
    output.emit(result, _lines(result), as_json=as_json)
    raise typer.Exit(_EXIT.get(result.state, 1))


@group.command("uninstall")
def uninstall(*, repo: options.Repo = None, as_json: options.Json = False) -> None:
    """Remove the guard, until `wtsafe guard install`."""
    with output.progress() as progress:
        result = guard.guard_uninstall(repo=repo, progress=progress)
    output.emit(result, ["The guard is uninstalled, until `wtsafe guard install`."], as_json=as_json)


def _lines(result: guard.GuardStatus) -> Iterator[str]:
    yield _HEADLINES[result.state]
    yield from (f"  {problem}" for problem in result.problems)
    if result.state == "active":
        yield f"  shared checkout:   {result.shared}"
        yield f"  protected branch:  {result.protected}"
        yield f"  method:            {result.method}"
        yield f"  hooks seen to run: {', '.join(result.fired)}"
    if result.hint:
        yield result.hint
