"""Wiring wtsafe into an agent tool's settings, and out again."""

import contextlib
from pathlib import Path
from typing import Literal, NamedTuple

from wtsafe.agents import briefing, settings, tools
from wtsafe.agents.settings import Handler, Wanted
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.guard import install as guard
from wtsafe.guard import policy
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.trees import nested

_WORKTREE_EVENTS = ("WorktreeCreate", "WorktreeRemove")


class SettingsChange(Record, frozen=True):
    path: Path
    changed: bool
    added: tuple[str, ...]  # handlers, as `EVENT (MATCHER): COMMAND`
    removed: tuple[str, ...]


class AgentSetup(Record, frozen=True):
    tool: str
    files: tuple[SettingsChange, ...]
    next_steps: tuple[str, ...]  # what the user must still do
    warnings: tuple[str, ...]


class SettingsStatus(Record, frozen=True):
    tool: str
    path: Path
    state: Literal["installed", "outdated", "absent", "disabled", "unreadable"]
    command: str = ""  # the handler that decides on tool calls
    detail: str = ""
    lacks: tuple[str, ...] = ()  # the events that `install` would add to hooks that work without them


class AgentStatus(Record, frozen=True):
    files: tuple[SettingsStatus, ...]


class Text(Record, frozen=True):
    text: str


class _Target(NamedTuple):
    """A settings file that gets wtsafe's hooks."""

    path: Path
    project: Project | None  # the repository that it lies in; None for the user's own settings


@operation
def install_agent(
    tool: str, *, repo: RepoPath = None, dry_run: bool = False, progress: Progress | None = None
) -> AgentSetup:
    """Merge wtsafe's hooks into an agent tool's settings, keeping what is there, and guard the repository.

    Claude Code's go into the repository and its nested ones; the other tools' into the user's own
    settings. If any file can't be parsed, none is changed.
    """
    report = Reporter(progress)
    project = _open(tool, repo)
    targets = _targets(tool, project)
    plans = [(target.path, _wanted(tool, target.path, report)) for target in targets]
    changes = _apply(tool, plans, dry_run=dry_run)
    for path, containing in targets:
        if containing and not dry_run:
            _keep_out_of_git(containing, path, report)
        if _disabled(tool, path):
            report.warn(f"the settings beside {path} turn all hooks off, wtsafe's too.")
    if project and not dry_run:
        _guard(project, report)
    return AgentSetup(tool, changes, tuple(tools.next_steps(tool, project)), tuple(report.warnings))


@operation
def uninstall_agent(tool: str, *, repo: RepoPath = None, dry_run: bool = False) -> AgentSetup:
    """Take wtsafe's hooks out of an agent tool's settings, and nothing else. The guard stays."""
    targets = _targets(tool, _open(tool, repo))
    changes = _apply(tool, [(target.path, []) for target in targets], dry_run=dry_run)
    return AgentSetup(tool, changes, next_steps=(), warnings=())


@operation
def agent_status(tool: str | None = None, *, repo: RepoPath = None) -> AgentStatus:
    """Whether each settings file of this tool, or of every tool, has the hooks that install would write."""
    project = _open(tool, repo)
    names = [tool] if tool else list(tools.EVENTS)
    found = []
    for name in names:
        for target in _targets(name, project):
            found.append(_status(name, target.path))
    return AgentStatus(tuple(found))


def agent_settings(tool: str) -> Text:
    """wtsafe's hooks for this tool as a file of their own, to merge by hand."""
    tools.require(tool)
    if tool not in tools.EVENTS:
        return Text("\n".join(tools.next_steps(tool, None)))
    nowhere = Path("/dev/null", tools.user_file(tool).name)
    return Text((settings.rewritten(nowhere, tool, tools.EVENTS[tool]) or b"").decode().rstrip())


def agent_instructions() -> Text:
    """A paragraph for AGENTS.md or a sub-agent's prompt."""
    return Text(briefing.INSTRUCTIONS)


def _open(tool: str | None, repo: RepoPath) -> Project | None:
    """The project. None outside a repository, unless one was named or the tool needs one."""
    if tool is not None:
        tools.require(tool)
    try:
        return Project.open(repo)
    except UsageError as error:
        if error.code != "no_repository" or repo or tool == "claude":
            raise
        return None


def _targets(tool: str, project: Project | None) -> list[_Target]:
    if tool not in tools.EVENTS:
        return []
    user_settings = _Target(tools.user_file(tool), None)
    if tool != "claude":
        return [user_settings]
    if project is None:
        return []
    # A session started in a nested repository reads only that repository's file.
    projects = [project, *nested.select(project, ["all", *project.config.repo.nested]).values()]
    found = [_Target(each.shared.root / tools.CLAUDE_FILE, each) for each in projects if each.shared]
    if any(tools.hidden_from_trees(each) for each in projects):
        found.append(user_settings)
    return found


def _scopes(tool: str, path: Path) -> list[Path]:
    """The files whose settings the tool merges with this one's, weakest first."""
    return [tools.user_file(tool), path.with_name("settings.json"), path] if tool == "claude" else [path]


