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

from wtsafe import parsing
from wtsafe.agents import opencode
from wtsafe.agents.payloads import Json
from wtsafe.errors import WtsafeError, newer_format
from wtsafe.system import files

MAX_BYTES = 4 << 20


class Handler(NamedTuple):
    """A hook that a settings file has."""

    event: str
    matcher: str
    command: str


class Wanted(NamedTuple):
    """A hook that wtsafe needs."""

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
    if not isinstance(command, str) or "wtsafe" not in command:
        return False
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    if len(words) < 3 or words[-2:] != ["hook", tool]:
        return False
    program, *arguments = words[:-2]
    # wtsafe never writes a relative path, so that is the user's own script.
    if "/" in program and not program.startswith("/"):
        return False
    name = os.path.basename(program)
    if name.startswith("python"):
        return arguments in (["-m", "wtsafe"], ["-P", "-m", "wtsafe"])
    return name == "wtsafe" and not arguments


def handlers(path: Path) -> list[Handler]:
    """Every command hook in the file, whoever put it there."""
    if path.suffix == ".js":
        return _plugin_handlers(path)
    found = []
    for event, groups in load(path).get("hooks", {}).items():
        if not isinstance(groups, list):
            continue
        for group in groups:
            for hook in _members(group):
                command = _command_of(hook)
                if isinstance(command, str):
                    found.append(Handler(event, str(group.get("matcher", "")), command))
    return found


def _plugin_handlers(path: Path) -> list[Handler]:
    found = re.search(r"^const COMMAND = (\[.*\]);$", _plugin_text(path), re.MULTILINE)
    if found is None:
        return []
    try:
        command = shlex.join(parsing.json(found[1]))
    except (ValueError, TypeError):
        raise _unreadable(path, "its COMMAND line is damaged") from None
    return [Handler("tool.execute.before", "", command)]


def load(path: Path) -> Json:
    """The file's JSON object. One that couldn't be written back without loss is refused."""
    text = files.read_text(path, MAX_BYTES) or ""
    try:
        data = parsing.json(text.strip() or "{}", object_pairs_hook=_no_repeats)
        json.dumps(data, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise _unreadable(path, f"it is not plain JSON ({error})") from None
    if not isinstance(data, dict) or not isinstance(data.get("hooks", {}), dict):
        raise _unreadable(path, "it, or its `hooks`, is not a JSON object")
    return data


def rewritten(path: Path, tool: str, wanted: list[Wanted]) -> bytes | None:
    """The file with exactly these handlers of wtsafe's. Empty if nothing is left; None if unchanged."""
    if path.suffix == ".js":
        text = opencode.plugin(shlex.split(command_line(tool))) if wanted else ""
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
        # Cursor needs a version, which alone is no reason to keep the file.
        has_content = wanted or set(data) - {"version"}
        data = {"version": 1, **data} if has_content else {}
    if not data and not path.is_symlink():
        return b""
    return _dump(data, path)


def save(path: Path, content: bytes) -> None:
    """Write the file, or delete it if `content` is empty."""
    if content:
        # Through a symlink, which is how dotfiles are kept.
        files.write_atomic(Path(os.path.realpath(path)), content)
    else:
        path.unlink(missing_ok=True)


def _group(tool: str, wanted: Wanted) -> Json:
    matcher = {"matcher": wanted.matcher} if wanted.matcher else {}
    handler = {"command": command_line(tool), "timeout": wanted.timeout}
    if tool == "cursor":
        return {**handler, **matcher}
    return {**matcher, "hooks": [{"type": "command", **handler}]}


def _members(group: object) -> list[Any]:
    """The hooks in one entry of an event. Cursor's entry is itself a hook; the others hold a list."""
    if not isinstance(group, dict):
        return []
    hooks = group.get("hooks")
    return hooks if isinstance(hooks, list) else [group]


def _command_of(hook: object) -> object:
    return hook.get("command") if isinstance(hook, dict) else None


def _merge(hooks: Json, event: str, tool: str, wanted: Json | None) -> None:
    """Make `wanted` wtsafe's only entry for this event, and keep everyone else's hooks."""
    kept = []
    for group in hooks.get(event, []):
        members = _members(group)
        theirs = [hook for hook in members if not is_ours(_command_of(hook), tool)]
        if len(theirs) == len(members):
            kept.append(group)
        elif theirs:
            kept.append({**group, "hooks": theirs})
        elif wanted:  # in its old place: Codex's trust is tied to the position too
            kept.append(wanted)
            wanted = None
    if wanted:
        kept.append(wanted)
    if kept:
        hooks[event] = kept
    elif hooks.get(event):
        del hooks[event]


def _dump(data: Mapping[str, Any], path: Path) -> bytes:
    """`data` as JSON, with the indentation, line ends and BOM that the file at `path` has."""
    old = path.read_bytes() if path.exists() else b""
    indent = re.search(rb'\n([ \t]+)"', old)
    text = json.dumps(data, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    if b"\r\n" in old:
        text = text.replace("\n", "\r\n")
    bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
    return bom + text.encode(errors="backslashreplace")


def _no_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return found


def is_first_plugin(path: Path) -> bool:
    """Whether this is OpenCode's plugin in format 1."""
    return path.suffix == ".js" and _plugin_text(path).startswith("// wtsafe plugin, format 1.")


def _plugin_text(path: Path) -> str:
    text = files.read_text(path, MAX_BYTES) or ""
    header = re.match(r"// wtsafe plugin, format ([0-9]{1,9})\.", text)
    if text and not header:
        raise _unreadable(path, "wtsafe didn't write it")
    if header and int(header[1]) > opencode.VERSION:
        raise newer_format(path, header[1])
    return text


def _unreadable(path: Path, why: str) -> WtsafeError:
    return WtsafeError(
        "bad_settings",
        f"{path} was left alone, because {why}.",
        "Correct it or move it aside, then run the command again. To merge the handlers in by hand, "
        "see `wtsafe agents install TOOL --print`.",
    )
