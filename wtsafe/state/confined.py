"""What belongs to a confined command, and whether this process acts for one.

Standard library only: the agent hook imports this.
"""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.errors import Refused
from wtsafe.layout import PrivateState

# The module that confines a command to the tree in which it is started.
LAUNCHER = "wtsafe.commands.confine"


def made_refs(private: PrivateState) -> set[str]:
    """The branches and tags that confined commands have made in this tree, and not deleted."""
    made = set()
    for line in _lines(private.ref_journal):
        if line.startswith("+"):
            made.add(line[1:])
        else:
            made.discard(line[1:])
    return made


class ConfinedCaller(NamedTuple):
    """A confined command that has asked for something."""

    private: PrivateState
    tree: Path  # the one that it is confined to

    def owns(self, token: str, path: str | Path) -> bool:
        """Its own tree, those of nested repositories inside that, and those that it created."""
        if Path(path) == self.tree or token in _lines(self.private.tree_list):
            return True
        if not Path(path).is_relative_to(self.tree):
            return False
        # A worktree of the same repository is someone else's, wherever it is.
        checkout = layout.checkout_at(Path(path))
        return checkout is None or checkout.git_dir.parent != self.private.git_dir.parent

    def refusal(self, name: str) -> Refused:
        return Refused(
            "confined",
            f"{name} is not yours: you are confined to {self.tree}, and the trees that you create.",
            "Leave it to its own agent, or have someone run the command outside the confinement.",
        )


# Set only in a process that the broker started, which serves one command line.
caller: ConfinedCaller | None = None
# What that process tells the broker as it ends.
notes: dict[str, object] = {}


def note_new_tree(token: str) -> None:
    """A tree that is made for a confined caller is that caller's."""
    if caller is None:
        return
    notes["made_trees"] = True
    with open(caller.private.tree_list, "a") as stream:
        stream.write(f"{token}\n")


def _lines(path: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    return []
