import json
import shlex
from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.init import Initialised, default_config, init
from wtsafe.errors import UsageError

app = typer.Typer()


@app.command("init")
def command(
    *,
    accept: Annotated[bool, typer.Option("--accept", help="Write the proposed settings too.")] = False,
    show: Annotated[
        bool, typer.Option("--print", help="Print every key with its default; write nothing.")
    ] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Write a starter .wtsafe.toml, and propose settings that fit.

    It looks for ignored files such as .env, the command that runs the tests, and agent tools.
    Every other command works without it.
    """
    if show and accept:
        raise UsageError("usage", "--print and --accept exclude each other.", "Give one of them.")
    if show:
        everything = default_config()
        output.emit(everything, everything.toml.splitlines(), as_json=as_json)
        return
    done = init(repo=repo, accept=accept)
    for warning in done.warnings:
        output.say(f"wtsafe: warning: {warning}")
    output.emit(done, _lines(done, repo), as_json=as_json)


def _lines(done: Initialised, repo: str | None) -> Iterator[str]:
    elsewhere = ["--repo", repo] if repo else []
    if done.created:
        yield f"Wrote {done.path}"
    elif done.accepted:
        yield f"Updated {done.path}"
    else:
        yield f"{done.path} exists, and was left alone."
    if done.proposals:
        yield "\nNow set:" if done.accepted else "\nProposed:"
        for proposal in done.proposals:
            yield f"  {proposal.key} = {json.dumps(proposal.value, ensure_ascii=False)}"
            yield f"      {proposal.reason}"
    if done.proposals and not done.accepted:
        yield "To write that in the file:  " + shlex.join(["wtsafe", "init", "--accept", *elsewhere])
    if done.commit_command:
        yield f"\nIt works uncommitted. To share it:  {done.commit_command}"
    if done.agent_tools:
        yield "\nTo keep the agent tools on this machine out of the shared checkout:"
        for tool in done.agent_tools:
            yield "  " + shlex.join(["wtsafe", "agents", "install", tool, *elsewhere])
