"""Claude Code's events other than edits and commands: its worktrees and sub-agents.

Only these need git, so only these import the heavier layers.
"""

import os
import re
import shlex
from collections.abc import Callable

from wtsafe import layout
from wtsafe.agents import briefing, definitions, payloads
from wtsafe.agents.payloads import Json, UnknownPayload, text
from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.commands.hook import session_environment
from wtsafe.errors import WtsafeError
from wtsafe.git import status
from wtsafe.git.gateway import Git
from wtsafe.progress import Note, Progress, Reporter
from wtsafe.project import Project, operation
from wtsafe.state import registry
from wtsafe.system import files
from wtsafe.trees import nested

_SUBAGENT_NAME = re.compile(r"agent-(a[0-9a-f]{5,})")  # Claude Code names it after the agent_id
# `claude --worktree '#12'` arrives as `pr-12`, and leaves the fetch to the hook.
_PULL_REQUEST_NAME = re.compile(r"pr-([1-9][0-9]{0,9})")


@operation
def handle(event: str, payload: Json, say: Callable[[str], None]) -> Json | str:
    """The answer to one event: a JSON object, or for WorktreeCreate the tree's path."""

    def progress(note: Note) -> None:
        if note.kind in ("info", "warning"):
            say(f"wtsafe: {note.text}")

    if event == "WorktreeCreate":
        path = _create(payload, progress)
        if place := checkouts.guarded(path):
            session_environment.store(place)
        return path
    if event == "WorktreeRemove":
        return _remove(payload, progress)
    if event == "PreToolUse":
        return _isolate(payload)
    if event == "PostToolUse":
        return briefing.answer(event, _tell_parent(payload))
    if event == "SubagentStart":
        _mark(payload, idle=False)
        return briefing.answer(event, briefing.describe("claude", payload))
    if event == "SubagentStop":
        # A stopped sub-agent can be continued, so its tree is only marked. gc does the rest.
        _mark(payload, idle=True)
        return {}
    if event == "PostToolUseFailure":
        return {}
    raise UnknownPayload(f"unknown event {event[:80]!r}")


def _create(payload: Json, progress: Progress) -> str:
    from wtsafe.commands.create import create

    name, cwd = text(payload, "name"), payloads.folder(payload)
    if not name or not cwd:
        raise UnknownPayload("WorktreeCreate needs `name` and `cwd`")
    project = Project.open(cwd)
    subagent = _SUBAGENT_NAME.fullmatch(name)
    owner = checkouts.owner_name(text(payload, "session_id"), subagent[1] if subagent else "")
    # Claude Code reopens a worktree by its name, in a new session.
    existing = project.find(name)
    reopened = bool(existing and existing.owner.startswith(checkouts.OWNER_PREFIX))
    parent = project.here.root
    new_subagent = subagent is not None and existing is None
    base = None
    if new_subagent:
        base = Git(parent)("rev-parse", "--verify", "HEAD")
        _branch_nested(project, name)
    elif (number := _PULL_REQUEST_NAME.fullmatch(name)) and project.remote and not project.repo.tip(name):
        try:
            return os.path.realpath(
                create(name, repo=cwd, owner=owner, pr=int(number[1]), progress=progress).path
            )
        except WtsafeError as error:
            if error.code != "no_pull_request":
                raise
            Reporter(progress).warn(f"{error.message} So {name} is an ordinary new branch.")
    created = create(name, base, repo=cwd, owner=owner, takeover=reopened, fetch=not base, progress=progress)
    path = os.path.realpath(created.path)
    if new_subagent and (entry := project.find(name)):
        uncommitted = [change.path for change in status.changes(parent) if not change.path.endswith("/")]
        git_dir = registry.git_dir_of(project.state, entry)
        files.write_atomic(git_dir / briefing.ORIGIN_FILE, briefing.origin_text(parent, uncommitted))
    return path


def _branch_nested(project: Project, name: str) -> None:
    """A sub-agent gets its parent's code in nested repositories too: `create` attaches to these branches."""
    for relative, nested_project in nested.select(project, project.config.repo.nested).items():
        parent_tree = layout.checkout_at(project.here.root / relative)
        if parent_tree and parent_tree.common_dir == nested_project.repo.common_dir:
            with nested_project.repo.admin_lock():
                Git(parent_tree.root).maybe("branch", "--no-track", name, "HEAD")


