"""`exec` and `env`: a tree's environment, and running a command in it."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from wtsafe.commands.create import with_nested
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.model import DepsMode, Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, label, operation, resolve_owner
from wtsafe.runtime.environment import apply, tree_variables
from wtsafe.state import confined
from wtsafe.system import process
from wtsafe.trees import lookup, outdated, prepare
from wtsafe.trees.create import Request


class Environment(Record, frozen=True):
    path: Path
    branch: str
    env: dict[str, str]  # to set
    unset: tuple[str, ...]
    confine: bool = False  # the config's `exec.confine`: commands here should go through `exec`

    def whole(self) -> dict[str, str]:
        """This process's environment with these changes: pass it as `env=` to subprocess."""
        return apply({**dict.fromkeys(self.unset), **self.env})


class Ran(Record, frozen=True):
    path: Path
    status: int
    output: str  # the last 200 lines of stdout and stderr; `progress` gets them all


@operation
def env(
    branch: str | None = None,
    *,
    repo: RepoPath = None,
    create: bool = False,
    base: str | None = None,
    scripts: bool = True,
    deps: DepsMode | None = None,
    owner: str | None = None,
    takeover: bool = False,
    progress: Progress | None = None,
) -> Environment:
    """The environment for commands in the tree of `branch`. With `create`, make the tree first."""
    if not create and (base is not None or not scripts):
        raise UsageError("usage", "--base and --no-scripts are for making a tree.", "Add --create.")
    project, report = Project.open(repo), Reporter(progress)
    branch = lookup.branch_or_current(project, branch)
    if create:
        prepare.check_mode(deps)
        request = Request(
            branch=branch,
            base=base,
            owner=resolve_owner(owner),
            takeover=takeover,
            deps=deps,
            scripts=scripts,
            place=project.place,
        )
        with_nested(project, request, (), report)
    entry, worktree = lookup.require(project, branch)
    # A caller with no name is the orchestrator, and acts as the tree's owner.
    if caller := resolve_owner(owner):
        lookup.check_owner(entry, caller, takeover=takeover)
        taken_from_another = entry.owner not in ("", caller)
        if taken_from_another or (takeover and not entry.owner):
            with project.branch_lock(label(entry)):
                entry, worktree = lookup.require(project, branch)
                lookup.check_owner(entry, caller, takeover=takeover)
                entry = lookup.hand_over(project, entry, caller, report)
    lookup.warn_if_moved(entry, worktree, report)
    if not create:  # which has said so
        outdated.warn_of_unfinished_sync(project, entry, report)
        outdated.warn(project, entry, worktree.path, report)
    lookup.mark_used(project, entry)
    variables = tree_variables(project, replace(entry, owner=entry.owner or caller), worktree.path)
    return Environment(
        worktree.path,
        entry.branch,
        {name: value for name, value in variables.items() if value is not None},
        tuple(name for name, value in variables.items() if value is None),
        project.config.exec.confine,
    )


@operation
def split_words(
    words: Sequence[str], *, repo: RepoPath = None, create: bool = False, progress: Progress | None = None
) -> tuple[str, Sequence[str]]:
    """The branch and the command that `exec -- WORDS` means.

    `exec -- BRANCH CMD` is valid too, so the first word is a branch wherever it can be one.
    """
    project = Project.open(repo)
    first, *rest = words
    if not rest:
        return lookup.branch_or_current(project, None), words
    here = lookup.current(project)
    if create or project.find(first):
        if here and shutil.which(first):
            Reporter(progress).warn(
                f"{first} is taken as a branch. To run the program, name this tree before `--`:  "
                f"{project.command('exec', label(here))} -- {shlex.join(words)}"
            )
        return first, rest
    if here is None:
        raise WtsafeError(
            "no_tree",
            f"{project.here.root} is not a tree, and {first} is not the branch of one.",
            f"Name a branch before `--`. To see the trees:  {project.command('list')}",
        )
    return label(here), words


@operation
def run(
    branch: str | None,
    command: Sequence[str],
    *,
    repo: RepoPath = None,
    create: bool = False,
    base: str | None = None,
    scripts: bool = True,
    deps: DepsMode | None = None,
    owner: str | None = None,
    takeover: bool = False,
    confine: bool | None = None,
    progress: Progress | None = None,
) -> Ran:
    """Run `command` in the tree, with its environment and no stdin, and wait. A failing command is no error.

    With `confine`, which defaults to the config's `exec.confine`, it can't write to what is other agents'.
    """
    if isinstance(command, str) or not command:
        raise UsageError(
            "usage", "the command must be a list of words.", 'For a shell line: ["sh", "-c", line].'
        )
    tree = env(
        branch,
        repo=repo,
        create=create,
        base=base,
        scripts=scripts,
        deps=deps,
        owner=owner,
        takeover=takeover,
        progress=progress,
    )
    if tree.confine if confine is None else confine:
        from wtsafe.runtime.sandbox import availability

        availability.require()
        command = [*process.module_command(confined.LAUNCHER), *command]
    done = process.run(
        command, cwd=tree.path, deadline=None, env=tree.whole(), on_line=Reporter(progress).output
    )
    return Ran(tree.path, done.status, done.output)
