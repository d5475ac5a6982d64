"""What is uncommitted in a checkout. Takes no git lock, and ignores the user's status settings."""

from pathlib import Path

from wtsafe.git.gateway import Git
from wtsafe.model import Record


class Change(Record, frozen=True):
    path: str  # an untracked nested repository ends in "/"
    code: str  # git's two status letters; "??" is untracked


def changes(checkout: Path, *, threads: bool = True) -> list[Change]:
    fields = Git(checkout).fields(
        *(() if threads else ("-c", "core.preloadIndex=false")),
        *("status", "--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=none", "--no-renames"),
    )
    return [Change(field[3:], field[:2]) for field in fields]
