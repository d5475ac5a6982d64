"""Moving the protected branch forward, here and on the remote.

The shared checkout's lock is held only for a look or a move, never for a check or a push. So the watchdog
can repair the shared checkout in the middle of a landing.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from wtsafe import errors, layout
from wtsafe.branches.remote import NO_PROMPTS, fetch
from wtsafe.git import durable, status, worktrees
from wtsafe.git.gateway import Git, GitError, Result
from wtsafe.landing.check import tree_for_check
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.model import Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import fast_forward, shared_checkout
from wtsafe.system import process

_RACED = re.compile(
    r"\((fetch first|non-fast-forward|stale info)\)|cannot lock ref|incorrect old value|failed to update ref"
)


class Positions(NamedTuple):
    """Where the protected branch is, here and on the remote, and the commit to land on."""

    local: str | None
    remote: str | None
    onto: str


def positions(project: Project, options: LandOptions, report: Reporter) -> Positions:
    if options.push and (failure := fetch(project, report)):
        raise Stopped("refused", f"could not fetch {project.remote}", output=failure)
    # The git of a landing that was killed may still be moving the branch.
    with shared_checkout.lock(project):
        fast_forward.recover(project)
        refs = project.protected_refs()
    local = refs.get(f"refs/heads/{project.protected}")
    remote = refs.get(project.upstream or "")
    # New branches start from the upstream when it is ahead. Rebasing them on less would copy its commits.
    if remote and (not local or project.repo.is_ancestor(local, remote)):
        return Positions(local, remote, onto=remote)
    if local is None:
        raise Stopped("refused", f"the protected branch {project.protected} does not exist")
    if options.push and remote:
        unpushed = project.git("log", "--no-show-signature", "--format=%h %s", f"{remote}..{local}")
        if not project.repo.is_ancestor(remote, local):
            raise Stopped(
                "refused",
                f"the local {project.protected} has diverged from {project.remote}. "
                "Run `git pull --rebase` in the shared checkout. These commits were never pushed",
                output=unpushed,
            )
        report.warn(f"the push includes commits that were only on the local {project.protected}:\n{unpushed}")
    return Positions(local, remote, onto=local)


def check_room(project: Project, old: str | None, new: str) -> None:
    """Refuse now, before a check or a push, if the checkout of the protected branch could not follow."""
    if old is None or old == new:
        return
    with shared_checkout.lock(project):
        holder = _holder(project)
        if holder is None:
            return
        if holder.operation:
            raise Stopped(
                "refused", f"a {holder.operation} is in progress in {holder.path}. Finish or abort it"
            )
        if twins := _added_twins(project, holder.git_dir, old, new):
            detail = (
                "this disk would take these files, which differ in case or Unicode form, for one. Rename one"
            )
            raise Stopped("refused", detail, twins)
        in_the_way = _in_the_way(project, holder.path, old, new)
    if in_the_way:
        way_out = project.enter_command("create", "my-branch", "--carry")
        raise Stopped(
            "refused", f"it would overwrite edits in {holder.path}. Move them: {way_out}", in_the_way
        )


def publish(
    project: Project, branch: str, at: Positions, new: str, options: LandOptions, report: Reporter
) -> bool:
    """Put `new` on the protected branch. False if someone else moved that first."""
    if not options.push:
        return _move(project, at.local, new)
    if new != at.remote and not _push(project, branch, at.remote, new, options, report):
        return False
    # The remote is the authority: the work has landed, whatever happens here.
    try:
        if not _move(project, at.local, new):
            raise Stopped("refused", f"{project.protected} moved meanwhile")
    except Stopped as stop:
        report.warn(f"{branch} is on {project.remote}, but the local branch was not updated: {stop.detail}")
    return True


def _added_twins(project: Project, git_dir: Path, old: str, new: str) -> list[str]:
    """The files that `new` adds under another spelling of a name that it also has, each with that name."""
    if not layout.ignores_case(git_dir):
        return []
    options = ("-r", "-z", "--name-only")
    added = project.git.fields("diff-tree", *options, "--no-renames", "--diff-filter=A", old, new)
    if not added:
        return []
    spellings: dict[str, list[str]] = {layout.fold(name): [] for name in added}
    for name in project.git.fields("ls-tree", *options, "--full-tree", new):
        if layout.fold(name) in spellings:
            spellings[layout.fold(name)].append(name)
    return [name for names in spellings.values() if len(names) > 1 for name in names]


def _in_the_way(project: Project, checkout: Path, old: str, new: str) -> list[str]:
    fields = project.git.fields("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new)
    edited = {change.path for change in status.changes(checkout)}
    changes = list(zip(fields[::2], fields[1::2], strict=True))
    deleted = {layout.spelling_on_disk(checkout, name) for letter, name in changes if letter == "D"}
    names = []
    for letter, name in changes:
        # Whatever lies where a file is added is untracked or ignored. Git judges folders itself.
        occupied = letter == "A" and os.path.lexists(checkout / name)
        # Or it is the same file, before a rename that changes only its case or Unicode form.
        occupied = occupied and layout.spelling_on_disk(checkout, name) not in deleted
        if (name in edited or occupied) and not (checkout / name).is_dir():
            names.append(name)
    return names


def _move(project: Project, old: str | None, new: str) -> bool:
    """Fast-forward the protected branch, with the files of its checkout. False if it is no longer at `old`."""
    if old == new:
        return True
    with shared_checkout.lock(project):
        if project.repo.tip(project.protected) != old:
            return False
        try:
            # The agent's git synced none of its commits.
            durable.sync_repository(project.repo.common_dir)
            result = _fast_forward(project, old, new)
            durable.sync_ref(project.repo.common_dir, f"refs/heads/{project.protected}")
        except (GitError, OSError) as error:
            cause = errors.wrap(error)
            detail = f"{project.protected} could not be moved. {cause.hint}"
            raise Stopped("refused", detail, output=cause.message) from error
        now = project.repo.tip(project.protected)
    if now == old and result.status:
        hint = GitError(("merge",), project.home, result).hint
        raise Stopped("refused", f"git would not move {project.protected}. {hint}", output=result.err)
    return now is not None and project.repo.is_ancestor(new, now)


def _fast_forward(project: Project, old: str | None, new: str) -> Result:
    holder = _holder(project)
    if holder:
        return fast_forward.run(project, holder.path, old or new, new)
    ref = f"refs/heads/{project.protected}"
    return project.git.run(
        "update-ref",
        "-m",
        "wtsafe land",
        ref,
        new,
        old or "",
        check=False,
        retry=True,
        own_process_group=True,
    )


def _push(
    project: Project, branch: str, old: str | None, commit: str, options: LandOptions, report: Reporter
) -> bool:
    """Push `commit`, which descends from `old`. False if someone else pushed first."""
    report.step(f"pushing to {project.remote}")
    remote = project.remote or ""
    refspecs = project.git.maybe("config", "--get-all", f"remote.{remote}.fetch") or ""
    # Given a mirror's name, git would move the protected branch itself, and leave its files behind.
    mirrored = re.search(r":refs/(heads/|\*)", refspecs)
    target = project.git("remote", "get-url", "--push", "--", remote) if mirrored else remote
    ref = f"refs/heads/{project.remote_branch}"
    # Nothing is forced: the lease keeps a branch that was renamed during the check from being made again.
    lease = [f"--force-with-lease={ref}:{old}"] if old and project.repo.is_ancestor(old, commit) else []
    command = ("push", "--porcelain", *lease, "--", target, f"{commit}:{ref}")
    if _has_pre_push_hook(project):
        # The hook tests the files around it, so they must be the ones that are pushed.
        with tree_for_check(project, branch, commit, options, report) as tree:
            result = Git(tree.path, {**tree.env, **NO_PROMPTS}).run_slow(*command, deadline=options.timeout)
    else:
        result = project.remote_git.with_env(**NO_PROMPTS).run_slow(*command, deadline=options.timeout)

    if result.status == 0:
        # Git updates the upstream only for a push by the remote's name, and by its fetch refspecs.
        if project.upstream and (mirrored or not refspecs):
            project.git.run("update-ref", project.upstream, commit, retry=True, own_process_group=True)
        return True
    if result.status == process.TIMED_OUT:
        raise Stopped(
            "refused",
            f"the push to {project.remote} ran out of time, and was stopped after {options.timeout:g} seconds. "
            "The remote may have taken it all the same: land the branch again, which finds out",
        )
    output = f"{result.text}\n{result.err}".strip()
    if not _RACED.search(output):
        raise Stopped("refused", f"the push to {project.remote} failed", output=output)
    for line in output.splitlines():
        report.output(line)
    return False


def _holder(project: Project) -> Worktree | None:
    """The worktree that has the protected branch checked out."""
    for worktree in project.worktrees():
        if worktree.branch != project.protected or worktree.missing:
            continue
        if worktree.operation or worktrees.head_branch(worktree.git_dir) == project.protected:
            return worktree
    return None


def _has_pre_push_hook(project: Project) -> bool:
    if any(key.startswith("hook.") and value == "pre-push" for key, value in project.repo.settings.items()):
        return True
    if (project.home / ".husky/pre-push").exists():
        return True
    hook = project.remote_git("rev-parse", "--path-format=absolute", "--git-path", "hooks/pre-push")
    # The guard's dispatcher is there whether or not the project has a hook.
    return os.access(hook, os.X_OK) and not Path(hook).is_relative_to(project.state.dir)
