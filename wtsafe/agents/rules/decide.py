"""The one decision: may this tool call go ahead? It changes nothing."""

import time

from wtsafe.agents.payloads import Call
from wtsafe.agents.rules import denials, files, forges, git, kills, protection, wtsafe_commands
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.agents.rules.denials import Denial
from wtsafe.agents.shell import walk
from wtsafe.agents.shell.command import Command, enter


def decide(call: Call, places: Checkouts) -> Denial | None:
    """The reason to refuse this call, or None if it may go ahead. `places.effects` then says what it will do."""
    deadline = time.process_time() + walk.SECONDS
    try:
        places.effects.keeps_hooks = bool(call.edits) and (
            call.content is None or protection.has_our_hook(call.content)
        )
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
    if command.env.get(wtsafe_commands.OVERRIDE_VARIABLE, "") not in ("", "0"):
        folders = git.target_folders(command) if name == "git" else [command.cwd]
        for folder in folders:
            if place := places.at(folder):
                raise denials.for_people(places, place, "the override")
    if name == "wtsafe":
        return wtsafe_commands.check(places, command)
    if name == "git":
        git.check(places, command)
    else:
        if name in ("gh", "glab", "hub"):
            forges.check(places, command)
        kills.check(places, command)
        wtsafe_commands.check_hook_manager(places, command)
        protection.check(places, command)
        files.check(places, command)
    return None
