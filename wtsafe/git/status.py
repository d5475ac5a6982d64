"""What is uncommitted in a checkout. Takes no git lock, and ignores the user's status settings."""

from pathlib import Path

from wtsafe.git.gateway import Git
from wtsafe.model import Record

_STATUS = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")


class Change(Record, frozen=True):
    path: str  # an untracked nested repository ends in "/"
    code: str  # git's two status letters; "??" is untracked

    @property
    def staged(self) -> bool:
        """Whether the index differs from HEAD here. " A" is a file added with `git add --intent-to-add`."""
        return self.code[0] not in " ?" or self.code == " A"


def changes(checkout: Path, *, threads: bool = True) -> list[Change]:
    """The changed and untracked paths. Without `threads`, git keeps to one core."""
    settings = () if threads else ("-c", "core.preloadIndex=false")
    fields = Git(checkout).fields(*settings, *_STATUS, "--ignore-submodules=none")
    return [Change(path=field[3:], code=field[:2]) for field in fields]


def ignored_paths(checkout: Path) -> list[str]:
    """The files and folders that an ignore rule matches. A folder's name ends in a slash."""
    fields = Git(checkout).fields(*_STATUS, "--ignored=matching", "--ignore-submodules=all")
    return [field.removeprefix("!! ") for field in fields if field.startswith("!! ")]
