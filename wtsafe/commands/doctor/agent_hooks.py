"""Evidence for `doctor`: run each installed handler on a call that it must deny, and one that it must not."""

import json
import shlex
import tempfile
from pathlib import Path

from wtsafe import parsing
from wtsafe.agents import settings, versions
from wtsafe.agents.payloads import TRANSLATORS, Json
from wtsafe.agents.rules.checkouts import read_file
from wtsafe.commands.agents import SettingsStatus, agent_status
from wtsafe.guard.policy import Policy
from wtsafe.layout import State
from wtsafe.model import Record
from wtsafe.project import RepoPath, operation
from wtsafe.system import files, process

_SECONDS = 30


class HandlerCheck(Record, frozen=True):
    tool: str
    path: Path  # the settings file
    ok: bool
    message: str
    fix: str = ""
    advice: bool = False  # it works, and `fix` would improve it
    version: str = ""  # the tool's, if it is on PATH


@operation
def check_handlers(*, repo: RepoPath = None) -> tuple[HandlerCheck, ...]:
    """One check for each settings file of each agent tool that wtsafe is installed in.

    The handlers are asked about a made-up repository in a temporary folder. No command in the
    question is run.
    """
    found = agent_status(repo=repo).files
    installed = {each.tool for each in found if _mentions_wtsafe(each)}
    with tempfile.TemporaryDirectory(prefix="wtsafe-probe-") as folder:
        files.write_atomic(Path(folder, ".git/HEAD"), "ref: refs/heads/main\n")
        files.write_atomic(State(Path(folder, ".git")).policy, Policy("main").text())
        return tuple(_check(each, folder) for each in found if each.tool in installed)


def shell_payload(tool: str, script: str, cwd: str) -> Json:
    """What `tool` sends before it runs a shell command."""
    if tool == "opencode":
        return {"input": {"tool": "bash"}, "output": {"args": {"command": script}}, "directory": cwd}
    names = {"gemini": ("BeforeTool", "run_shell_command"), "cursor": ("preToolUse", "Shell")}
    event, name = names.get(tool, ("PreToolUse", "Bash"))
    return {"hook_event_name": event, "tool_name": name, "tool_input": {"command": script}, "cwd": cwd}


def _mentions_wtsafe(status: SettingsStatus) -> bool:
    if status.state == "unreadable":
        return status.path.is_file() and "wtsafe" in read_file(status.path)
    return status.state != "absent"


def _check(status: SettingsStatus, folder: str) -> HandlerCheck:
    fix = f"wtsafe agents install {status.tool}"
    if status.state in ("unreadable", "disabled"):
        problem, fix = status.detail, f"Correct that, then run:  {fix}"
    elif not status.command:
        problem = f"{status.path} has no handler for tool calls"
    else:
        problem = _exercise(status, folder)
        if not problem and status.state == "outdated":
            problem = status.detail
    if problem:
        return HandlerCheck(status.tool, status.path, ok=False, message=problem, fix=fix)
    return _check_version(status, Path(folder))


def _check_version(status: SettingsStatus, folder: Path) -> HandlerCheck:
    """The handler works. Does the tool that is installed call it, and with all that it needs?"""
    tool = status.tool
    version = versions.installed(tool, folder)
    spelt = versions.spelt(version) if version else ""
    install = f"wtsafe agents install {tool}"

    def finding(message: str, fix: str, *, broken: bool) -> HandlerCheck:
        return HandlerCheck(tool, status.path, not broken, message, fix, advice=not broken, version=spelt)

    if version and version >= (2,) and settings.is_first_plugin(status.path):
        return finding(
            f"OpenCode {spelt} doesn't load {status.path}, so nothing is denied", install, broken=True
        )
    if version and version < (supported := versions.SUPPORTED[tool]).oldest:
        problem = supported.fault or "is older than any that wtsafe was tried with"
        update = f"Update {tool} to {versions.spelt(supported.oldest)} or later."
        return finding(f"version {spelt} {problem}", update, broken=bool(supported.fault))
    if status.lacks:
        lacking = ", ".join(status.lacks)
        message = (
            f"{status.path} lacks {lacking}, so agents aren't told when a script changes the shared checkout"
        )
        return finding(message, install, broken=False)
    note = f" (it {status.detail})" if status.detail else ""
    return HandlerCheck(
        status.tool,
        status.path,
        ok=True,
        message=f"the handler ran, and denied a test call{note}",
        version=spelt,
    )


def _exercise(status: SettingsStatus, folder: str) -> str:
    """What is wrong with the handler; empty if nothing is."""
    answers = []
    for script in ("git checkout wtsafe-probe", "git status"):
        failed = f"the handler `{status.command}` failed, so every call goes through"
        payload = json.dumps(shell_payload(status.tool, script, folder)).encode()
        try:
            done = process.capture(
                shlex.split(status.command), cwd=Path(folder), deadline=_SECONDS, input=payload
            )
            if done.timed_out:
                return f"{failed}: no answer within {_SECONDS} seconds"
            if done.status:
                stderr = done.err.decode(errors="replace")
                return f"{failed}: it exited {done.status}. {stderr[-300:]}".strip()
            answers.append(parsing.json(done.out))
        except (OSError, ValueError) as error:
            return f"{failed}: {error}"
    to_checkout, to_status = answers
    if '"deny"' not in json.dumps(to_checkout):
        return f"the handler `{status.command}` allowed a branch switch in a shared checkout"
    if to_status != TRANSLATORS[status.tool].allow:
        return f"the handler `{status.command}` denied `git status`"
    return ""
