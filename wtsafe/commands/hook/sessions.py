"""A session's start and end, in any tool."""

from collections.abc import Callable

from wtsafe.agents import briefing, claims, payloads
from wtsafe.agents.payloads import Json, text
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.commands.hook import session_environment


def handle(tool: str, event: str, payload: Json, say: Callable[[str], None]) -> Json:
    places = Checkouts(payloads.folder(payload), payloads.caller(payload, tool))
    here = places.at(places.cwd)
    if here is None:
        return {}
    if event in ("SessionEnd", "sessionEnd"):
        _end(places, here, cleared=text(payload, "reason") == "clear")
        return {}
    if event == "shell.env":  # OpenCode's plugin
        return {"env": session_environment.variables(here)}
    # After a compaction, the session stands wherever it had wandered to.
    if here.tree and places.session and text(payload, "source") != "compact":
        claims.add(here.checkout.git_dir, places.session)
    if here.shared and places.session and text(payload, "source") == "startup":
        claims.note_start_in_shared(here.state, places.session)
    answer = briefing.answer(event, briefing.describe(tool, payload))
    try:
        if tool == "claude":
            session_environment.give_to_claude(here)
        elif tool == "cursor" and here.tree:
            answer["env"] = session_environment.variables(here)
    except Exception as error:  # the briefing is still worth having
        say(f"wtsafe: the session did not get its tree's environment: {error}")
    return answer


def _end(places: Checkouts, here: checkouts.Place, *, cleared: bool) -> None:
    for tree in checkouts.linked(here):
        git_dir = tree.checkout.git_dir
        sessions = claims.sessions(git_dir)
        if places.session not in sessions:
            continue
        # After `/clear` the same agent goes on, under a new name.
        if cleared:
            claims.release(git_dir, places.session)
        elif sessions[-1] == places.session:  # it was the last to work there
            claims.mark_finished(git_dir)
