import shlex
from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.land import land
from wtsafe.landing.options import Landing
from wtsafe.trees.remove_steps import describe_rescue

app = typer.Typer()


@app.command("land")
def command(
    branches: options.BranchesOrHere = None,
    *,
    check: Annotated[
        str | None,
        typer.Option(
            "--check", metavar="CMD", help="A shell command that must pass on the commit that lands."
        ),
    ] = None,
    timeout: Annotated[
        str | None,
        typer.Option(
            "--timeout",
            metavar="DURATION",
            help="Stop an install, set-up, check or push that takes longer, such as 30m.",
        ),
    ] = None,
    squash: Annotated[bool, typer.Option("--squash", help="Land each branch as one commit.")] = False,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="TEXT", help="The squash's commit message.")
    ] = None,
    batch: Annotated[
        bool | None,
        typer.Option(
            "--batch/--no-batch", help="Check these branches, and those of waiting callers, together."
        ),
    ] = None,
    dry_run: options.DryRun = False,
    keep_failed: Annotated[
        bool, typer.Option("--keep-failed", help="Keep the tree in which a check failed.")
    ] = False,
    push: Annotated[bool, typer.Option("--push", help="Land on the remote first. Never forces.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove each tree once it has landed.")] = False,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Put branches on the protected branch."""
    with output.progress() as progress:
        landed = land(
            branches or None,
            repo=repo,
            check=check,
            timeout=timeout,
            squash=squash,
            message=message,
            batch=batch,
            dry_run=dry_run,
            keep_failed=keep_failed,
            push=push,
            remove=remove,
            owner=owner,
            takeover=takeover,
            progress=progress,
        )
    output.emit(landed, (line for result in landed.results for line in _lines(result)), as_json=as_json)
    if failures := {result.outcome for result in landed.results} - {"landed", "would_land"}:
        raise typer.Exit(3 if failures == {"refused"} else 1)


def _lines(result: Landing) -> Iterator[str]:
    if result.outcome == "would_land":
        yield f"{result.branch}: would land: {result.detail}"
        yield from (f"  {line}" for line in result.commits)
        return
    if result.commit:
        notes = [result.detail] if result.detail else []
        if result.removed:
            notes.append("tree removed")
        remark = f" ({'; '.join(notes)})" if notes else ""
        yield f"{result.branch}: landed as {result.commit[:10]}{remark}"
        yield from describe_rescue(result.rescue, result.restore_command)
        return
    yield f"{result.branch}: not landed: {result.detail}"
    yield from (f"  {line}" for line in (*result.files, *output.plain(result.output).splitlines()[-20:]))
    if result.log:
        yield f"  full output: {result.log}"
    if result.kept_tree:
        yield f"  its tree was kept: {result.kept_tree}"
        # The check may have left files in it.
        remove = ["wtsafe", "remove", result.kept_tree, "--force", "--takeover", "--repo", result.kept_tree]
        yield f"  when you have seen enough:  {shlex.join(remove)}"
