"""The names that a shell offers for an argument. Outside a repository there are none."""

import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import typer
from typer import _completion_shared as typers_scripts

from wtsafe.errors import WtsafeError

if TYPE_CHECKING:
    from wtsafe.project import Project

# Typer's loses the first Tab, and evaluates the names, which drops a quote in one.
# This asks for them as fish does, one a line.
_ZSH_SCRIPT = r"""
#compdef wtsafe

_wtsafe() {
  local -a offers
  offers=(${(f)"$(_WTSAFE_COMPLETE=complete_fish _TYPER_COMPLETE_FISH_ACTION=get-args \
    _TYPER_COMPLETE_ARGS="${words[1,$CURRENT]}" wtsafe)"})
  offers=("${(@)offers/$'\t'/:}")
  if (( $#offers )); then _describe wtsafe offers; else _files; fi
}

if [[ $funcstack[1] == _wtsafe ]]; then _wtsafe "$@"; else compdef _wtsafe wtsafe; fi
"""


def use_own_zsh_script() -> None:
    typers_scripts._completion_scripts["zsh"] = _ZSH_SCRIPT


def is_asked_for() -> bool:
    return "_WTSAFE_COMPLETE" in os.environ


def finished_words() -> list[str]:
    """The words after `wtsafe` on the shell's line, less the one that may be being typed."""
    line = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
    return re.split(r"\s+", line)[1:-1]


def trees(context: typer.Context, incomplete: str) -> list[str]:
    from wtsafe.project import label

    return _offer(context, incomplete, lambda project: map(label, project.entries()))


def branches(context: typer.Context, incomplete: str) -> list[str]:
    """Local branches, and those of the remotes without the remote's name."""

    def names(project: "Project") -> Iterable[str]:
        for ref in project.repo.refs("refs/heads", "refs/remotes"):
            if not ref.endswith("/HEAD"):
                yield re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref)

    return _offer(context, incomplete, names)


def start_points(context: typer.Context, incomplete: str) -> list[str]:
    def names(project: "Project") -> Iterable[str]:
        return (ref.split("/", 2)[2] for ref in project.repo.refs("refs/heads", "refs/remotes", "refs/tags"))

    return _offer(context, incomplete, names)


def rescues(context: typer.Context, incomplete: str) -> list[str]:
    from wtsafe.progress import Reporter
    from wtsafe.rescue import records

    def names(project: "Project") -> Iterable[str]:
        for record in records.every(project, Reporter()):
            # IDs would crowd the list, so they wait until one is begun.
            yield record.id if incomplete[:1].isdigit() else record.branch or record.id

    return _offer(context, incomplete, names)


def _offer(context: typer.Context, incomplete: str, names: Callable[["Project"], Iterable[str]]) -> list[str]:
    from wtsafe.project import Project

    try:
        found = sorted(set(names(Project.open(context.params.get("repo"), despite_config=True))))
    except (WtsafeError, OSError):
        return []
    if os.environ.get("_WTSAFE_COMPLETE") == "complete_bash":
        # Bash puts an offer on the line as it is, and git allows `$(` and `;` in a name.
        found = [re.sub(r"[^\w/.@%+=,-]", r"\\\g<0>", name) for name in found]
    return [name for name in found if name.startswith(incomplete)]
