"""Which command lines a confined caller may have run outside. Whatever is not listed is refused."""

import shlex
from typing import Any, NamedTuple

import typer

from wtsafe import errors
from wtsafe.cli import app, output
from wtsafe.cli.main import main
from wtsafe.errors import Refused, WtsafeError
from wtsafe.project import Project
from wtsafe.state.confined import ConfinedCaller, made_refs
from wtsafe.trees import lookup, rename


class Allowance(NamedTuple):
    without: tuple[str, ...] = ()  # the parameters that must not be given
    own_trees: str = ""  # the parameter that names trees, all of which must be the caller's


_ALLOWED = {
    **dict.fromkeys(("list", "path", "diff", "log", "env", "deps check"), Allowance()),
    **dict.fromkeys(("guard status", "watchdog status", "agents status", "agents instructions"), Allowance()),
    # These two only work out the environment. The command itself runs inside.
    **dict.fromkeys(("exec", "shell"), Allowance()),
    "doctor": Allowance(without=("fix",)),
    "restore": Allowance(without=("name",)),
    "create": Allowance(without=("carry",)),
    "sync": Allowance(without=("every_tree",), own_trees="branches"),
    "stop": Allowance(own_trees="branch"),
    "land": Allowance(without=("batch",), own_trees="branches"),
    "remove": Allowance(own_trees="branches"),
    "deps sync": Allowance(own_trees="branch"),
}


def run(caller: ConfinedCaller, args: list[str]) -> int:
    try:
        _check(caller, args)
    except (WtsafeError, OSError) as error:
        return output.fail(errors.wrap(error), as_json="--json" in args)
    if args[0] == "land":
        # In a batch, another caller would run our check unconfined.
        args = ["land", "--no-batch", *args[1:]]
    return main(args)


def _check(caller: ConfinedCaller, args: list[str]) -> None:
    if args[0] not in app.COMMANDS:
        return  # and gets the usual message
    words = args[:2] if " ".join(args[:2]) in _ALLOWED else args[:1]
    allowance = _ALLOWED.get(" ".join(words))
    if allowance is None:
        raise _not_from_inside(args)
    if allowance == Allowance():
        return
    given = _parameters(words, args[len(words) :])
    if given is None:
        return  # the same
    if any(given[name] for name in allowance.without):
        raise _not_from_inside(args)
    if allowance.own_trees:
        named = given[allowance.own_trees]
        _require_own(caller, given["repo"], [named] if isinstance(named, str) else list(named or ()))


def _parameters(words: list[str], args: list[str]) -> dict[str, Any] | None:
    """As the command itself will read them. None if it will reject them."""
    command = app.build(words[:1])
    for word in words:
        command = command.commands[word]
    try:
        return dict(command.make_context(" ".join(words), list(args)).params)
    except typer.TyperException:
        return None


def _require_own(caller: ConfinedCaller, repo: str | None, names: list[str]) -> None:
    project = Project.open(repo)
    for name in names or [lookup.branch_or_current(project, None)]:
        entry = rename.find(project, name)
        if entry and caller.owns(entry.token, entry.path):
            continue
        if entry:
            raise caller.refusal(name)
        # A name that is no branch is the command's to report. `remove` checks a path's tree itself.
        if project.repo.tip(name) and f"refs/heads/{name}" not in made_refs(caller.private):
            raise caller.refusal(name)


def _not_from_inside(args: list[str]) -> Refused:
    return Refused(
        "confined",
        f"`{shlex.join(['wtsafe', *args])}` can change what other agents depend on, and you are confined.",
        "Have someone run it outside the confinement.",
    )
