"""What a new tree lacks until the user asks for it: files of variables, and installs that wtsafe doesn't run."""

import fnmatch
import os
import re
import shlex
from pathlib import Path

from wtsafe import config
from wtsafe.deps import project_folders
from wtsafe.deps.ecosystems import unhandled
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.model import Entry
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime import environment
from wtsafe.text import some
from wtsafe.trees import include

# Not those for production, which no tree should be urged to have.
_VARIABLE_FILES = frozenset(
    {".envrc", ".dev.vars", ".flaskenv"}
    | {f".env{stage}{local}" for stage in ("", ".dev", ".development", ".test") for local in ("", ".local")}
)


def variable_files(project: Project, tree: Path) -> list[str]:
    """The shared checkout's ignored files of variables that the tree lacks, less those declined with `!NAME`."""
    shared = project.shared_root
    if shared is None:
        return []
    names = project_folders.holding(shared, _VARIABLE_FILES, project_folders.of(tree))
    return _undecided(project, shared, [name for name in names if include.has_room(tree, name)])


def not_included(project: Project, shared: Path) -> list[str]:
    """The same, for a tree that is yet to be made."""
    names = project_folders.holding(shared, _VARIABLE_FILES, project_folders.of(shared))
    return _undecided(project, shared, names)


def _undecided(project: Project, shared: Path, names: list[str]) -> list[str]:
    if not names:
        return []
    # A pattern of either kind shows that the user has thought of the file.
    patterns = [line.strip().lstrip("!/").removeprefix("**/") for line in include.patterns_of(project)]
    decided: set[str] = set()
    for pattern in patterns:
        decided.update(name for name in names if fnmatch.fnmatch(name, pattern))
        decided.update(name for name in names if fnmatch.fnmatch(Path(name).name, pattern))
    return ignore.ignored(Git(shared), [name for name in names if name not in decided])


def pattern_for(name: str) -> str:
    """The ignore pattern that matches this path alone."""
    return "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", name)


def how_to_include(project: Project, names: list[str]) -> str:
    """A shell line. It starts with a newline, in case the file's last line has none."""
    lines = shlex.join(map(pattern_for, names))
    return f"printf '\\n%s\\n' {lines} >> {shlex.quote(str((project.shared_root or project.home) / include.FILE))}"


def warn_of_variable_files(project: Project, tree: Path, report: Reporter) -> None:
    names = [name for name in variable_files(project, tree) if _is_first_mention(project, name)]
    if names:
        report.warn(
            f"the shared checkout's ignored {some(names)} stayed behind. "
            f"To give new trees a copy:  {how_to_include(project, names)}"
        )


def warn_of_unhandled_managers(project: Project, tree: Path, report: Reporter) -> None:
    folders = project_folders.of(tree)
    if chosen := project.config.deps.dirs:
        folders = tuple(map(os.path.normpath, chosen))
    for source in project_folders.holding(tree, unhandled.SIGNS, folders):
        advice = unhandled.setup_advice(source, project.config.trees.setup)
        if advice and (advice.needed or _is_first_mention(project, advice.manager)):
            report.warn(advice.text)


def warn_of_another_trees_id(project: Project, entry: Entry, tree: Path, report: Reporter) -> None:
    """For a restored tree: its files are as they were, but its ID and ports are new."""
    own = environment.tree_id(entry)
    outdated = []
    for name in project_folders.holding(tree, _VARIABLE_FILES, project_folders.of(tree)):
        with open(tree / name, errors="replace") as stream:
            if set(environment.ID_PATTERN.findall(stream.read(config.MAX_BYTES))) - {own}:
                outdated.append(name)
    if outdated:
        report.warn(
            f"{some(outdated)} came back with the removed tree's WTSAFE_ID, and perhaps its ports. "
            f"Change the ID there to {own}; `{project.command('env', entry.branch)}` prints the rest."
        )


def _is_first_mention(project: Project, subject: str) -> bool:
    """True once in a repository's life. An empty file remembers it."""
    folder = project.state.dir / "mentioned"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / digest(subject, 16)).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
