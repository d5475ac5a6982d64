"""Hook payloads in each agent tool's own shape, built on the recorded ones in fixtures/payloads."""

import json

from tests.support.repos import FIXTURES
from wtsafe.commands.hook import main

TOOLS = ("claude", "codex", "gemini", "cursor", "opencode")
RECORDED = FIXTURES / "payloads"


def recorded(fixture, /, **fields):
    return {**json.loads((RECORDED / f"{fixture}.json").read_text()), **fields}


def _cursor(name, given, cwd):
    # From Cursor's documentation: no payload of it was recorded.
    common = {"conversation_id": "c1", "cursor_version": "3.5.0", "workspace_roots": [cwd], "cwd": cwd}
    return {**common, "hook_event_name": "preToolUse", "tool_name": name, "tool_input": given}


def shell(tool, script, cwd):
    cwd, given = str(cwd), {"command": script}
    if tool == "cursor":
        return _cursor("Shell", given, cwd)
    if tool == "opencode":
        return recorded("opencode-bash", directory=cwd, session_id="ses_1", output={"args": given})
    name = "gemini-BeforeTool-run_shell_command" if tool == "gemini" else f"{tool}-PreToolUse-Bash"
    return recorded(name, cwd=cwd, tool_input=given)


def edit(tool, path, cwd, content="x"):
    cwd, given = str(cwd), {"file_path": str(path), "content": content}
    if tool == "cursor":
        return _cursor("Write", given, cwd)
    if tool == "opencode":
        return recorded(
            "opencode-write", directory=cwd, session_id="ses_1", output={"args": {"filePath": str(path)}}
        )
    if tool == "codex":
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n+{content}\n*** End Patch\n"
        return recorded("codex-PreToolUse-apply_patch", cwd=cwd, tool_input={"command": patch})
    name = "gemini-BeforeTool-write_file" if tool == "gemini" else "claude-PreToolUse-Write"
    return recorded(name, cwd=cwd, tool_input=given)


def send(tool, payload):
    """The handler's exit status and output."""
    return main.respond(tool, json.dumps(payload, default=str).encode())


def ask(tool, payload):
    status, output = send(tool, payload)
    assert status == 0
    return json.loads(output)


def refusal(tool, payload):
    """The reason for a denial, or None. It fails on any answer that the tool would not understand."""
    answer = ask(tool, payload)
    if answer == ({"permission": "allow"} if tool == "cursor" else {}):
        return None
    if tool == "cursor":
        assert answer["permission"] == "deny"
        return answer["agent_message"]
    if tool in ("gemini", "opencode"):
        assert answer["decision"] == "deny"
        return answer["reason"]
    (inner,) = answer.values()  # any further field makes Codex run the call
    assert answer["hookSpecificOutput"]["hookEventName"] == "PreToolUse"
    assert inner["permissionDecision"] == "deny"
    return inner["permissionDecisionReason"]
