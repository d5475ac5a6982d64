"""Keeping ignored files ignored when a carry or repair takes away the rule that covered them.

Left in plain sight, a secret would enter git with the next carry, or the next `git add -A`.
"""

from pathlib import Path

from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import mover
from wtsafe.text import some


def present(root: Path) -> list[str]:
    """The files and folders that a rule matches. A folder's name ends in a slash."""
    options = ("--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames")
    fields = Git(root).fields("status", *options, "--ignore-submodules=all")
    return [field[3:] for field in fields if field.startswith("!!")]


def keep(project: Project, root: Path, before: list[str], report: Reporter) -> None:
    """Exclude whatever git now shows of the paths that were `present` before. Repeatable."""
    if not before:
        return
    git, ignored = Git(root), set(before)
    # A folder that now holds tracked files must go on showing new ones.
    used = {folder for path in git.fields("ls-files", "-z") for folder in mover.parents(path)}
    exposed = set()
    for path in git.fields("ls-files", "-z", "--others", "--exclude-standard"):
        folder = next((name for name in mover.parents(path) if f"{name}/" in ignored), None)
        if folder or path in ignored:
            exposed.add(f"{folder}/" if folder and folder not in used else path)
    # A rule is one line.
    if names := sorted(name for name in exposed if "\n" not in name):
        for name in names:
            project.repo.exclude(name)
        report.warn(f"added to info/exclude, since the rules that ignored them have left: {some(names)}")
