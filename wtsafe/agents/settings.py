"""One settings file of an agent tool: finding, adding and removing wtsafe's handlers."""

import codecs
import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wtsafe.agents.payloads import Json
from wtsafe.errors import WtsafeError, newer_format
from wtsafe.system import files

MAX_BYTES = 4 << 20
PLUGIN_VERSION = 1

_PLUGIN = """\
// wtsafe plugin, format {version}. Written by `wtsafe agents install opencode`; edits will be lost.
import {{ spawnSync }} from "node:child_process";

const COMMAND = {command};
const TOOLS = ["bash", "write", "edit", "multiedit", "apply_patch", "patch"];

function ask(payload) {{
  try {{
    const options = {{ input: JSON.stringify(payload), encoding: "utf8", timeout: 10000 }};
    return JSON.parse(spawnSync(COMMAND[0], COMMAND.slice(1), options).stdout);
  }} catch {{
    return {{}}; // A handler that fails must not block the agent.
  }}
}}

export const Wtsafe = async ({{ directory, worktree }}) => ({{
  "tool.execute.before": async (input, output) => {{
    const answer = TOOLS.includes(input.tool) ? ask({{ input, output, directory, worktree }}) : {{}};
    if (answer?.decision === "deny") throw new Error(answer.reason);
  }},
}});
"""


class Handler(NamedTuple):
    event: str
    matcher: str
    command: str


class Wanted(NamedTuple):
    event: str
    matcher: str
    timeout: int  # in the tool's own unit


def command_line(tool: str) -> str:
    """The handler, by absolute path: a tool lets the call through when it can't find the program."""
    script = Path(sys.executable).with_name("wtsafe")
    program = [str(script)] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "wtsafe"]
    return shlex.join([*program, "hook", tool])


def is_ours(command: object, tool: str) -> bool:
    """Whether this is wtsafe's handler and nothing more, wherever wtsafe was installed at the time."""
    try:
        words = shlex.split(command) if isinstance(command, str) and "wtsafe" in command else []
    except ValueError:
        return False
    if words[-2:] != ["hook", tool] or len(words) < 3 or ("/" in words[0] and words[0][0] != "/"):
        return False
    name = os.path.basename(words[0])
    as_module = name.startswith("python") and words[1:-2] in (["-m", "wtsafe"], ["-P", "-m", "wtsafe"])
    return as_module or (name == "wtsafe" and len(words) == 3)


def handlers(path: Path) -> list[Handler]:
    """Every command hook in the file, whoever put it there."""
    if path.suffix == ".js":
        found = re.search(r"^const COMMAND = (\[.*\]);$", _plugin_text(path), re.MULTILINE)
        try:
            return [Handler("tool.execute.before", "", shlex.join(json.loads(found[1])))] if found else []
        except (ValueError, TypeError):
            raise _unreadable(path, "its COMMAND line is damaged") from None
    return [
        Handler(event, str(group.get("matcher", "")), hook["command"])
        for event, groups in load(path).get("hooks", {}).items()
        for group in (groups if isinstance(groups, list) else ())
        if isinstance(group, dict)
        for hook in _members(group)
        if isinstance(hook, dict) and isinstance(hook.get("command"), str)
    ]


def load(path: Path) -> Json:
    text = files.read_text(path, MAX_BYTES) or ""
    try:
        data = json.loads(text.strip() or "{}", object_pairs_hook=_no_repeats)
        json.dumps(data, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise _unreadable(path, f"it is not plain JSON ({error})") from None
    if not isinstance(data, dict) or not isinstance(data.get("hooks", {}), dict):
        raise _unreadable(path, "it, or its `hooks`, is not a JSON object")
    return data


def rewritten(path: Path, tool: str, wanted: list[Wanted]) -> bytes | None:
    """The file with exactly these handlers of wtsafe's. Empty if nothing is left; None if unchanged."""
    if path.suffix == ".js":
        command = json.dumps(shlex.split(command_line(tool)))
        text = _PLUGIN.format(version=PLUGIN_VERSION, command=command) if wanted else ""
        return None if text == _plugin_text(path) else text.encode()
    before, data = load(path), load(path)
    hooks = data.setdefault("hooks", {})
    groups = {each.event: _group(tool, each) for each in wanted}
    for event in {**hooks, **groups}:
        if isinstance(hooks.get(event, []), list):
            _merge(hooks, event, tool, groups.get(event))
        elif event in groups:
            raise _unreadable(path, f"its `hooks.{event}` is not a list")
    if not hooks and before.get("hooks") != {}:
        del data["hooks"]
    if data == before:
        return None
    if tool == "cursor":
        data = {"version": 1, **data} if wanted or set(data) - {"version"} else {}
    return _dump(data, path) if data or path.is_symlink() else b""


def save(path: Path, content: bytes) -> None:
    if content:
        # Through a symlink, which is how dotfiles are kept.
        files.write_atomic(Path(os.path.realpath(path)), content)
    else:
        path.unlink(missing_ok=True)


def _group(tool: str, wanted: Wanted) -> Json:
    matcher = {"matcher": wanted.matcher} if wanted.matcher else {}
    handler = {"command": command_line(tool), "timeout": wanted.timeout}
    return (
        {**handler, **matcher} if tool == "cursor" else {**matcher, "hooks": [{"type": "command", **handler}]}
    )


def _members(group: Json) -> list[Any]:
    """Cursor's entries are flat. The others hold a list of hooks."""
    return group["hooks"] if isinstance(group.get("hooks"), list) else [group]


def _merge(hooks: Json, event: str, tool: str, wanted: Json | None) -> None:
    kept = []
    for group in hooks.get(event, []):
        members = _members(group) if isinstance(group, dict) else []
        theirs = [m for m in members if not (isinstance(m, dict) and is_ours(m.get("command"), tool))]
        if len(theirs) == len(members):
            kept.append(group)
        elif theirs:
            kept.append({**group, "hooks": theirs})
        elif wanted:  # in its old place: Codex's trust is tied to the position too
            kept.append(wanted)
            wanted = None
    kept += [wanted] if wanted else []
    if kept:
        hooks[event] = kept
    elif hooks.get(event):
        del hooks[event]


def _dump(data: Mapping[str, Any], path: Path) -> bytes:
    """In the style that the file had."""
    old = path.read_bytes() if path.exists() else b""
    indent = re.search(rb'\n([ \t]+)"', old)
    text = json.dumps(data, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    text = text.replace("\n", "\r\n") if b"\r\n" in old else text
    return codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + text.encode(errors="backslashreplace")


def _no_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return found


def _plugin_text(path: Path) -> str:
    text = files.read_text(path, MAX_BYTES) or ""
    header = re.match(r"// wtsafe plugin, format ([0-9]{1,9})\.", text)
    if text and not header:
        raise _unreadable(path, "wtsafe didn't write it")
    if header and int(header[1]) > PLUGIN_VERSION:
        raise newer_format(path, header[1])
    return text


def _unreadable(path: Path, why: str) -> WtsafeError:
    return WtsafeError(
        "bad_settings",
        f"{path} was left alone, because {why}.",
        "Correct it or move it aside, then run the command again. To merge the handlers in by hand, "
        "see `wtsafe agents install TOOL --print`.",
    )
