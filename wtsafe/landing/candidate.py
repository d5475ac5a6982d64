"""Making and checking the commit that would land. All of it happens in scratch trees."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from wtsafe.errors import WtsafeError
from wtsafe.git.gateway import Git, Result
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime.environment import tree_environment
from wtsafe.system import process
from wtsafe.trees import prepare
from wtsafe.trees.scratch import pristine_tree, scratch_tree

# The user's own habits must not move the agent's branch, or replay a resolution that nobody reviewed.
_REBASE = (
    *("-c", "rerere.enabled=false", "rebase", "--quiet", "--merge"),
    *("--no-update-refs", "--no-autosquash", "--no-autostash", "--no-fork-point"),
)


class Stopped(Exception):
    """This branch won't land, and nothing has changed."""

    def __init__(
        self,
        outcome: Literal["conflict", "check_failed", "refused"],
        detail: str,
        files: list[str] | None = None,
        output: str = "",
    ) -> None:
        self.outcome, self.detail, self.files, self.output = outcome, detail, files or [], output


def rebase(project: Project, tip: str, onto: str, since: str, report: Reporter) -> str:
    """The commits of `since..tip`, replayed on `onto`."""
    if files := _changed_by_merges(project, tip, onto, since):
        raise Stopped(
            "refused",
            "a rebase would drop what its merge commits changed. Land it with --squash, "
            f"or merge {project.protected} into it again",
            files,
        )
    with scratch_tree(project, tip) as (entry, path):
        git = Git(path)
        if (hooks := git.maybe("config", "--type=path", "core.hooksPath")) and not (path / hooks).exists():
            _provide_for_hooks(project, entry, path, report)
        _stop_on_failure(project, git, git.run(*_REBASE, "--onto", onto, since, check=False), "the rebase")
        return git("rev-parse", "HEAD")


def squash(project: Project, tip: str, onto: str, since: str, report: Reporter) -> str:
    """The same changes as one commit, made by `git commit` so that the project's hooks and signing apply."""
    base = project.git("merge-base", since, tip)
    commits = project.git(
        "rev-list", "--reverse", "--topo-order", "--no-merges", f"{since}..{tip}"
    ).split() or [tip]
    whole = project.git("commit-tree", "--no-gpg-sign", "-m", "squash", "-p", base, f"{tip}^{{tree}}")
    with (
        scratch_tree(project, onto) as (entry, path),
        tempfile.NamedTemporaryFile(prefix="wtsafe-") as message,
    ):
        git = Git(path)
        picked = git.run("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", whole, check=False)
        _stop_on_failure(project, git, picked, "the squash")
        if git("write-tree") == git("rev-parse", "HEAD^{tree}"):
            return onto
        git = git.with_env(
            **tree_environment(project, _provide_for_hooks(project, entry, path, report), path)
        )
        bodies = (_show(project, commit, "%B").strip() for commit in commits)
        message.write("\n\n* ".join(bodies).encode(errors="surrogateescape") + b"\n")
        message.flush()
        author = _show(project, commits[0], "%an <%ae>")
        commit = git.run("commit", "--quiet", f"--author={author}", "--file", message.name, check=False)
        _stop_on_failure(project, git, commit, "the commit")
        return git("rev-parse", "HEAD")


def check(project: Project, branch: str, commit: str, command: str, report: Reporter) -> None:
    """Run the check on exactly `commit`, in a tree where nothing else has run."""
    report.step(f"making a fresh tree of {commit[:10]} for the check")
    with tree_for_check(project, branch, commit, report) as (path, env):
        report.step(f"checking {branch}: {command}")
        done = process.shell(command, cwd=path, deadline=None, env=env, on_line=report.output)
    if done.status:
        raise Stopped("check_failed", f"the check `{command}` exited {done.status}", output=done.output)


@contextlib.contextmanager
def tree_for_check(
    project: Project, branch: str, commit: str, report: Reporter
) -> Iterator[tuple[Path, dict[str, str]]]:
    """A pristine tree of `commit`, with its environment. One that can't be set up fails the check."""
    with contextlib.ExitStack() as stack:
        try:
            tree = stack.enter_context(pristine_tree(project, branch, commit, report))
        except WtsafeError as error:
            raise Stopped("check_failed", "its tree could not be set up", output=error.message) from error
        yield tree


def _changed_by_merges(project: Project, tip: str, *landed: str) -> list[str]:
    """The files in which a merge commit differs from what git would have made of its parents."""
    files = set()
    for line in project.git("rev-list", "--merges", "--parents", tip, "--not", *landed).splitlines():
        merge, first, second, *_ = line.split()
        options = ("--write-tree", "--no-messages", "--allow-unrelated-histories")
        # A conflict is status 1, and still prints a tree.
        plain = project.git.run("merge-tree", *options, first, second, check=False).text.partition("\n")[0]
        files.update(project.git.fields("diff-tree", "-r", "-z", "--name-only", plain or first, merge))
    return sorted(files)


def _provide_for_hooks(project: Project, entry: Entry, path: Path, report: Reporter) -> Entry:
    """Hooks such as husky's exist only after an install, and run the project's own tools."""
    try:
        options = prepare.PrepareOptions(scratch=True, setup=False)
        return prepare.prepare(project, entry, path, options, report).entry
    except WtsafeError as error:
        raise Stopped("refused", "the project's hooks could not be set up", output=error.message) from error


def _stop_on_failure(project: Project, git: Git, result: Result, what: str) -> None:
    if not result.status:
        return
    if files := git.fields("diff", "-z", "--name-only", "--diff-filter=U"):
        raise Stopped(
            "conflict", f"it conflicts with {project.protected}. Rebase it in its tree, then land it", files
        )
    raise Stopped("refused", f"{what} failed", output=f"{result.text}\n{result.err}".strip())


def _show(project: Project, commit: str, template: str) -> str:
    return project.git("log", "-1", "--no-show-signature", "--no-mailmap", f"--format={template}", commit)
