"""Rebasing and squashing with git's own commands in a scratch tree, where hooks and signing apply."""

import os
import tempfile
from pathlib import Path

from wtsafe.branches.remainder import Remainder
from wtsafe.errors import WtsafeError
from wtsafe.git import replay
from wtsafe.git.gateway import Git, Result
from wtsafe.guard import scripts
from wtsafe.landing.options import Stopped
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime.environment import tree_environment
from wtsafe.trees import prepare
from wtsafe.trees.scratch import scratch_tree

REBASE_HOOKS = ("pre-rebase", "prepare-commit-msg", "post-commit", "post-rewrite")
COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")

# The user's own habits must not move the agent's branch, or replay a resolution that nobody reviewed.
_REBASE = (
    *("-c", "rerere.enabled=false", "rebase", "--quiet", "--merge"),
    *("--no-update-refs", "--no-autosquash", "--no-autostash", "--no-fork-point"),
)
# Settings that change the commits which git's own commands make.
_SETTINGS = ("commit.cleanup", "notes.rewriteref")
# Of hook managers that put their hooks in place during an install.
_MANAGER_FILES = (".husky", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".simple-git-hooks.json")


def is_needed(project: Project, hooks: tuple[str, ...]) -> bool:
    """Whether the project signs commits, or may have one of these hooks. The guard's own don't count."""
    settings = project.repo.settings
    if project.repo.flag("commit.gpgsign") or any(key in settings for key in _SETTINGS):
        return True
    for key, value in settings.items():
        if key.startswith("hook.") and not key.startswith("hook.wtsafe-"):
            return True
        # It may be set for some branches or folders alone.
        if key.startswith("includeif.") and "wtsafe" not in Path(value).parts:
            return True
    if "core.hookspath" in settings:
        return True
    if any((project.home / name).exists() for name in _MANAGER_FILES):
        return True
    slots = [project.repo.common_dir / "hooks" / name for name in hooks]
    return any(os.access(slot, os.X_OK) and not scripts.is_ours(slot) for slot in slots)


def rebase(project: Project, left: Remainder, onto: str, report: Reporter) -> str:
    """The remainder's commits, replayed on `onto`. Raises Conflict."""
    # With merges, git leaves out what they brought only if it is told the target.
    since = left.base if left.is_linear or not project.repo.is_ancestor(left.base, onto) else onto
    command = (*_REBASE, "--onto", onto, since)
    with scratch_tree(project, left.tip) as (entry, path):
        git = Git(path)
        if (hooks := git.maybe("config", "--type=path", "core.hooksPath")) and not (path / hooks).exists():
            # A trial without hooks comes first, so that a conflict costs no install.
            plain = ("-c", f"core.hooksPath={os.devnull}", "-c", "commit.gpgSign=false")
            _stop_on_failure(git, git.run_slow(*plain, *command, deadline=None), "the rebase")
            git(*plain, "reset", "--quiet", "--hard", left.tip)
            _provide_for_hooks(project, entry, path, report)
        _stop_on_failure(git, git.run_slow(*command, deadline=None, terminal=True), "the rebase")
        return git("rev-parse", "HEAD")


def squash(project: Project, left: Remainder, onto: str, like: replay.Commit, report: Reporter) -> str:
    """The remainder as one commit on `onto`, with the author and message of `like`. Raises Conflict."""
    whole = project.git(
        "commit-tree", "--no-gpg-sign", "-m", "squash", "-p", left.base, f"{left.tip}^{{tree}}"
    )
    with (
        scratch_tree(project, onto) as (entry, path),
        tempfile.NamedTemporaryFile(prefix="wtsafe-") as message,
    ):
        git = Git(path)
        picked = git.run("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", whole, check=False)
        _stop_on_failure(git, picked, "the squash")
        if git("write-tree") == git("rev-parse", "HEAD^{tree}"):
            return onto
        entry = _provide_for_hooks(project, entry, path, report)
        git = git.with_env(**tree_environment(project, entry, path))
        message.write(os.fsencode(like.message))
        message.flush()
        author = f"--author={like.name} <{like.email}>"
        commit = git.run_slow(
            "commit", "--quiet", author, "--file", message.name, deadline=None, terminal=True
        )
        _stop_on_failure(git, commit, "the commit")
        return git("rev-parse", "HEAD")


def _provide_for_hooks(project: Project, entry: Entry, path: Path, report: Reporter) -> Entry:
    """Hooks such as husky's exist only after an install, and run the project's own tools."""
    try:
        options = prepare.PrepareOptions(scratch=True, setup=False)
        return prepare.prepare(project, entry, path, options, report).entry
    except WtsafeError as error:
        raise Stopped("refused", "the project's hooks could not be set up", output=error.message) from error


def _stop_on_failure(git: Git, result: Result, what: str) -> None:
    if not result.status:
        return
    if files := git.fields("diff", "-z", "--name-only", "--diff-filter=U"):
        raise replay.Conflict(files)
    raise Stopped("refused", f"{what} failed", output=f"{result.text}\n{result.err}".strip())
