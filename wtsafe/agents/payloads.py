"""Each agent tool's payload as a Call, and the decision in that tool's words."""

import os
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from wtsafe.agents.rules import checkouts, files
from wtsafe.agents.rules.decide import Call
from wtsafe.agents.shell.command import MAX_PATH

Json = dict[str, Any]


class UnknownPayload(ValueError):
    """Not what this tool is known to send."""


class Translator(NamedTuple):
    read: Callable[[Json], Call]
    deny: Callable[[str], Json]
    allow: Json  # empty where possible: an explicit "allow" would skip the user's own prompt


def text(fields: Json, *names: str) -> str:
    """The first of these fields that holds text."""
    found = next((fields[name] for name in names if isinstance(fields.get(name), str) and fields[name]), "")
    return found.encode(errors="replace").decode()


def table(fields: Json, name: str) -> Json:
    if not isinstance(found := fields.get(name), dict):
        raise UnknownPayload(f"`{name}` is no object")
    return found


def folder(payload: Json) -> str | None:
    """Where the agent stands."""
    roots = payload.get("workspace_roots")
    first = {"root": roots[0]} if isinstance(roots, list) and roots else {}
    path = text(payload, "cwd", "directory") or text(first, "root")
    return path if os.path.isabs(path) and "\0" not in path and len(path) < MAX_PATH else None


def caller(payload: Json) -> str:
    return checkouts.owner_name(text(payload, "session_id"), text(payload, "agent_id"))


def _call(payload: Json, tool: str, given: Json, shells: tuple[str, ...], editors: tuple[str, ...]) -> Call:
    cwd = folder(payload)
    if tool in shells:
        words = given.get("command")
        script = shlex.join(map(str, words)) if isinstance(words, list) else text(given, "command")
        return Call(cwd, script=script, workdir=text(given, "workdir", "dir_path", "working_directory"))
    if tool in ("apply_patch", "ApplyPatch", "patch"):
        return Call(cwd, edits=files.patched_files(text(given, "command", "patchText", "patch", "input")))
    if tool in editors:
        path = text(given, "file_path", "filePath", "notebook_path", "path", "target_notebook")
        return Call(cwd, edits=[os.path.expanduser(path) if path.startswith("~/") else path])
    return Call(cwd)


def _tool_call(payload: Json, shells: tuple[str, ...], editors: tuple[str, ...]) -> Call:
    return _call(payload, text(payload, "tool_name"), table(payload, "tool_input"), shells, editors)


def _read_claude(payload: Json) -> Call:
    call = _tool_call(payload, ("Bash", "Monitor"), ("Write", "Edit", "MultiEdit", "NotebookEdit"))
    return call._replace(caller=caller(payload))


def _read_codex(payload: Json) -> Call:
    return _tool_call(payload, ("Bash", "shell"), ())


def _read_gemini(payload: Json) -> Call:
    return _tool_call(payload, ("run_shell_command",), ("write_file", "replace"))


def _read_cursor(payload: Json) -> Call:
    if payload.get("hook_event_name") == "beforeShellExecution":
        return Call(folder(payload), script=text(payload, "command"))
    if isinstance(patch := payload.get("tool_input"), str):
        payload = {**payload, "tool_input": {"patch": patch}}
    return _tool_call(payload, ("Shell",), ("Write", "Delete", "StrReplace", "Edit", "EditNotebook"))


def _read_opencode(payload: Json) -> Call:
    tool, given = text(table(payload, "input"), "tool"), table(table(payload, "output"), "args")
    return _call(payload, tool, given, ("bash",), ("write", "edit", "multiedit"))


def _deny_claude(reason: str) -> Json:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _deny_gemini(reason: str) -> Json:
    return {"decision": "deny", "reason": reason}


def _deny_cursor(reason: str) -> Json:
    return {"permission": "deny", "user_message": reason, "agent_message": reason}


TRANSLATORS = {
    "claude": Translator(_read_claude, _deny_claude, {}),
    "codex": Translator(_read_codex, _deny_claude, {}),
    "gemini": Translator(_read_gemini, _deny_gemini, {}),
    "cursor": Translator(_read_cursor, _deny_cursor, {"permission": "allow"}),
    "opencode": Translator(_read_opencode, _deny_gemini, {}),  # wtsafe's own plugin reads the answer
}
