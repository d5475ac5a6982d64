"""The one decision: may this tool call go ahead? It reads a few small files, and changes nothing."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from wtsafe.agents.rules import checkouts, denials, files, git
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.rules.denials import Denial
from wtsafe.agents.shell import walk
from wtsafe.agents.shell.command import Arguments, Command, enter

OVERRIDE_VARIABLE = "WTSAFE_ALLOW_SHARED_COMMIT"

_FOR_PEOPLE = (["override"], ["watchdog", "pause"], ["guard", "uninstall"])


class Call(NamedTuple):
    """A tool call, whichever agent tool made it."""

    cwd: str | None  # where the agent stands
    caller: str = ""  # the owner that the hook would give this agent's tree
    script: str = ""
    workdir: str = ""  # where the script runs, if not in `cwd`
    edits: Sequence[str] = ()


def decide(call: Call) -> Denial | None:
    """The reason to refuse this call, or None if it may go ahead."""
    places = Checkouts(call.cwd, call.caller)
    deadline = time.process_time() + walk.SECONDS
    try:
        for path in call.edits:
            if time.process_time() < deadline:
                files.check_write(places, call.cwd, path, "editing")
        if call.script:
            walk.walk(call.script, enter(call.cwd, call.workdir), lambda command: _check(places, command))
    except Denial as denial:
        return denial
    return None


def _check(places: Checkouts, command: Command) -> Command | None:
    """Raise a Denial if the command is not allowed. Returns the command that it runs in its turn, if any."""
    name = command.name
    if command.env.get(OVERRIDE_VARIABLE, "") not in ("", "0"):
        folders = git.target_folders(command) if name == "git" else [command.cwd]
        for folder in folders:
            if place := places.at(folder):
                raise denials.for_people(places, place, "the override")
    if name == "wtsafe":
        return _check_wtsafe(places, command)
    if name == "git":
        git.check(places, command)
    elif name == "gh":
        git.check_gh(places, command)
    else:
        files.check(places, command)
    return None


def _check_wtsafe(places: Checkouts, command: Command) -> Command | None:
    """Deny what is for people only. For `exec`, return the command that it runs."""
    arguments = Arguments(command.words[1:], ("--repo", "--reason", "--owner", "--deps", "--base"))
    nested = arguments.after_dashes
    words = arguments.operands[: len(arguments.operands) - len(nested)]
    place = places.at(enter(command.cwd, arguments.get("--repo") or "."))
    if arguments.has("--help"):
        return None
    for name in _FOR_PEOPLE:
        if place and words[: len(name)] == name:
            raise denials.for_people(places, place, " ".join(["wtsafe", *name]))
    if words[:1] == ["override"]:
        return command._replace(words=nested, env={**command.env, OVERRIDE_VARIABLE: "1"})
    if words[:1] != ["exec"] or len(words) < 2:
        return None
    root = _tree_root(place, branch=words[1]) if place else None
    return Command(nested or words[2:], root, {}, stdin=command.stdin)


def _tree_root(place: Place, branch: str) -> str | None:
    for other in checkouts.linked(place):
        if other.tree and other.tree.branch == branch:
            return other.root
    return None