def _wanted(tool: str, path: Path, report: Reporter) -> list[Wanted]:
    """The hooks that this settings file should have."""
    if tool != "claude":
        return tools.EVENTS[tool]
    if path == tools.user_file(tool):
        return tools.CLAUDE_USER_EVENTS
    # With two WorktreeCreate hooks, both run, one path wins, and the other worktree is orphaned.
    for scope in _scopes(tool, path):
        with contextlib.suppress(WtsafeError, OSError):
            for handler in settings.handlers(scope):
                if handler.event == "WorktreeCreate" and not settings.is_ours(handler.command, tool):
                    report.warn(
                        f"{scope} has a WorktreeCreate hook already, so Claude Code's worktrees won't come "
                        "from wtsafe. Remove that hook and install again, or have it run `wtsafe adopt`."
                    )
                    return [each for each in tools.EVENTS[tool] if each.event not in _WORKTREE_EVENTS]
    return tools.EVENTS[tool]


def _disabled(tool: str, path: Path) -> bool:
    """Whether the tool's settings turn all hooks off."""
    if tool not in ("claude", "gemini"):
        return False
    off = False
    for scope in _scopes(tool, path):
        with contextlib.suppress(WtsafeError, OSError):
            data = settings.load(scope)
            off = bool(data.get("disableAllHooks", off))
            hooks_config = data.get("hooksConfig")
            if isinstance(hooks_config, dict) and hooks_config.get("enabled") is False:
                off = True
    return off


def _ours(tool: str, path: Path) -> list[Handler]:
    return [handler for handler in settings.handlers(path) if settings.is_ours(handler.command, tool)]


def _apply(tool: str, plans: list[tuple[Path, list[Wanted]]], *, dry_run: bool) -> tuple[SettingsChange, ...]:
    """Give each file its wanted hooks. All are parsed before the first is written."""
    contents = [settings.rewritten(path, tool, wanted) for path, wanted in plans]
    changes = []
    for (path, wanted), content in zip(plans, contents, strict=True):
        before = _ours(tool, path)
        after = [Handler(each.event, each.matcher, settings.command_line(tool)) for each in wanted]
        added = _describe_missing(after, before)
        removed = _describe_missing(before, after)
        changes.append(SettingsChange(path, changed=content is not None, added=added, removed=removed))
        if content is not None and not dry_run:
            settings.save(path, content)
    return tuple(changes)


def _describe_missing(handlers: list[Handler], others: list[Handler]) -> tuple[str, ...]:
    """A line for each of `handlers` that `others` lacks."""
    lines = []
    for handler in handlers:
        if handler not in others:
            matcher = f" ({handler.matcher})" if handler.matcher else ""
            lines.append(f"{handler.event}{matcher}: {handler.command}")
    return tuple(lines)


def _keep_out_of_git(project: Project, path: Path, report: Reporter) -> None:
    project.repo.exclude(tools.CLAUDE_FILE)
    if project.shared and Git(project.shared.root).maybe("ls-files", "--", tools.CLAUDE_FILE):
        report.warn(f"{path} is tracked, and now names a path on this machine. Don't commit that.")


def _guard(project: Project, report: Reporter) -> None:
    """The hooks act only in guarded repositories."""
    for each in (project, *nested.select(project, project.config.repo.nested).values()):
        each.record()
        guard.ensure(each.repo, each.policy, each.shared_root, report)
    for each in nested.select(project, ["all"]).values():
        if policy.read(each.state) is None:
            report.warn(f"{each.home} is not guarded yet. To protect it:  {each.command('guard', 'install')}")


def _lacking(tool: str, path: Path, wanted: list[Wanted]) -> tuple[str, ...]:
    """The events that a file lacks, if it is as wtsafe 0.1 left it. Otherwise none."""
    if settings.is_first_plugin(path):
        is_this_wtsafe = [each.command for each in _ours(tool, path)] == [settings.command_line(tool)]
        return ("tool.execute.after", "shell.env") if is_this_wtsafe else ()
    earlier = tools.as_first_released(wanted)
    if settings.rewritten(path, tool, earlier) is not None:
        return ()
    return tuple(each.event for each in wanted if each not in earlier)


def _status(tool: str, path: Path) -> SettingsStatus:
    try:
        ours = _ours(tool, path)
        wanted = _wanted(tool, path, Reporter())
        current = not ours or settings.rewritten(path, tool, wanted) is None
        lacks = () if current else _lacking(tool, path, wanted)
    except (WtsafeError, OSError) as error:
        return SettingsStatus(tool, path, "unreadable", detail=str(error).partition("\n")[0])
    if not ours:
        return SettingsStatus(tool, path, "absent")
    tool_call_event = tools.EVENTS[tool][0].event
    command = next((each.command for each in ours if each.event == tool_call_event), "")
    if _disabled(tool, path):
        return SettingsStatus(tool, path, "disabled", command, "the tool's settings turn all hooks off")
    if lacks:
        detail = f"lacks {', '.join(lacks)}; to add that:  wtsafe agents install {tool}"
        return SettingsStatus(tool, path, "installed", command, detail, lacks)
    if not current:
        return SettingsStatus(tool, path, "outdated", command, "its hooks differ from this wtsafe's")
    trust = "runs only once trusted in Codex's /hooks" if tool == "codex" else ""
    return SettingsStatus(tool, path, "installed", command, trust)
