"""Moving the protected branch forward, here and on the remote."""

import os
import re
from pathlib import Path

from wtsafe.branches import remote as branches_remote
from wtsafe.git import status, worktrees
from wtsafe.git.gateway import Git
from wtsafe.landing import candidate
from wtsafe.landing.candidate import Stopped
from wtsafe.model import Worktree
from wtsafe.progress import Reporter
from wtsafe.project import Project

_RACED = re.compile(
    r"\((fetch first|non-fast-forward)\)|cannot lock ref|incorrect old value|failed to update ref"
)


def check_room(project: Project, old: str | None, new: str) -> None:
    """Refuse now, before a check or a push, if the checkout of the protected branch could not follow."""
    holder = _holder(project)
    if holder is None or old is None or old == new:
        return
    if holder.operation:
        raise Stopped("refused", f"a {holder.operation} is in progress in {holder.path}. Finish or abort it")
    fields = project.git.fields("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new)
    incoming = dict(zip(fields[1::2], fields[::2], strict=True))
    edited = {change.path for change in status.changes(holder.path)}
    # Whatever lies where a file is added is untracked or ignored. Git judges folders itself.
    in_the_way = [
        name
        for name, letter in incoming.items()
        if (name in edited or (letter == "A" and os.path.lexists(holder.path / name)))
        and not (holder.path / name).is_dir()
    ]
    if in_the_way:
        way_out = project.enter_command("create", "my-branch", "--carry")
        raise Stopped(
            "refused", f"it would overwrite edits in {holder.path}. Move them: {way_out}", in_the_way
        )


def move(project: Project, old: str | None, new: str) -> bool:
    """Fast-forward the protected branch, with the files of its checkout. False if it is no longer at `old`."""
    if old == new:
        return True
    if project.repo.tip(project.protected) != old:
        return False
    holder = _holder(project)
    if holder is None:
        ref = f"refs/heads/{project.protected}"
        result = project.git.run(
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
    else:
        # `update-ref` would leave the checkout holding a staged revert.
        result = Git(holder.path, {"GIT_REFLOG_ACTION": "wtsafe land"}).run(
            *("-c", f"branch.{project.protected}.mergeOptions=", "-c", "submodule.recurse=false"),
            *("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", new),
            check=False,
            retry=True,
            own_process_group=True,
        )
    now = project.repo.tip(project.protected)
    if now == old and result.status:
        raise Stopped("refused", f"git would not move {project.protected}", output=result.err)
    return now is not None and project.repo.is_ancestor(new, now)


def push(project: Project, branch: str, commit: str, report: Reporter) -> bool:
    """Push without force. False if someone else pushed first."""
    report.step(f"pushing to {project.remote}")
    remote = project.remote or ""
    refspecs = project.git.maybe("config", "--get-all", f"remote.{remote}.fetch") or ""
    # Given a mirror's name, git would move the protected branch itself, and leave its files behind.
    mirrored = re.search(r":refs/(heads/|\*)", refspecs)
    target = project.git("remote", "get-url", "--push", "--", remote) if mirrored else remote
    command = ("push", "--porcelain", "--", target, f"{commit}:refs/heads/{project.remote_branch}")
    if _has_pre_push_hook(project):
        # The hook tests the files around it, so they must be the ones that are pushed.
        with candidate.tree_for_check(project, branch, commit, report) as (path, env):
            result = Git(path, {**env, **branches_remote.NO_PROMPTS}).run(
                *command, check=False, own_process_group=True
            )
    else:
        result = project.remote_git.with_env(**branches_remote.NO_PROMPTS).run(
            *command, check=False, own_process_group=True
        )
    output = f"{result.text}\n{result.err}".strip()
    if result.status and not _RACED.search(output):
        raise Stopped("refused", f"the push to {project.remote} failed", output=output)
    for line in output.splitlines() if result.status else ():
        report.output(line)
    if not result.status and project.upstream and (mirrored or not refspecs):
        project.git("update-ref", project.upstream, commit, retry=True)
    return not result.status


def _holder(project: Project) -> Worktree | None:
    holders = (w for w in project.worktrees() if w.branch == project.protected and not w.missing)
    return next(
        (w for w in holders if w.operation or worktrees.head_branch(w.git_dir) == project.protected), None
    )


def _has_pre_push_hook(project: Project) -> bool:
    if any(key.startswith("hook.") and value == "pre-push" for key, value in project.repo.settings.items()):
        return True
    hook = project.remote_git("rev-parse", "--path-format=absolute", "--git-path", "hooks/pre-push")
    husky = project.home / ".husky/pre-push"
    return husky.exists() or (os.access(hook, os.X_OK) and not Path(hook).is_relative_to(project.state.dir))
