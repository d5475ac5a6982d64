from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.agents.tools import Tool
from wtsafe.cli import options, output
from wtsafe.commands import agents

app = typer.Typer()
group = typer.Typer(help="Hook into Claude Code, Codex, Gemini CLI, Cursor or OpenCode.")
app.add_typer(group, name="agents")

_HELP = "claude, codex, gemini, cursor, opencode or conductor."
Named = Annotated[Tool, typer.Argument(metavar="TOOL", help=_HELP)]


@group.command("install")
def install(
    tool: Named,
    *,
    repo: options.Repo = None,
    dry_run: options.DryRun = False,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the hooks, to merge by hand, and change nothing.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Merge wtsafe's hooks into a tool's settings, and guard this repository."""
    if only_print:
        text = agents.agent_settings(tool)
        output.emit(text, [text.text], as_json=as_json)
        return
    with output.progress() as progress:
        result = agents.install_agent(tool, repo=repo, dry_run=dry_run, progress=progress)
    output.emit(result, _lines(result, dry_run=dry_run), as_json=as_json)


@group.command("uninstall")
def uninstall(
    tool: Named, *, repo: options.Repo = None, dry_run: options.DryRun = False, as_json: options.Json = False
) -> None:
    """Take wtsafe's hooks out of a tool's settings. The guard stays."""
    result = agents.uninstall_agent(tool, repo=repo, dry_run=dry_run)
    output.emit(result, _lines(result, dry_run=dry_run), as_json=as_json)


@group.command("status")
def status(
    tool: Annotated[Tool | None, typer.Argument(metavar="TOOL", help=f"{_HELP} Default: all.")] = None,
    *,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Show where wtsafe's hooks are installed.

    Exits with 1 if they need fixing, or if the tool that you name lacks them. `wtsafe doctor` runs them.
    """
    result = agents.agent_status(tool, repo=repo)
    rows = [(each.tool, each.state, each.path, each.detail) for each in result.files]
    output.emit(result, output.table(("TOOL", "STATE", "FILE", ""), rows), as_json=as_json)
    fine = ("installed",) if tool else ("installed", "absent")
    if any(each.state not in fine for each in result.files):
        raise typer.Exit(1)


@group.command("instructions")
def instructions(*, repo: options.Repo = None, as_json: options.Json = False) -> None:
    """Print a paragraph for AGENTS.md or a sub-agent's prompt."""
    result = agents.agent_instructions()
    output.emit(result, [result.text], as_json=as_json)


def _lines(result: agents.AgentSetup, *, dry_run: bool) -> Iterator[str]:
    for file in result.files:
        changed = "would change" if dry_run else "changed"
        yield f"{changed if file.changed else 'unchanged'}: {file.path}"
        yield from (f"  - {handler}" for handler in file.removed)
        yield from (f"  + {handler}" for handler in file.added)
    for step in result.next_steps:
        yield f"\n{step}"
