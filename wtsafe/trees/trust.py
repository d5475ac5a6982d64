"""Carrying over the trust that the user gave to a per-folder tool's files in the shared checkout.

Such tools record trust by path. So a new tree has none, unless it has inherited that of a removed tree.
"""

import filecmp
import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.deps import project_folders
from wtsafe.model import Entry
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import registry
from wtsafe.system import process

# In the worktree's git folder. From then on, any trust in the tree is the user's own decision.
_CLEARED = "wtsafe-trust-cleared"
_SECONDS = 30


class FolderTool(NamedTuple):
    program: str
    first_parts: str  # matches how the names of its files begin, to pass over most folders quickly
    patterns: tuple[str, ...]  # its files in one folder; trusting one trusts them all
    is_trusted: Callable[[Path], bool]  # for a folder
    grant: tuple[str, ...]
    revoke: tuple[str, ...]
    safe_to_ask: bool  # `is_trusted` runs none of the folder's code


def _ask(folder: Path, *command: str) -> process.Finished:
    return process.run(command, cwd=folder, deadline=_SECONDS)


def _mise_trusts(folder: Path) -> bool:
    for line in _ask(folder, "mise", "trust", "--show").output.splitlines():
        place, _, state = line.rpartition(": ")
        if state == "trusted" and str(layout.real_path(os.path.expanduser(place))) == str(folder):
            return True
    return False


def _direnv_trusts(folder: Path) -> bool:
    # Before 2.33 it says "true"; since then, 0.
    return bool(re.search(r"(?m)^Found RC allowed (true|0)$", _ask(folder, "direnv", "status").output))


_TOOLS = (
    FolderTool(
        program="mise",
        first_parts=r"\.?mise|\.config$",
        patterns=(
            *("mise*.toml", ".mise*.toml", ".config/mise*.toml"),
            *(f"{folder}/config*.toml" for folder in ("mise", ".mise", ".config/mise")),
            *(f"{folder}/conf.d/*.toml" for folder in ("mise", ".mise", ".config/mise")),
        ),
        is_trusted=_mise_trusts,
        grant=("mise", "trust"),
        revoke=("mise", "trust", "--untrust"),
        safe_to_ask=False,
    ),
    FolderTool(
        program="direnv",
        first_parts=r"\.envrc$",
        patterns=(".envrc",),
        is_trusted=_direnv_trusts,
        grant=("direnv", "allow"),
        revoke=("direnv", "deny"),
        safe_to_ask=True,
    ),
)


def carry_over(project: Project, entry: Entry, tree: Path, report: Reporter, *, scripts: bool) -> None:
    """Trust the tree's files where they equal trusted ones of the shared checkout, and only with `scripts`."""
    shared = project.shared_root
    found = _tools_in(tree)
    if shared is None or not found:
        return
    cleared = registry.git_dir_of(project.state, entry) / _CLEARED
    may_have_inherited = not (entry.adopted or entry.provisioned or cleared.exists())
    for tool, folder, names in found:
        file = str(tree / folder / names[0])
        trusted = scripts and bool(_files(tool, shared / folder)) and tool.is_trusted(shared / folder)
        changed = [name for name in names if not _same(shared / folder / name, tree / folder / name)]
        if trusted and not changed:
            for name in names:
                _run(tool.grant, str(tree / folder / name), report)
            continue
        if may_have_inherited and (not tool.safe_to_ask or tool.is_trusted(tree / folder)):
            _run(tool.revoke, file, report)
        if trusted:
            report.warn(
                f"{Path(folder, changed[0])} differs from the shared checkout's, so {tool.program}'s trust was "
                f"not carried over. If you trust it too:  {shlex.join([*tool.grant, file])}"
            )
    cleared.touch()


def _tools_in(tree: Path) -> list[tuple[FolderTool, str, list[str]]]:
    """Each installed tool with a folder in which it has files, and those files."""
    found = []
    for folder in project_folders.of(tree):
        present = os.listdir(tree / folder) if os.path.isdir(tree / folder) else []
        for tool in _TOOLS:
            if not any(re.match(tool.first_parts, name) for name in present):
                continue
            names = _files(tool, tree / folder)
            # Through a link, it would be some other folder that gains or loses trust.
            inside = all((tree / folder / name).resolve().is_relative_to(tree) for name in names)
            if names and inside and shutil.which(tool.program):
                found.append((tool, folder, names))
    return found


def _files(tool: FolderTool, folder: Path) -> list[str]:
    paths = (path for pattern in tool.patterns for path in sorted(folder.glob(pattern)))
    return [path.relative_to(folder).as_posix() for path in paths if os.path.isfile(path)]


def _same(theirs: Path, ours: Path) -> bool:
    return os.path.isfile(theirs) and filecmp.cmp(theirs, ours, shallow=False)


def _run(command: tuple[str, ...], file: str, report: Reporter) -> None:
    # Outside the tree, so that the tool loads nothing of the branch's.
    done = _ask(Path("/"), *command, file)
    if done.status:
        report.warn(f"`{shlex.join([*command, file])}` {done.ending}: {done.tail(3)}")
