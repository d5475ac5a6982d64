"""`exec --confine`: becoming a confined command. Run as a module, it confines one to the tree that it is in."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from wtsafe import errors, layout
from wtsafe.deps import discover
from wtsafe.errors import Refused, WtsafeError
from wtsafe.git import gateway
from wtsafe.guard import wiring
from wtsafe.progress import Note, Progress, Reporter
from wtsafe.project import Project
from wtsafe.runtime.sandbox import availability, client, git_view, plan
from wtsafe.runtime.sandbox.session import ConfinedSession
from wtsafe.state.confined import ConfinedCaller
from wtsafe.system import linux_namespaces as kernel
from wtsafe.trees import nested, rename

_SERVER = "wtsafe.cli.served"


def become_confined(tree: Path, words: Sequence[str], env: Mapping[str, str], progress: Progress) -> NoReturn:
    """Run the command confined to the worktree at `tree`, and end this process as the command ends."""
    availability.require_linux()
    report = Reporter(progress)
    project = Project.open(tree)
    if not project.here.linked or project.here.root == project.shared_root:
        raise Refused("not_a_tree", f"{tree} is not a tree.", "Only a command in a tree can be confined.")
    rename.follow(project)  # or the branch that it is on would be read-only
    caller = ConfinedCaller(layout.PrivateState(project.here.git_dir), project.here.root)
    rights = plan.decide(_with_related(project), caller, report)
    if caller.tree not in [own.path for own in rights.trees]:
        raise plan.removed(project, caller.tree)
    _warn_of_gaps(rights, report)

    env = {**env, client.VARIABLE: str(project.repo.common_dir)}
    entry = project.find(str(caller.tree))
    folders = [caller.tree, *(caller.tree / deps.dir for deps in (entry.deps if entry else ()))]
    for ecosystem in discover.ECOSYSTEMS:
        env |= ecosystem.across_mounts(folders, env)
    session = ConfinedSession(caller, lambda: _with_related(Project.open(project.home)), _SERVER, report)
    session.run(rights, lambda: client.become(list(words), str(tree), env))


def _with_related(project: Project) -> list[Project]:
    """The project, the repositories nested in it at any depth, and those around it that wtsafe looks after."""
    projects = [project]
    for each in projects:
        projects += nested.select(each, ["all", *each.config.repo.nested]).values()
    folder = project.home
    while folder != folder.parent and (around := layout.find_checkout(folder.parent)):
        if layout.State(around.common_dir).registry.exists():
            projects.append(Project(around, despite_config=True))
        folder = around.root
    return list({each.repo.common_dir: each for each in projects}.values())


def _warn_of_gaps(rights: plan.Rights, report: Reporter) -> None:
    if not kernel.can_scope_signals():
        report.warn(availability.NO_SIGNAL_SCOPE)
    for repository in rights.repositories:
        if git_view.has_reftable(repository.project.repo.common_dir):
            report.warn(
                f"{repository.project.home} uses reftable, so the stash, the reflogs, renames of branches "
                "and the shared checkout's HEAD are not protected"
            )
    if gateway.version() >= wiring.CONFIG_HOOKS_SINCE:
        return
    for tree in rights.trees:
        own_config = tree.git_dir / "config.worktree"
        ask = ("config", "--file", str(own_config), "core.hooksPath")
        if own_config.exists() and gateway.Git(tree.path).maybe(*ask):
            report.warn(
                f"{own_config} sets core.hooksPath, so other branches can be deleted and tags moved. "
                "Unset it there, or use git 2.54 or newer"
            )


def _tell(note: Note) -> None:
    sys.stderr.write(f"wtsafe: warning: {note.text}\n")


if __name__ == "__main__":
    try:
        become_confined(Path.cwd(), sys.argv[1:], os.environ, _tell)
    except (WtsafeError, OSError) as failure:
        sys.exit(f"wtsafe: {errors.wrap(failure)}")
