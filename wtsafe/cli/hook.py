from typing import Annotated

import typer

app = typer.Typer()


@app.command("hook")
def hook(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="claude, codex, gemini, cursor or opencode.")],
) -> None:
    """Answer one hook event of an agent tool.

    The tool runs this itself, with its payload on stdin: see `wtsafe agents install`. A failure is
    logged, and never blocks the agent.
    """
    from wtsafe.commands.hook.main import main

    raise typer.Exit(main([tool]))
