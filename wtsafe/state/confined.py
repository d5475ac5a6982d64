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
START_AGAIN = "For more work, leave it and start again:  wtsafe exec --create --confine BRANCH -- COMMAND"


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

    def owns_rescue(self, rescue_id: str, taken_of: str) -> bool:
        return Path(taken_of) == self.tree or rescue_id in _lines(self.private.rescue_list)

    def has_lost_its_tree(self) -> bool:
        """A removal also takes the refs that its git sees."""
        return not self.private.dir.is_dir()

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


def check_can_own_trees() -> None:
    if caller and caller.has_lost_its_tree():
        raise Refused("confined", f"{caller.tree}, to which you are confined, has been removed.", START_AGAIN)


def note_new_tree(token: str) -> None:
    """A tree that is made for a confined caller is that caller's."""
    if caller:
        notes["open_trees"] = True
        _add_line(caller.private.tree_list, token)


def note_new_rescue(rescue_id: str) -> None:
    """So is a rescue."""
    if caller and not caller.has_lost_its_tree():
        _add_line(caller.private.rescue_list, rescue_id)


def _add_line(path: Path, line: str) -> None:
    with open(path, "a") as stream:
        stream.write(f"{line}\n")


def _lines(path: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    return []
