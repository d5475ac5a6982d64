"""Which command lines a confined caller may have run outside. Whatever is not listed is refused."""

import shlex
from typing import Any, NamedTuple

import typer

from wtsafe import errors
from wtsafe.cli import app, output
from wtsafe.cli.main import main
from wtsafe.errors import Refused, WtsafeError
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import confined
from wtsafe.state.confined import ConfinedCaller
from wtsafe.trees import lookup, rename, restore


class Allowance(NamedTuple):
    without: tuple[str, ...] = ()  # the parameters that must not be given
    own_trees: str = ""  # the parameter that names trees, all of which must be the caller's
    own_rescues: str = ""  # the same, for rescues
    gives_tree: bool = False  # the caller goes on to work in the tree that it names


_ALLOWED = {
    **dict.fromkeys(("list", "path", "diff", "log", "env", "deps check"), Allowance()),
    **dict.fromkeys(("guard status", "watchdog status", "agents status", "agents instructions"), Allowance()),
    # These two only work out the environment. The command itself runs inside.
    **dict.fromkeys(("exec", "shell"), Allowance(gives_tree=True)),
    "doctor": Allowance(without=("fix",)),
    "restore": Allowance(own_rescues="name", gives_tree=True),
    "create": Allowance(without=("carry",), gives_tree=True),
    "sync": Allowance(without=("every_tree",), own_trees="branches"),
    "stop": Allowance(own_trees="branch"),
    "land": Allowance(own_trees="branches"),
    "remove": Allowance(own_trees="branches"),
    "deps sync": Allowance(own_trees="branch"),
}


def run(caller: ConfinedCaller, args: list[str]) -> int:
    try:
        # It may stand between a command and its subcommand.
        _check(caller, [word for word in args if word != "--verbose"])
    except (WtsafeError, OSError) as error:
        return output.fail(errors.wrap(error), as_json="--json" in args)
    return main(args)


def _check(caller: ConfinedCaller, args: list[str]) -> None:
    if args[0].startswith("-"):
        # A command could follow, which the rules below would not see.
        raise _not_from_inside(args)
    if args[0] not in app.COMMANDS:
        return  # and gets the usual message
    words = args[:2] if " ".join(args[:2]) in _ALLOWED else args[:1]
    allowance = _ALLOWED.get(" ".join(words))
    if allowance is None:
        raise _not_from_inside(args)
    if allowance.gives_tree:
        # Even one that exists: it may be from a call that was killed, or from another command in this tree.
        confined.notes["open_trees"] = True
    if not (allowance.without or allowance.own_trees or allowance.own_rescues):
        return
    given = _parameters(words, args[len(words) :])
    if given is None:
        return  # the same
    if any(given[name] for name in allowance.without):
        raise _not_from_inside(args)
    if allowance.own_trees:
        named = given[allowance.own_trees]
        _require_own(caller, given["repo"], [named] if isinstance(named, str) else list(named or ()))
    if allowance.own_rescues and (name := given[allowance.own_rescues]):
        _require_own_rescues(caller, given["repo"], name)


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
        entry = rename.find_by_any_name(project, name)
        if entry and caller.owns(entry.token, entry.path):
            continue
        if entry:
            raise caller.refusal(name)
        # A name that is no branch is the command's to report. `remove` checks a path's tree itself.
        if project.repo.tip(name) and f"refs/heads/{name}" not in confined.made_refs(caller.private):
            raise caller.refusal(name)


def _require_own_rescues(caller: ConfinedCaller, repo: str | None, name: str) -> None:
    report = Reporter()
    for record in restore.matching(Project.open_anyway(repo, report), name, report):
        if not caller.owns_rescue(record.id, record.path):
            raise caller.refusal(f"the rescue {record.id}")


def _not_from_inside(args: list[str]) -> Refused:
    return Refused(
        "confined",
        f"`{shlex.join(['wtsafe', *args])}` can change what other agents depend on, and you are confined.",
        "Have someone run it outside the confinement.",
    )
