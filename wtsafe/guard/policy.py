"""The policy file, which tells the git hooks and the agent hook what to protect.

It is `key=value` lines, so that sh can read it without running it. It exists only while the guard is
installed. Importing this loads only the standard library.
"""

import os
import time
from typing import NamedTuple

from wtsafe import parsing
from wtsafe.layout import Checkout, State

VERSION = 1


class Policy(NamedTuple):
    protected: str
    upstream: str = ""  # a full ref name, such as refs/remotes/origin/main
    shared_admin: str = ""  # in a bare layout, the name of the shared checkout's git folder

    def text(self) -> str:
        values = {"version": VERSION, **self._asdict()}
        return "".join(f"{key}={value}\n" for key, value in values.items())

    def is_shared(self, checkout: Checkout) -> bool:
        if checkout.linked:
            return checkout.git_dir.name == self.shared_admin
        # A bare repository's own folder is no checkout.
        return not self.shared_admin and checkout.root != checkout.git_dir


def read(state: State) -> Policy | None:
    """The policy, or None if the repository is not guarded."""
    try:
        lines = os.fsdecode(state.policy.read_bytes()).split("\n")
    except OSError:
        return None
    values = {}
    for line in lines:
        key, _, value = line.partition("=")
        values[key] = value
    if not values.get("protected"):
        return None
    return Policy(values["protected"], values.get("upstream", ""), values.get("shared_admin", ""))


def paused(state: State) -> bool:
    """Whether a person's `watchdog pause` still lasts."""
    try:
        return float(parsing.json(state.watchdog.read_bytes())["paused_until"]) > time.time()
    except (OSError, ValueError, TypeError, KeyError):
        return False
