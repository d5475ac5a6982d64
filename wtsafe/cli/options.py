"""The options that several commands share."""

from typing import Annotated

import typer

from wtsafe.errors import WtsafeError
from wtsafe.model import DepsMode


def _trees(incomplete: str) -> list[str]:
    from wtsafe.project import Project, label

    try:
        return [name for name in map(label, Project.open().entries()) if name.startswith(incomplete)]
    except (WtsafeError, OSError):
        return []


Branch = Annotated[str, typer.Argument(metavar="BRANCH", autocompletion=_trees)]
Branches = Annotated[list[str], typer.Argument(metavar="BRANCH", autocompletion=_trees)]
_HERE = "Default: the tree that you are in."
BranchOrHere = Annotated[str | None, typer.Argument(metavar="BRANCH", help=_HERE, autocompletion=_trees)]
BranchesOrHere = Annotated[
    list[str] | None, typer.Argument(metavar="BRANCH", help=_HERE, autocompletion=_trees)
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
Deps = Annotated[DepsMode | None, typer.Option("--deps", help="How to get dependencies. Default: auto.")]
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
