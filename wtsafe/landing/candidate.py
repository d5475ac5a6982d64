"""Making the commit that would land, by rebase, squash or merge.

It is worked out with no checkout first, so a conflict is known before anything is installed. That commit is
the candidate, unless the project's hooks, signing or merge drivers need it made in a scratch tree.
"""

import itertools

from wtsafe.branches import landed, parents, remainder, sync_merges
from wtsafe.branches.comparison import Comparison
from wtsafe.branches.own_commits import Branch
from wtsafe.branches.remainder import Remainder
from wtsafe.git import replay, versions
from wtsafe.landing import in_scratch
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.landing.source import LandingSource
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project, label
from wtsafe.text import some


def make(project: Project, source: LandingSource, onto: str, options: LandOptions, report: Reporter) -> str:
    """The commit that puts the source's work on `onto`, which may be any commit: `onto` itself if it has that work."""
    branch = Branch(source.entry.branch if source.entry else source.name, source.tip, source.entry)
    comparison = Comparison(project, branch, onto)
    if comparison.fork is None:
        raise Stopped("refused", f"it shares no history with {project.protected}")
    if comparison.fork == onto and not options.squash:
        return source.tip
    left = remainder.still_to_land(comparison)
    if left is None:
        return onto
    if left.partly_undone:
        raise _undone(project, source, left.undone)

    try:
        if options.squash:
            report.step(f"squashing {source.name} onto {project.protected}")
            commit = _squash(comparison, left, options.message, report)
        elif _must_be_merged(comparison, left):
            report.step(f"merging {source.name} into {project.protected}")
            commit = _merge(comparison, left, source.name, report)
        else:
            report.step(f"rebasing {source.name} onto {project.protected}")
            commit = _rebase(comparison, left, report)
    except replay.Conflict as conflict:
        detail = (
            f"it conflicts with {project.protected}. "
            f"Bring it up to date with `{_sync_command(project, source.name, source.entry)}`, then land it"
        )
        raise Stopped("conflict", detail, conflict.files) from None
    if left.undone:
        if missing := landed.undone_files(Comparison(project, branch, commit)):
            raise _undone(project, source, missing)
        report.warn(
            f"{source.name} had landed before, and {project.protected} had reverted that. "
            f"This brings it back: {some(left.undone)}"
        )
    return commit


def _undone(project: Project, source: LandingSource, files: list[str]) -> Stopped:
    detail = (
        f"{project.protected} has undone part of what it landed before, and landing would bring that back. "
        f"Run `{_sync_command(project, source.name, source.entry)}`, keep what you want of these files, "
        "then land it"
    )
    return Stopped("conflict", detail, files)


def _sync_command(project: Project, name: str, entry: Entry | None) -> str:
    """A branch gets the protected branch's changes through its parents, and only in a tree."""
    if entry is None:
        return f"{project.command('create', name)} && {project.command('sync', name, '--resolve')}"
    entries = project.entries()
    stack = [entry]
    for above in parents.recorded(entry, entries):
        if above.branch == parents.parent_of(project, stack[-1], entries):
            stack.append(above)
    owners = sorted({each.owner for each in stack} - {""})
    words = [*(above.branch for above in reversed(stack[1:])), label(entry), "--resolve"]
    if len(owners) > 1:
        words.append("--takeover")
    elif owners:
        words += ["--owner", *owners]
    return project.command("sync", *words)


def _rebase(comparison: Comparison, left: Remainder, report: Reporter) -> str:
    project, onto = comparison.project, comparison.target
    needs_drivers = _may_need_merge_drivers(comparison)
    if not left.is_linear:
        left = _without_merges(comparison, left, trial=not needs_drivers)
    if needs_drivers:
        return in_scratch.rebase(project, left, onto, report)
    commit, _ = replay.rebase(project.git, left.commits, onto)
    if commit != onto and in_scratch.is_needed(project, in_scratch.REBASE_HOOKS):
        return in_scratch.rebase(project, left, onto, report)
    return commit


