"""The project's own git hooks, which every tree shares: those that can't work in a tree, or depend on one."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from wtsafe.guard import scripts
from wtsafe.progress import Reporter
from wtsafe.project import Project

_MOST_BYTES = 1 << 18
_EVENTS = re.compile(
    r"((pre|post)-[a-z-]+|(applypatch|prepare-commit|commit)-msg|reference-transaction)(\.legacy)?"
)
# A comment, or the fixed text of a message.
_PROSE = re.compile(r"""(?m)(^|\s)#.*|\b(echo|printf)(\s+>&2)?([ \t]+("([^"$`]|\$(?!\())*"|'[^']*'))+""")
# From the top of the checkout, which is where hooks run.
_IN_DOT_GIT = re.compile(
    r"""(?:(?<![\w./*})"'-])["']?(?:\./)?|(?:PWD\}?|pwd\)|toplevel\))"?/)(\.git/\w[\w./-]*)"""
)


class ProjectHook(NamedTuple):
    name: str  # its file, or its key in git's config
    text: str  # with the target of a link, too


class HookProblem(NamedTuple):
    message: str
    fix: str


def read(project: Project, checkout: Path | None) -> list[ProjectHook]:
    """The hooks that git would run in this checkout."""
    settings = project.repo.settings
    found = [ProjectHook(key, settings[key]) for key in settings if re.fullmatch(r"hook\..+\.command", key)]
    folders = [project.repo.common_dir / "hooks"]
    chosen = settings.get("core.hookspath", "")
    if chosen and checkout and "/wtsafe/hooks/" not in chosen:
        folder = checkout / os.path.expanduser(chosen)
        # Husky's folder only forwards to the one above it.
        folders = [folder.parent if folder.name == "_" else folder]
        if os.path.isabs(chosen):
            found.append(ProjectHook("core.hooksPath", chosen))
    for folder in folders:
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
            path = folder / name
            runs = os.access(path, os.X_OK) or path.is_symlink() or chosen.endswith("/_")
            if _EVENTS.fullmatch(name) and runs and not scripts.is_ours(path):
                found.append(ProjectHook(str(path), _text(path)))
    return found


def unfit_for_trees(hooks: list[ProjectHook]) -> list[HookProblem]:
    problems = []
    for hook in hooks:
        if match := _IN_DOT_GIT.search(_PROSE.sub("", hook.text)):
            inside = match[1].removeprefix(".git/")
            problems.append(
                HookProblem(
                    f"the git hook {hook.name} uses {match[1]}, but in a tree .git is a file.",
                    f'Write "$(git rev-parse --git-path {inside})" there instead.',
                )
            )
    return problems


def depending_on(project: Project, hooks: list[ProjectHook], tree: Path) -> list[HookProblem]:
    """The hooks that name this tree's folder, as one does that was installed from inside it."""
    names_it = re.compile(re.escape(str(tree)) + r"(?![\w.-])")
    problems = []
    for hook in hooks:
        if names_it.search(_PROSE.sub("", hook.text)):
            problems.append(
                HookProblem(
                    f"the git hook {hook.name} names {tree}. Without that tree it can't work in any checkout.",
                    f"Install the hook again from {project.shared_root or project.home}, or put that path in it.",
                )
            )
    return problems


def trees_named(project: Project, hooks: list[ProjectHook]) -> list[Path]:
    """The trees that any hook may depend on, removed ones included."""
    under_root = re.compile(re.escape(str(project.root)) + r"/[\w.+@-]+")
    named = {Path(path) for hook in hooks for path in under_root.findall(hook.text)}
    # The root may hold other things.
    named = {path for path in named if not path.exists()}
    return sorted(named | {Path(entry.path) for entry in project.entries()})


def warn(problems: list[HookProblem], report: Reporter) -> None:
    for problem in problems:
        report.warn(f"{problem.message} {problem.fix}")


def _text(path: Path) -> str:
    target = os.path.realpath(path) if path.is_symlink() else ""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return target
    with open(path, "rb") as stream:
        content = stream.read(_MOST_BYTES)
    if b"\0" in content:
        return target
    # The interpreter's line is no comment.
    return f"{target}\n{os.fsdecode(content).removeprefix('#!')}"
