"""Killing processes by name, which takes other agents' servers and tests too."""

import re

from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.shell import processes
from wtsafe.agents.shell.command import Command
from wtsafe.agents.shell.syntax import UNKNOWN

_TREE_PORT = r"\b(2[0-9]|3[0-2])[0-9]{3}\b"  # where trees get their ports, no two the same


def check(places: Checkouts, command: Command) -> None:
    if processes.asks_for_folder(command):
        places.effects.sorts_processes = True
    patterns = processes.killed(command)
    # A pattern that holds a variable, such as the tree's port, may well be narrow enough.
    if patterns is None or UNKNOWN in patterns:
        return
    if places.effects.sorts_processes or re.search(_TREE_PORT, patterns):
        return
    here = places.at(command.cwd) or places.at(places.cwd)
    if here is None or _names_own_tree(places, here, patterns):
        return
    raise denials.kill_by_name(places, here, command.name)


def _names_own_tree(places: Checkouts, here: Place, patterns: str) -> bool:
    own = (tree for tree in checkouts.linked(here) if not places.is_off_limits(tree))
    return any(_names(patterns, tree) for tree in own)


def _names(patterns: str, tree: Place) -> bool:
    name = tree.checkout.root.name
    words = patterns.replace(".*", " ").replace("/", " ").split()
    return tree.root in patterns or name in words
