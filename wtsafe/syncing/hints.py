"""The next steps that a sync offers. Each ends in a command that works as it stands."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from wtsafe.git.gateway import Git
from wtsafe.model import Entry
from wtsafe.project import Project, label
from wtsafe.syncing.options import SyncOptions


def sync_command(project: Project, entry: Entry, options: SyncOptions) -> str:
    """The sync of this tree, as a command that works for the same caller."""
    words = ["sync", label(entry)]
    if options.resolve:
        words.append("--resolve")
    if not options.scripts:
        words.append("--no-scripts")
    if entry.owner:
        words += ["--owner", entry.owner]
    return project.command(*words)


def to_resolve(
    project: Project, entry: Entry, options: SyncOptions, paths: list[str], *, in_merge: bool
) -> str:
    git = ["git", "-C", entry.path]
    commands = [shlex.join([*git, "--literal-pathspecs", "add", "--", *paths])]
    if in_merge:
        commands.append(shlex.join([*git, "commit", "--no-edit"]))
    if entry.deps:
        commands.append(sync_command(project, entry, replace(options, resolve=False)))
    return f"Edit these files, then:  {' && '.join(commands)}"


def to_relate(tree: Path, parent: str) -> str:
    """For a branch that shares no history with its parent."""
    git = ["git", "-C", str(tree)]
    if Git(tree)("rev-parse", "--is-shallow-repository") == "true":
        return f"The clone is shallow. Get the rest:  {shlex.join([*git, 'fetch', '--unshallow'])}"
    return (
        f"If the two belong together:  {shlex.join([*git, 'merge', '--allow-unrelated-histories', parent])}"
    )
