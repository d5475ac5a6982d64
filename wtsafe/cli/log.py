import json
import re
from typing import Annotated, Any

import typer

from wtsafe.cli import options, output
from wtsafe.commands.log import log

app = typer.Typer()


@app.command("log")
def command(
    *,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--event", metavar="NAME", help="Only events whose name starts so. Repeatable."),
    ] = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="DURATION", help="Only the last 2h, 7d or the like.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", help="How many of the latest to show; 0 for all.")
    ] = 50,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Show past landings, removals, refusals, overrides and alerts."""
    result = log(repo=repo, kinds=kinds or (), since=since, limit=limit)
    if not as_json and len(result.events) < result.total:
        output.say(f"wtsafe: the last {len(result.events)} of {result.total} events; `-n 0` shows all.")
    output.emit(result, [_line(event) for event in result.events] or ["No events."], as_json=as_json)


def _line(event: dict[str, Any]) -> str:
    parts = [str(event.get("time", "?")), str(event["event"])]
    for name, value in event.items():
        if name in ("v", "time", "event") or value in ("", None, []):
            continue
        parts.append(f"{name}={_value(value)}")
    return "  ".join(parts).replace("\n", " ")


def _value(value: object) -> str:
    """A commit's ID shortened, a single word as it is, and anything else as JSON."""
    if isinstance(value, str):
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", value):
            return value[:12]
        if not re.search(r'[\s"]', value):
            return value
    return json.dumps(value, ensure_ascii=False)
