"""`wtsafe hook TOOL`: one payload on stdin, one answer on stdout.

It never exits with 2, which the tools read as a denial. A failure is logged, and the call goes ahead.
"""

import codecs
import contextlib
import json
import os
import sys

from wtsafe.agents import payloads
from wtsafe.agents.payloads import TRANSLATORS, Call, Json, UnknownPayload, text
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.commands.hook import calls
from wtsafe.state import events

MAX_BYTES = 64 << 20

_TOOL_EVENTS = ("PreToolUse", "BeforeTool", "preToolUse", "beforeShellExecution", "")
_AFTER_EVENTS = (
    "PostToolUse",
    "PostToolUseFailure",
    "AfterTool",
    "postToolUse",
    "postToolUseFailure",
    "tool.execute.after",
)
_LONG_SCRIPT = 4096
_SUBAGENT_TOOLS = ("Agent", "Task")


def main(args: list[str]) -> int:
    if not args or args[0] not in TRANSLATORS:
        _say(f"wtsafe: usage: wtsafe hook {'|'.join(TRANSLATORS)}, with the tool's payload on stdin.")
        return 1
    status, output = respond(args[0], sys.stdin.buffer.read(MAX_BYTES) if sys.stdin else b"")
    # Past Python's own buffer, whose failure to flush at exit would change the status.
    with contextlib.suppress(OSError), open(1, "wb", closefd=False) as stdout:
        stdout.write(os.fsencode(output))
    return status


def respond(tool: str, data: bytes) -> tuple[int, str]:
    """The exit status and the output for one payload."""
    payload: Json = {}
    try:
        payload = _decode(data)
        # Cursor runs the hooks in Claude Code's settings too.
        if "cursor_version" in payload:
            tool = "cursor"
        answer = _answer(tool, payload)
    except Exception as error:
        _log_failure(tool, payload, error)
        # These two do the work themselves, so a failure must not pass for success.
        if payload.get("hook_event_name") in ("WorktreeCreate", "WorktreeRemove"):
            return 1, ""
        answer = TRANSLATORS[tool].allow
        # The user should know that this work is about to go for good.
        if isinstance(error, calls.NoCheckpoint) and tool != "cursor":
            answer = {"systemMessage": f"wtsafe: {error}"}
    output = answer if isinstance(answer, str) else json.dumps(answer)
    return 0, f"{output}\n"


def _decode(data: bytes) -> Json:
    payload = json.loads(data.removeprefix(codecs.BOM_UTF8).decode(errors="replace"), strict=False)
    if not isinstance(payload, dict):
        raise UnknownPayload("the payload is no object")
    return payload


def _answer(tool: str, payload: Json) -> Json | str:
    event = text(payload, "hook_event_name")
    if event in ("SessionStart", "sessionStart", "SessionEnd", "sessionEnd", "shell.env"):
        from wtsafe.commands.hook import sessions

        return sessions.handle(tool, event, payload, _say)
    is_edit_or_command = payload.get("tool_name") not in _SUBAGENT_TOOLS
    if is_edit_or_command and event in _AFTER_EVENTS:
        from wtsafe.agents import briefing

        places = Checkouts(payloads.folder(payload), payloads.caller(payload, tool))
        return briefing.answer(event, calls.after(places, TRANSLATORS[tool].about_cd))
    if tool == "claude" and not (is_edit_or_command and event in _TOOL_EVENTS):
        from wtsafe.commands.hook import claude

        return claude.handle(event, payload, _say)
    if event not in _TOOL_EVENTS:
        raise UnknownPayload(f"unknown event {event[:80]!r}")
    call = TRANSLATORS[tool].read(payload)._replace(caller=payloads.caller(payload, tool))
    if len(call.script) > _LONG_SCRIPT:
        from wtsafe.agents.shell import limits

        return dict(limits.run(lambda: _verdict(tool, call)))
    return _verdict(tool, call)


def _verdict(tool: str, call: Call) -> Json:
    from wtsafe.agents.rules import decide  # other events need none of the rules

    translator = TRANSLATORS[tool]
    places = Checkouts(call.cwd, call.caller)
    calls.finish_previous(places)
    denial = decide.decide(call, places)
    if denial is None:
        calls.before(places, is_shell=bool(call.script))
        return translator.allow
    # Not the script itself, which may hold secrets.
    events.append(
        denial.place.state,
        "agent_denied",
        tool=tool,
        rule=denial.rule,
        owner=call.caller,
        reason=denial.cause,
    )
    return translator.deny(denial.reason(translator.about_cd))


def _log_failure(tool: str, payload: Json, error: Exception) -> None:
    from wtsafe.errors import WtsafeError

    cause = str(error) if isinstance(error, WtsafeError) else f"hook {tool}: {type(error).__name__}: {error}"
    _say(f"wtsafe: {cause[:8000]}")
    for folder in filter(None, (payloads.folder(payload), ".")):
        with contextlib.suppress(OSError, ValueError):
            if place := checkouts.guarded(folder):
                events.append(place.state, "hook_error", tool=tool, reason=cause)
                return


def _say(line: str) -> None:
    with contextlib.suppress(OSError):
        if sys.stderr:
            sys.stderr.write(f"{line}\n")