def _remove(payload: Json, progress: Progress) -> Json:
    from wtsafe.commands.remove import remove
    from wtsafe.trees.remove_steps import describe

    path = text(payload, "worktree_path")
    if not os.path.isabs(path):
        raise UnknownPayload("WorktreeRemove needs `worktree_path`")
    if not os.path.lexists(path):
        return {}
    project = Project.open(path)
    entry = project.find(path)
    if entry is None:
        raise WtsafeError(
            "not_a_tree",
            f"wtsafe didn't make {path}, and left it alone.",
            f"To remove it:  {shlex.join(['git', 'worktree', 'remove', path])}",
        )
    # The user has agreed to discard the changes. They are rescued all the same.
    ours = entry.owner.startswith(checkouts.OWNER_PREFIX)
    owner = entry.owner if ours else payloads.caller(payload)
    removed = remove([entry.branch or path], repo=project.home, force=True, owner=owner, progress=progress)
    (result,) = removed.results
    if result.rescue is None:
        return {}
    message = "\n".join(describe(result))
    progress(Note("info", message))
    return {"systemMessage": f"wtsafe: {message}"}


def _isolate(payload: Json) -> Json:
    """Have a sub-agent that may write start in a worktree, unless its parent has said where it runs."""
    given = payloads.table(payload, "tool_input")
    cwd = payloads.folder(payload)
    here = Checkouts(cwd, "").at(cwd)
    if here is None or any(given.get(field) for field in ("isolation", "cwd", "resume")):
        return {}
    if _is_teammate(given) or definitions.only_reads(text(given, "subagent_type"), cwd or "", here):
        return {}
    project = Project.open(cwd)
    has_commit = Git(project.here.root).maybe("rev-parse", "-q", "--verify", "HEAD")
    if not project.config.agents.isolate_subagents or not has_commit:
        return {}
    updated = {**given, "isolation": "worktree"}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": updated}}


def _is_teammate(given: Json) -> bool:
    """With agent teams on, a named call starts a teammate. Isolation would make a plain sub-agent of it."""
    teams = os.environ.get("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "").lower() in ("1", "true", "yes", "on")
    return bool(given.get("team_name") or (teams and given.get("name")))


def _trees_of(payload: Json, agent: str) -> list[Place]:
    """The trees that this sub-agent owns, in the repository where it stands and in those around that."""
    if not agent:
        return []
    owner = checkouts.owner_name(text(payload, "session_id"), agent)
    cwd = payloads.folder(payload)
    found = []
    # The agent may stand in a nested repository.
    while cwd and (here := checkouts.guarded(cwd)):
        found += [other for other in checkouts.linked(here) if other.tree and other.tree.owner == owner]
        cwd = os.path.dirname(here.root) if here.root != "/" else None
    return found


def _mark(payload: Json, *, idle: bool) -> None:
    """Record whether the sub-agent is idle, in its trees and their nested ones."""
    for place in _trees_of(payload, text(payload, "agent_id")):
        assert place.tree
        project = Project.open(place.root)
        trees = [place]
        for name in nested.select(project, project.config.repo.nested):
            if nested_tree := checkouts.guarded(f"{place.root}/{name}"):
                trees.append(nested_tree)
        for each in trees:
            entry = registry.entry_in(each.checkout.git_dir)
            if entry is None or entry.owner != place.tree.owner:
                continue
            if entry.idle != idle:
                registry.update(each.state, entry, idle=idle)


def _tell_parent(payload: Json) -> str:
    """Where a finished sub-agent's work is. Empty if it had no tree."""
    response = payload.get("tool_response")
    agent = text(response, "agentId", "agent_id") if isinstance(response, dict) else ""
    for place in _trees_of(payload, agent):
        branch = place.tree.branch if place.tree else ""
        return (
            f"wtsafe: this sub-agent's work is on the branch {branch}, in its own tree {place.root}, and not "
            f"in your checkout. Once it has committed, `git merge {branch}` brings it into your own tree. "
            f"{briefing.how_to_finish(place, branch)}"
        )
    return ""
