"""Each agent tool's payload as a Call, and the decision in that tool's words."""

import os
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wtsafe.agents.rules import checkouts
from wtsafe.agents.shell.command import MAX_PATH

Json = dict[str, Any]


class UnknownPayload(ValueError):
    """Not what this tool is known to send."""


class Call(NamedTuple):
    """A tool call, whichever agent tool made it."""

    cwd: str | None  # where the agent stands
    caller: str = ""  # see Checkouts
    script: str = ""
    workdir: str = ""  # where the script runs, if not in `cwd`
    edits: Sequence[str] = ()
    content: str | None = None  # the new text, if it replaces a whole file


class Translator(NamedTuple):
    """How to read one agent tool's payload, and how to answer it."""

    read: Callable[[Json], Call]
    deny: Callable[[str], Json]
    allow: Json  # empty where possible: an explicit "allow" would skip the user's own prompt
    about_cd: str  # how an agent of this tool gets into a tree, and stays there


def text(fields: Json, *names: str) -> str:
    """The first of these fields that holds text."""
    for name in names:
        value = fields.get(name)
        if isinstance(value, str) and value:
            # JSON can carry lone surrogates, which no path or script can hold.
            return value.encode(errors="replace").decode()
    return ""


def table(fields: Json, name: str) -> Json:
    """The field `name`, which must hold a JSON object."""
    if not isinstance(found := fields.get(name), dict):
        raise UnknownPayload(f"`{name}` is no object")
    return found


def folder(payload: Json) -> str | None:
    """The folder where the agent stands. None if the payload names no usable one."""
    path = text(payload, "cwd", "directory")
    roots = payload.get("workspace_roots")
    if not path and isinstance(roots, list) and roots:
        path = text({"root": roots[0]}, "root")
    if not os.path.isabs(path) or "\0" in path or len(path) >= MAX_PATH:
        return None
    return path


def caller(payload: Json, tool: str = "claude") -> str:
    """The name of this session or sub-agent. For Claude Code, it is the owner of the trees made for it."""
    if tool == "claude":
        return checkouts.owner_name(text(payload, "session_id"), text(payload, "agent_id"))
    session = text(payload, "conversation_id", "session_id")
    return f"{tool}:{session}" if session else ""


def _call(
    payload: Json, tool: str, given: Json, *, shells: tuple[str, ...], editors: tuple[str, ...]
) -> Call:
    cwd = folder(payload)
    if tool in shells:
        words = given.get("command")
        script = shlex.join(map(str, words)) if isinstance(words, list) else text(given, "command")
        return Call(cwd, script=script, workdir=text(given, "workdir", "dir_path", "working_directory"))
    if tool in ("apply_patch", "ApplyPatch", "patch"):
        from wtsafe.agents.shell import writes

        return Call(cwd, edits=writes.patched_files(text(given, "command", "patchText", "patch", "input")))
    if tool in editors:
        path = text(given, "file_path", "filePath", "notebook_path", "path", "target_notebook")
        content = text(given, "content") if "content" in given else None
        return Call(cwd, edits=[os.path.expanduser(path) if path.startswith("~/") else path], content=content)
    return Call(cwd)


def _tool_call(payload: Json, *, shells: tuple[str, ...], editors: tuple[str, ...]) -> Call:
    return _call(
        payload, text(payload, "tool_name"), table(payload, "tool_input"), shells=shells, editors=editors
    )


def _read_claude(payload: Json) -> Call:
    return _tool_call(
        payload, shells=("Bash", "Monitor"), editors=("Write", "Edit", "MultiEdit", "NotebookEdit")
    )


def _read_codex(payload: Json) -> Call:
    return _tool_call(payload, shells=("Bash", "shell"), editors=())


def _read_gemini(payload: Json) -> Call:
    return _tool_call(payload, shells=("run_shell_command",), editors=("write_file", "replace"))


def _read_cursor(payload: Json) -> Call:
    if payload.get("hook_event_name") == "beforeShellExecution":
        return Call(folder(payload), script=text(payload, "command"))
    if isinstance(patch := payload.get("tool_input"), str):
        payload = {**payload, "tool_input": {"patch": patch}}
    return _tool_call(
        payload, shells=("Shell",), editors=("Write", "Delete", "StrReplace", "Edit", "EditNotebook")
    )


def _read_opencode(payload: Json) -> Call:
    tool, given = text(table(payload, "input"), "tool"), table(table(payload, "output"), "args")
    return _call(payload, tool, given, shells=("bash", "shell"), editors=("write", "edit", "multiedit"))


def _deny_claude(reason: str) -> Json:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _deny_gemini(reason: str) -> Json:
    return {"decision": "deny", "reason": reason}


def _deny_cursor(reason: str) -> Json:
    return {"permission": "deny", "user_message": reason, "agent_message": reason}


_CLAUDE_CD = (
    "Claude Code undoes a `cd` that leaves the project. So start every command with `cd TREE &&`, or call the "
    "EnterWorktree tool with the branch as its `name`, which makes the tree if need be and keeps you in it."
)
_WORKDIR_CD = "A `cd` lasts for one call. In later calls, give the tree's path as `workdir`."
_PLAIN_CD = "A `cd` may last for only one call, so start every command with `cd TREE &&`."

TRANSLATORS = {
    "claude": Translator(_read_claude, _deny_claude, {}, _CLAUDE_CD),
    "codex": Translator(_read_codex, _deny_claude, {}, _WORKDIR_CD),
    "gemini": Translator(_read_gemini, _deny_gemini, {}, _PLAIN_CD),
    "cursor": Translator(_read_cursor, _deny_cursor, {"permission": "allow"}, _PLAIN_CD),
    # wtsafe's own plugin reads the answer.
    "opencode": Translator(_read_opencode, _deny_gemini, {}, _WORKDIR_CD),
}
