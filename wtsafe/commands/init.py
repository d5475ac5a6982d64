"""`init`: write a starter config, and propose what fits the repository."""

import os
import shlex
from pathlib import Path

import msgspec
import tomli_w
import tomlkit

from wtsafe import config, layout
from wtsafe.agents import tools
from wtsafe.commands.agents import agent_status
from wtsafe.deps import checks
from wtsafe.deps.ecosystems.base import Choices
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git import worktrees
from wtsafe.git.gateway import Git
from wtsafe.guard import install as guard
from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation
from wtsafe.system import files
from wtsafe.text import some
from wtsafe.trees import left_out

_TIMEOUT = "30m"
_HEADER = """\
# wtsafe's settings. `wtsafe init --print` shows every key, with its default.
# A table can start only once. If its heading is here already, add your keys below that.

"""


class Proposal(Record, frozen=True):
    key: str  # as `section.key`
    value: str | tuple[str, ...]
    reason: str


class Initialised(Record, frozen=True):
    path: Path
    created: bool  # False if there was one
    proposals: tuple[Proposal, ...] = ()  # settings that fit the repository, and that the config lacked
    accepted: bool = False  # whether they were written
    agent_tools: tuple[str, ...] = ()  # those on this machine that lack wtsafe's hooks
    warnings: tuple[str, ...] = ()
    commit_command: str = ""  # a shell line that commits the file; empty if there is nothing to commit


class Defaults(Record, frozen=True):
    toml: str


@operation
def init(*, repo: RepoPath = None, accept: bool = False) -> Initialised:
    """Write `.wtsafe.toml` in the shared checkout, unless it exists, and propose settings that fit.

    `accept` writes those too, keeping all that the file has. Nothing of the repository's is run.
    """
    project = Project.open(repo)
    if project.shared is None:
        raise UsageError(
            "no_shared_checkout",
            f"no worktree holds {project.protected}, so there is no place for {layout.REPO_CONFIG}.",
            f"Add one with `git worktree add`, or use {layout.user_config()}.",
        )
    top = project.shared.root
    path = top / layout.REPO_CONFIG
    proposals, warnings = [], []
    for propose in (_files_to_include, _check_command):
        try:
            proposals += propose(project, top)
        except (WtsafeError, OSError) as error:
            warnings.append(f"a proposal may be missing: {getattr(error, 'message', error)}")
    try:
        with open(path, "x", encoding="utf-8") as stream:
            stream.write(_starter_config(project))
        created = True
    except FileExistsError:
        created = False
    accepted = accept and bool(proposals)
    if accepted:
        _write_proposals(path, proposals)
    return Initialised(
        path=path,
        created=created,
        proposals=tuple(proposals),
        accepted=accepted,
        agent_tools=_tools_to_hook(project),
        warnings=tuple(warnings),
        commit_command=_commit_command(project, project.shared),
    )


def default_config() -> Defaults:
    """Every config key with its default."""
    return Defaults(tomli_w.dumps(msgspec.to_builtins(config.Config())))


def _files_to_include(project: Project, top: Path) -> list[Proposal]:
    names = left_out.not_included(project, top)
    if not names:
        return []
    # This key replaces the one in the user's own file, so it repeats what that has.
    patterns = (*project.config.trees.include, *map(left_out.pattern_for, names))
    return [Proposal("trees.include", patterns, f"git ignores {some(names)}, so a new tree needs a copy")]


def _check_command(project: Project, top: Path) -> list[Proposal]:
    if project.config.land.check or not project.config.land.enabled:
        return []
    deps = project.config.deps
    command = checks.guess(top, deps.dirs, Choices(deps.extras, deps.requirements))
    if not command:
        return []
    return [Proposal("land.check", command, "so that a branch lands only if its tests pass")]


def _tools_to_hook(project: Project) -> tuple[str, ...]:
    lacking = []
    for tool in tools.on_this_machine():
        if any(each.state == "absent" for each in agent_status(tool, repo=project.home).files):
            lacking.append(tool)
    return tuple(lacking)


def _starter_config(project: Project) -> str:
    # No default, which would beat the user's own file. No empty table, which a pasted example would repeat.
    tables = {"repo": {"protected": project.protected}}
    if not project.config.land.timeout:
        tables["land"] = {"timeout": _TIMEOUT}
    return _HEADER + tomli_w.dumps(tables)


def _commit_command(project: Project, shared: layout.Checkout) -> str:
    name = layout.REPO_CONFIG
    if worktrees.head_branch(shared.git_dir) != project.protected:
        return ""
    if not Git(shared.root)("status", "--porcelain", "--untracked-files=all", "--", name):
        return ""
    git = ["git"]
    override = ["wtsafe", "override", "--reason", "configure wtsafe"]
    if not os.path.samefile(os.curdir, shared.root):
        git += ["-C", str(shared.root)]
        override += ["--repo", str(shared.root)]
    commit = [*git, "commit", "-m", "Configure wtsafe", name]
    if guard.was_installed(project.state):
        commit = [*override, "--", *commit]
    return f"{shlex.join([*git, 'add', name])} && {shlex.join(commit)}"


def _write_proposals(path: Path, proposals: list[Proposal]) -> None:
    document = tomlkit.parse(files.read_text(path, config.MAX_BYTES) or "")
    for proposal in proposals:
        section, key = proposal.key.split(".")
        value = proposal.value if isinstance(proposal.value, str) else list(proposal.value)
        document.setdefault(section, {})[key] = value
    text = tomlkit.dumps(document)
    config.check(config.Source(str(path), text), of_repo=True)
    if b"\r" in path.read_bytes():
        text = text.replace("\n", "\r\n")
    files.write_atomic(Path(os.path.realpath(path)), text)
