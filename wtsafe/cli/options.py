"""The options that several commands share."""

from typing import Annotated

import typer

from wtsafe.cli import completion
from wtsafe.model import DepsMode

Branches = Annotated[
    list[str], typer.Argument(metavar="BRANCH", help="One or more.", autocompletion=completion.trees)
]
_HERE = "Default: the tree that you are in."
BranchOrHere = Annotated[
    str | None, typer.Argument(metavar="BRANCH", help=_HERE, autocompletion=completion.trees)
]
BranchesOrHere = Annotated[
    list[str] | None, typer.Argument(metavar="BRANCH", help=_HERE, autocompletion=completion.trees)
]
Repo = Annotated[
    str | None,
    typer.Option("--repo", metavar="PATH", help="The repository. Default: the innermost one around here."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Owner = Annotated[
    str | None, typer.Option("--owner", metavar="ID", help="Who is asking. Default: $WTSAFE_OWNER.")
]
Takeover = Annotated[bool, typer.Option("--takeover", help="Go on although the tree has another owner.")]
Deps = Annotated[
    DepsMode | None,
    typer.Option(
        "--deps", metavar="MODE", help="How to get dependencies: auto (the default), install, copy or none."
    ),
]
NoScripts = Annotated[bool, typer.Option("--no-scripts", help="Run no lifecycle scripts or set-up commands.")]
NoGuard = Annotated[bool, typer.Option("--no-guard", help="Don't install or repair the guard.")]
NoFetch = Annotated[bool, typer.Option("--no-fetch", help="Leave the remote alone.")]
Confine = Annotated[
    bool | None,
    typer.Option(
        "--confine/--no-confine",
        help="Have the kernel keep it from changing what is other agents'. Default: exec.confine.",
    ),
]