def _without_merges(comparison: Comparison, left: Remainder, *, trial: bool) -> Remainder:
    """The same, if replaying its commits gives what the branch has. If not, the merges hold part of the work."""
    project, onto = comparison.project, comparison.target
    if files := _changed_by_merges(project, left.tip, onto, left.base):
        sync = _sync_command(project, comparison.branch.name, comparison.branch.entry)
        raise Stopped(
            "refused",
            "a rebase would drop what its merge commits changed. Land it with --squash, "
            f"or merge {project.protected} into it again with `{sync}`",
            files,
        )
    if not trial:
        return left
    expected = replay.merge(project.git, left.base, f"{onto}^{{tree}}", left.tip)
    try:
        _, tree = replay.rebase(project.git, left.commits, onto)
    except replay.Conflict:
        tree = ""
    # Commits from before a merge may have landed already, and been edited since.
    return left if tree == expected else remainder.rewritten(comparison)


def _must_be_merged(comparison: Comparison, left: Remainder) -> bool:
    """A rebase would drop what a sync resolved. Syncing again is no way out while others keep landing."""
    project, onto = comparison.project, comparison.target
    if left.is_linear or not sync_merges.any_between(project.git, onto, left.tip):
        return False
    return bool(_changed_by_merges(project, left.tip, onto, left.base))


def _merge(comparison: Comparison, left: Remainder, name: str, report: Reporter) -> str:
    project, onto = comparison.project, comparison.target
    # A squash has the same files, and goes through the project's hooks and merge drivers.
    squashed = _squash(comparison, left, f"Merge branch '{name}' into {project.protected}", report)
    if squashed == onto:
        return onto
    (like,) = replay.read(project.git, [squashed])
    signing = "--gpg-sign" if project.repo.flag("commit.gpgsign") else "--no-gpg-sign"
    return project.git("commit-tree", signing, "-p", onto, "-p", left.tip, "-m", like.message, like.tree)


def _squash(comparison: Comparison, left: Remainder, message: str, report: Reporter) -> str:
    project, onto, git = comparison.project, comparison.target, comparison.project.git
    originals = replay.read(git, _unlanded_commits(comparison, left) or [left.tip])
    message = message or "\n\n* ".join(original.message.strip() for original in originals)
    squashed = originals[0]._replace(message=f"{message}\n")
    if _may_need_merge_drivers(comparison):
        return in_scratch.squash(project, left, onto, squashed, report)
    before = git("rev-parse", f"{onto}^{{tree}}")
    tree = replay.merge(git, left.base, before, left.tip)
    if tree == before:
        return onto
    if in_scratch.is_needed(project, in_scratch.COMMIT_HOOKS):
        return in_scratch.squash(project, left, onto, squashed, report)
    return replay.commit_now(git, squashed, tree, onto)


def _unlanded_commits(comparison: Comparison, left: Remainder) -> list[str]:
    """A merge leaves on the branch the commits that landed as a squash before it, such as its parent's."""
    if left.is_linear:
        return left.commits
    before_merges = itertools.takewhile(lambda commit: len(comparison.commits[commit]) == 1, comparison.line)
    for commit in reversed(list(before_merges)):
        if landed.is_complete(Comparison(comparison.project, Branch("", commit, None), comparison.target)):
            done = versions.reach(comparison.commits, commit)
            return [each for each in left.commits if each not in done]
    return left.commits


def _may_need_merge_drivers(comparison: Comparison) -> bool:
    """Git reads the attributes that say how a file is merged only from a checkout."""
    contested = [file for file in comparison.files if file.target_edits and comparison.progress(file).pending]
    if not contested:
        return False
    search = (
        "grep",
        "--quiet",
        "-E",
        "[[:space:]][-!]?(merge|binary)",
        comparison.target,
        comparison.branch.tip,
    )
    return comparison.project.git.maybe(*search, "--", ":(glob)**/.gitattributes") is not None


def _changed_by_merges(project: Project, tip: str, *done: str) -> list[str]:
    """The files in which a merge commit differs from what git would have made of its parents."""
    files = set()
    for line in project.git("rev-list", "--merges", "--parents", tip, "--not", *done).splitlines():
        merge, first, second, *_ = line.split()
        options = ("--write-tree", "--no-messages", "--allow-unrelated-histories")
        # A conflict is status 1, and still prints a tree.
        plain = project.git.run("merge-tree", *options, first, second, check=False).text.partition("\n")[0]
        files.update(project.git.fields("diff-tree", "-r", "-z", "--name-only", plain or first, merge))
    return sorted(files)
