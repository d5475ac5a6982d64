"""Reading files in git's config syntax: its settings, and `.gitmodules`."""

from pathlib import Path
from typing import NamedTuple

from wtsafe.git.gateway import Git


class Setting(NamedTuple):
    key: str  # its section and name are lower case
    value: str


class Submodule(NamedTuple):
    name: str
    path: str

    @property
    def stays_inside(self) -> bool:
        """Whether its name leads to a folder inside the git folder's `modules`."""
        return all(part not in ("", ".", "..") for part in self.name.split("/"))


def list_settings(git: Git) -> list[Setting]:
    """Git's config as seen from there, in the order read. A key can repeat; in a `dict` the last one wins."""
    settings = []
    for field in git.fields("config", "-z", "--list"):
        key, has_value, value = field.partition("\n")
        settings.append(Setting(key, value if has_value else "true"))
    return settings


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("true", "yes", "on", "1")


def submodules(checkout: Path) -> list[Submodule]:
    """What the checkout's `.gitmodules` lists. The file is the branch's, so trust no name or path in it."""
    if not (checkout / ".gitmodules").is_file():
        return []
    return _submodules(Git(checkout), "--file", ".gitmodules")


def submodules_at(git: Git, commit: str) -> list[Submodule]:
    """Like `submodules`, for a commit's `.gitmodules`."""
    return _submodules(git, "--blob", f"{commit}:.gitmodules")


def _submodules(git: Git, *source: str) -> list[Submodule]:
    pattern = r"^submodule\..*\.path$"
    listing = git.maybe("config", "-z", *source, "--get-regexp", pattern) or ""
    found = []
    for field in listing.split("\0")[:-1]:
        key, _, path = field.partition("\n")
        found.append(Submodule(key.removeprefix("submodule.").removesuffix(".path"), path))
    return found
