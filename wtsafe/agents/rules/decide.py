"""The one decision: may this tool call go ahead? It reads a few small files, and changes nothing."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from wtsafe.agents.rules import checkouts, denials, files, git
from wtsafe.agents.rules.checkouts import Checkouts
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
    survey = Checkouts(call.cwd, call.caller)
    deadline = time.process_time() + walk.SECONDS
    try:
        for path in call.edits:
            if time.process_time() < deadline:
                files.check_write(survey, call.cwd, path, "editing")
        if call.script:
            walk.walk(call.script, enter(call.cwd, call.workdir), lambda command: _check(survey, command))
    except Denial as denial:
        return denial
    return None


def _check(survey: Checkouts, command: Command) -> Command | None:
    name = command.name
    if command.env.get(OVERRIDE_VARIABLE, "") not in ("", "0"):
        folders = git.aimed_at(command) if name == "git" else [command.cwd]
        for place in filter(None, map(survey.at, folders)):
            raise denials.for_people(survey, place, "the override")
    if name == "wtsafe":
        return _check_wtsafe(survey, command)
    if name == "git":
        git.check(survey, command)
    elif name == "gh":
        git.check_gh(survey, command)
    else:
        files.check(survey, command)
    return None


def _check_wtsafe(survey: Checkouts, command: Command) -> Command | None:
    """Deny what is for people only. For `exec`, return the command that it runs."""
    arguments = Arguments(command.words[1:], ("--repo", "--reason", "--owner", "--deps", "--base"))
    inner = arguments.after_dashes
    words = arguments.operands[: len(arguments.operands) - len(inner)]
    place = survey.at(enter(command.cwd, arguments.get("--repo") or "."))
    if arguments.has("--help"):
        return None
    for name in _FOR_PEOPLE:
        if place and words[: len(name)] == name:
            raise denials.for_people(survey, place, " ".join(["wtsafe", *name]))
    if words[:1] == ["override"]:
        return command._replace(words=inner, env={**command.env, OVERRIDE_VARIABLE: "1"})
    if words[:1] != ["exec"] or len(words) < 2:
        return None
    trees = checkouts.linked(place) if place else ()
    root = next((other.root for other in trees if other.tree and other.tree.branch == words[1]), None)
    return Command(inner or words[2:], root, {}, stdin=command.stdin)
