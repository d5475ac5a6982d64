"""Making the commit that would land, by rebase or squash. That happens in scratch trees."""

import tempfile
from collections import defaultdict
from pathlib import Path

from wtsafe.branches.landed import how_landed
from wtsafe.errors import WtsafeError
from wtsafe.git.gateway import Git, Result
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.landing.source import LandingSource
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime.environment import tree_environment
from wtsafe.state import landings
from wtsafe.trees import prepare
from wtsafe.trees.scratch import scratch_tree

# The user's own habits must not move the agent's branch, or replay a resolution that nobody reviewed.
_REBASE = (
    *("-c", "rerere.enabled=false", "rebase", "--quiet", "--merge"),
    *("--no-update-refs", "--no-autosquash", "--no-autostash", "--no-fork-point"),
)


def make(project: Project, source: LandingSource, onto: str, options: LandOptions, report: Reporter) -> str:
    """The commit that puts the source's work on `onto`: `onto` itself if it has that work."""
    tip = source.tip
    fork = project.git.maybe("merge-base", tip, onto)
    if fork is None:
        raise Stopped("refused", f"it shares no history with {project.protected}")
    if fork == tip:
        return onto
    # What an earlier landing rebased or squashed must not be applied twice.
    taken = _last_taken(project, source, onto)
    if taken == tip:
        return onto
    if fork == onto and not options.squash:
        return tip
    if how_landed(project.repo, tip, onto) in ("same tree", "merge adds nothing"):
        return onto

    since = onto
    if taken and project.repo.is_ancestor(fork, taken):
        since = taken
    if options.squash:
        report.step(f"squashing {source.name} onto {project.protected}")
        return _squash(project, tip, onto, since, options.message, report)
    report.step(f"rebasing {source.name} onto {project.protected}")
    return _rebase(project, tip, onto, since, report)


def _last_taken(project: Project, source: LandingSource, onto: str) -> str | None:
    """The newest commit of the source of which a landing, of whichever branch, put a copy under `onto`."""
    copies: dict[str, set[str]] = defaultdict(set)
    if source.entry:
        copies[source.entry.landed].add(source.entry.landed_as)
    for landing in landings.read(project.state):
        copies[landing.source].add(landing.commit)
    for commit in project.git("rev-list", "--topo-order", f"{onto}..{source.tip}").split():
        if any(project.repo.is_ancestor(copy, onto) for copy in copies[commit]):
            return commit
    return None


def _rebase(project: Project, tip: str, onto: str, since: str, report: Reporter) -> str:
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
        rebased = git.run_slow(*_REBASE, "--onto", onto, since, deadline=None, terminal=True)
        _stop_on_failure(project, git, rebased, "the rebase")
        return git("rev-parse", "HEAD")


def _squash(project: Project, tip: str, onto: str, since: str, text: str, report: Reporter) -> str:
    """The same changes as one commit, made by `git commit` so that the project's hooks and signing apply."""
    base = project.git("merge-base", since, tip)
    commits = project.git("rev-list", "--reverse", "--topo-order", "--no-merges", f"{since}..{tip}").split()
    if not commits:
        commits = [tip]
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
        entry = _provide_for_hooks(project, entry, path, report)
        git = git.with_env(**tree_environment(project, entry, path))
        bodies = (_show(project, commit, "%B").strip() for commit in commits)
        message.write((text or "\n\n* ".join(bodies)).encode(errors="surrogateescape") + b"\n")
        message.flush()
        author = _show(project, commits[0], "%an <%ae>")
        commit = git.run_slow(
            "commit", "--quiet", f"--author={author}", "--file", message.name, deadline=None, terminal=True
        )
        _stop_on_failure(project, git, commit, "the commit")
        return git("rev-parse", "HEAD")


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
