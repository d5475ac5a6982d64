"""What the agent tools keep for themselves in a checkout: plans, memory, settings and their own worktrees."""

import os

from wtsafe import layout

_TOOL_FOLDERS = (".claude", ".codex", ".cursor", ".gemini", ".opencode")
_TOOL_FILES = ("plans", "agent-memory", "worktrees", "settings.", "hooks.json", "config.toml", "mcp.json")
_OPEN_FILES = ("opencode.json", "opencode.jsonc", "CLAUDE.local.md", ".git/info/exclude")


def belongs_to_tool(path: str, root: str) -> bool:
    relative = path.removeprefix(f"{root}/")
    folder, _, rest = relative.partition("/")
    if folder not in _TOOL_FOLDERS:
        return relative in _OPEN_FILES
    # Where the home folder is the checkout, these hold the tools' whole state.
    if root == str(layout.real_path(os.path.expanduser("~"))):
        return True
    if not rest:
        return not os.path.exists(path)  # the tool may create its folder
    return rest.startswith(_TOOL_FILES)
