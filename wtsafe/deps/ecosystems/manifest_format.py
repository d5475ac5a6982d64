"""What `sync` asks of a kind of manifest, to merge two versions of it by key."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Protocol

# The way to a value, such as ("dependencies", "react"). That of a dependency ends in its name.
Key = tuple[str, ...]
Values = Mapping[Key, object]


class ManifestFormat(Protocol):
    """Texts have LF line ends and no BOM. A method raises `parsing.Unparsable` for one that it can't handle."""

    name: str  # the file's
    also_locked: tuple[str, ...] = ()  # the names of other files from which a lockfile is made

    @abstractmethod
    def read(self, text: str) -> Values:
        """Every value that is not a table, and every dependency as a whole."""

    @abstractmethod
    def is_dependency(self, key: Key) -> bool: ...

    @abstractmethod
    def copy(self, key: Key, source: str, text: str) -> str:
        """The text, with this dependency as `source` has it or lacks it. A missing table may be copied whole."""

    def clashes(self, ours: Values, theirs: Values) -> list[str]:
        """Given what each side added or changed: the packages that they want differently, in different tables."""
        return []

    def with_comments(self, text: str, source: str, base: str) -> str:
        """The text, with the comments that `source` has added to `base`."""
        return text
