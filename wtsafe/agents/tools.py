"""The agent tools: where each one's hooks really run, which events wtsafe needs, and what is left to do."""

import json
import os
import shutil
from pathlib import Path
from typing import Literal, get_args

from wtsafe.agents.settings import Wanted
from wtsafe.errors import UsageError
from wtsafe.project import Project

Tool = Literal["claude", "codex", "gemini", "cursor", "opencode", "conductor"]

CLAUDE_FILE = ".claude/settings.local.json"
_CLAUDE_TOOLS = "Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit"

EVENTS = {
    "claude": [
        Wanted("PreToolUse", f"{_CLAUDE_TOOLS}|Agent|Task", 10),
        Wanted("PostToolUse", "Bash|Agent|Task", 10),
        Wanted("PostToolUseFailure", "Bash", 10),
        Wanted("SessionStart", "", 10),
        Wanted("SessionEnd", "", 10),
        Wanted("SubagentStart", "", 30),
        Wanted("SubagentStop", "", 30),
        Wanted("WorktreeCreate", "", 1800),
        Wanted("WorktreeRemove", "", 600),
    ],
    "codex": [
        Wanted("PreToolUse", "Bash|apply_patch", 10),
        Wanted("PostToolUse", "Bash", 10),
        Wanted("SessionStart", "", 10),
    ],
    "gemini": [
        Wanted("BeforeTool", "run_shell_command|write_file|replace", 10_000),
        Wanted("AfterTool", "run_shell_command", 10_000),
        Wanted("SessionStart", "", 10_000),
    ],
    "cursor": [
        Wanted("preToolUse", "Shell|Write|Delete|StrReplace|ApplyPatch", 10),
        Wanted("postToolUse", "Shell", 10),
        Wanted("sessionStart", "", 10),
    ],
    "opencode": [Wanted("tool.execute.before", "", 10)],
}

# In the user's settings they act in every repository, so these leave Claude Code's worktrees to it.
CLAUDE_USER_EVENTS = [
    Wanted("PreToolUse", _CLAUDE_TOOLS, 10),
    Wanted("PostToolUse", "Bash", 10),
    Wanted("PostToolUseFailure", "Bash", 10),
    Wanted("SessionStart", "", 10),
    Wanted("SessionEnd", "", 10),
]
# Settings from wtsafe 0.1 lack these, and still deny what they should.
_ADDED_EVENTS = ("PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse", "SessionEnd")

_ADOPT = {
    "codex": (
        "So that the Codex app's worktrees get dependencies, make this the set-up script of its local\n"
        "environment (.codex/environments/environment.toml):\n"
        '  [setup]\n  script = "wtsafe adopt"'
    ),
    "cursor": (
        "So that Cursor's worktrees get dependencies, put this in .cursor/worktrees.json:\n"
        '  {"setup-worktree": ["wtsafe adopt"]}'
    ),
    "conductor": (
        "So that Conductor's workspaces get dependencies, put this in .conductor/settings.toml:\n"
        '  [scripts]\n  setup = "wtsafe adopt"'
    ),
}


def as_first_released(wanted: list[Wanted]) -> list[Wanted]:
    """The hooks that wtsafe 0.1 installed in place of these."""
    earlier = []
    for each in wanted:
        if each.event not in _ADDED_EVENTS:
            earlier.append(each)
        elif "Agent" in each.matcher:
            earlier.append(each._replace(matcher="Agent|Task"))
    return earlier


def require(tool: str) -> None:
    if tool not in get_args(Tool):
        raise UsageError(
            "unknown_tool",
            f"{tool!r} is no agent tool that wtsafe knows.",
            f"Use {', '.join(get_args(Tool))}.",
        )


def on_this_machine() -> list[str]:
    """The tools with hooks whose program is on PATH. None is run."""
    other_names = {"cursor": ("cursor-agent",)}
    return [tool for tool in EVENTS if any(map(shutil.which, (tool, *other_names.get(tool, ()))))]


def user_file(tool: str) -> Path:
    """The user's own settings file for this tool.

    Every tool but Claude Code gets its hooks here: in a tree, none reads a project's uncommitted settings.
    """
    home, env = Path.home(), os.environ
    return {
        "claude": Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude", "settings.json"),
        "codex": Path(env.get("CODEX_HOME") or home / ".codex", "hooks.json"),
        "gemini": Path(env.get("GEMINI_CLI_HOME") or home, ".gemini/settings.json"),
        "cursor": home / ".cursor/hooks.json",
        "opencode": Path(env.get("XDG_CONFIG_HOME") or home / ".config", "opencode/plugins/wtsafe.js"),
    }[tool]


def hidden_from_trees(project: Project) -> bool:
    """Whether Claude Code, started in a tree, misses the shared checkout's settings.

    It looks for them only beside a `.git` folder.
    """
    return project.shared is None or project.shared.root / ".git" != project.repo.common_dir


def next_steps(tool: str, project: Project | None) -> list[str]:
    """What wtsafe can't, or shouldn't, do for the user."""
    steps = []
    if tool == "codex":
        common = project.repo.common_dir if project else "GIT_COMMON_DIR"
        roots = [f"{common}/{name}" for name in ("worktrees/TREE", "objects", "refs", "logs")]
        steps = [
            "Start Codex, open /hooks, and trust wtsafe's hooks. Until then it skips them, with no warning.",
            "Make the tree before Codex starts: wtsafe exec --create BRANCH -- codex\n"
            "To commit from its sandbox, Codex needs these writable roots, and not the whole git folder.\n"
            "The first is what `git rev-parse --absolute-git-dir` prints in the tree:\n"
            f"  [sandbox_workspace_write]\n  writable_roots = {json.dumps(roots, ensure_ascii=False)}",
        ]
    elif tool == "conductor":
        steps = [
            "Conductor has no hooks of its own. Install wtsafe in the agent that it runs: claude or codex."
        ]
    else:
        steps = ["Restart any session that is running, so that it reads the new settings."]
    if tool == "claude":
        steps += ["Start agents with `claude --worktree BRANCH`. Sub-agents get their own trees unasked."]
    if tool == "claude" and project and hidden_from_trees(project):
        steps += [
            f"In this layout, a session started in a tree doesn't read {CLAUDE_FILE}. Your own settings\n"
            "guard it. For its sub-agents to get trees too, name that file in .worktreeinclude."
        ]
    if tool in _ADOPT:
        steps.append(_ADOPT[tool])
    return steps
