"""What an audit has examined and found so far. Each ecosystem adds to it."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from wtsafe.errors import WtsafeError
from wtsafe.model import Record
from wtsafe.system import copier

Rule = Literal[
    "hard_link", "symlink", "parent_modules", "version", "edited", "foreign_venv", "tool_state", "outdated"
]

FIXED_BY_AN_INSTALL: tuple[Rule, ...] = ("hard_link", "version", "edited", "foreign_venv")

# The versions that a lockfile allows for each package.
Pins = dict[str, set[str]]

REINSTALL = "Install again: in a tree, `wtsafe deps sync --force`."


class AuditFinding(Record, frozen=True):
    rule: Rule
    path: str  # relative to the checkout, if it is inside it
    message: str  # what is wrong with it, to be read after the path
    fix: str


@dataclasses.dataclass(kw_only=True)
class Tally:
    top: Path  # the checkout
    tool_state: bool  # whether tool state is a finding
    contents: bool  # whether to look for edits
    # For a project's folder, the files of the store entry that it came from.
    originals: Callable[[str], "Original | None"]

    packages_examined: int = 0
    versions_compared: int = 0
    contents_compared: int = 0
    findings: list[AuditFinding] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)

    def add(self, rule: Rule, path: Path, message: str, fix: str = REINSTALL) -> None:
        self.findings.append(AuditFinding(rule, os.path.relpath(path, self.top), message, fix))

    def add_edits(self, compared: int, edited: Iterable[Path]) -> None:
        self.contents_compared += compared
        fix = f"Keep the change as a patch in the repository, if you want it. {REINSTALL}"
        for path in edited:
            self.add("edited", path, "is not as it was installed", fix)

    def read_pins(self, read: Callable[[], Iterable[tuple[str, str]]]) -> Pins:
        """Collect names and versions from a lockfile. One that can't be parsed is a warning."""
        pins: Pins = {}
        try:
            for name, version in read():
                pins.setdefault(name, set()).add(version)
        except WtsafeError as error:
            if error.code != "bad_manifest":
                raise
            self.warnings.append(f"versions were not compared, because {error.message}")
            return {}
        return pins

    def compare_version(self, allowed: set[str] | None, version: str, *, shown: str) -> str:
        """What is wrong with an installed version; empty if nothing, or if the lockfile doesn't name it."""
        if allowed is None:
            return ""
        self.versions_compared += 1
        if version in allowed:
            return ""
        return f"is {shown}, where the lockfile has {' and '.join(sorted(allowed))}"


@dataclasses.dataclass(frozen=True)
class Original:
    """A store entry, as something to compare an install with."""

    files: Path
    listing: list[copier.Folder]
    unbuilt: tuple[str, ...]  # packages that their scripts may have changed since
