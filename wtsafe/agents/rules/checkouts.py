"""Whose place a path is, read from git's and wtsafe's files without a child process."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.guard import policy
from wtsafe.layout import Checkout, State

# Owners that the hook assigns: `claude:SESSION`, and `claude:SESSION/AGENT` for a sub-agent.
# It can't know which agent any other owner stands for, so it never compares those.
OWNER_PREFIX = "claude:"


class RegisteredTree(NamedTuple):
    """The fields that the hook needs from a registry entry."""

    branch: str
    owner: str
    idle: bool
    adopted: bool


class Place(NamedTuple):
    """A checkout of a guarded repository."""

    checkout: Checkout
    policy: policy.Policy
    tree: RegisteredTree | None

    @property
    def root(self) -> str:
        return str(self.checkout.root)

    @property
    def state(self) -> State:
        return State(self.checkout.common_dir)

    @property
    def shared(self) -> bool:
        return self.policy.is_shared(self.checkout)

    def head(self) -> str | None:
        """The branch that it is on; "" if it is detached; None if only git can tell (reftable)."""
        head = read_file(self.checkout.git_dir / "HEAD").strip()
        if head == "ref: refs/heads/.invalid":
            return None
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else ""


class Checkouts:
    """The places around one tool call, as its caller may use them. `caller` is an owner, or empty."""

    def __init__(self, cwd: str | None, caller: str) -> None:
        self.cwd = cwd
        self.caller = caller
        self.planned: list[str] = []  # worktrees that the script will have made by now
        self._folders: dict[str, Place | None] = {}

    def at(self, path: str | None) -> Place | None:
        """The place around `path`. None where no rule holds: unknown, unguarded or paused."""
        if path is None:
            return None
        folder = os.path.realpath(path)
        if any(f"{folder}/".startswith(f"{root}/") for root in self.planned):
            return None
        if not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        if folder not in self._folders:
            place = place_of(_checkout_around(Path(folder)))
            self._folders[folder] = None if place is None or policy.paused(place.state) else place
        return self._folders[folder]

    def closed(self, place: Place) -> bool:
        """Whether the caller must leave this place as it is."""
        return place.shared or self._foreign(place)

    def _foreign(self, place: Place) -> bool:
        tree = place.tree
        if tree is None or not tree.owner.startswith(OWNER_PREFIX) or tree.owner == self.caller:
            return False
        session, _, agent = tree.owner.partition("/")
        if agent and session == self.caller:
            return not tree.idle  # the parent may tidy up after its sub-agent
        # `/clear`, a helper that shares its parent's folder, or a person who starts another agent here:
        # whoever stands in a tree and has none of their own was put there.
        here = self.at(self.cwd)
        if here is None or here.tree is None or here.tree.owner != tree.owner:
            return True
        return any(other.tree and other.tree.owner == self.caller != "" for other in linked(place))


def owner_name(session: str, agent: str = "") -> str:
    return f"{OWNER_PREFIX}{session}{f'/{agent}' if agent else ''}" if session else ""


def guarded(path: str) -> Place | None:
    """The place around `path`, paused or not."""
    return place_of(layout.find_checkout(Path(path)))


def place_of(checkout: Checkout | None) -> Place | None:
    rules = checkout and policy.read(State(checkout.common_dir))
    if checkout is None or rules is None:
        return None
    return Place(checkout, rules, read_tree(checkout.git_dir) if checkout.linked else None)


def linked(place: Place) -> Iterator[Place]:
    """Every linked worktree of this place's repository."""
    admins = place.checkout.common_dir / "worktrees"
    for name in sorted(os.listdir(admins)) if admins.is_dir() else ():
        if dot_git := layout.read_pointer(admins / name / "gitdir"):
            checkout = Checkout(dot_git.parent, admins / name, place.checkout.common_dir)
            yield Place(checkout, place.policy, read_tree(admins / name))


def shared_checkout(place: Place) -> Place | None:
    if place.policy.shared_admin:
        return next((other for other in linked(place) if other.shared), None)
    found = place if place.shared else place_of(layout.checkout_at(place.checkout.common_dir.parent))
    return found if found and found.state == place.state else None


def read_tree(admin: Path) -> RegisteredTree | None:
    # The registry writes these as plain `key = value` lines, and tomllib takes 6 ms to import.
    lines = read_file(admin / layout.ENTRY_FILE).split("\n[")[0].split("\n")
    fields = dict(line.rstrip("\r").partition(" = ")[::2] for line in lines)
    if fields.get("version") != "1":
        return None
    try:
        branch, owner = (str(json.loads(fields[key], strict=False)) for key in ("branch", "owner"))
    except (KeyError, ValueError):
        return None
    return RegisteredTree(branch, owner, fields.get("idle") == "true", fields.get("adopted") == "true")


def read_file(path: Path, limit: int = 1 << 20) -> str:
    try:
        with open(path, "rb") as stream:
            return stream.read(limit).decode(errors="replace")
    except OSError:
        return ""


def _checkout_around(folder: Path) -> Checkout | None:
    found = layout.find_checkout(folder)
    if found is None:
        return None
    # A worktree's admin folder lies in the shared checkout's `.git`, but is that worktree's own.
    admins = found.common_dir / "worktrees"
    if admins in folder.parents:
        admin = admins / folder.relative_to(admins).parts[0]
        if dot_git := layout.read_pointer(admin / "gitdir"):
            return Checkout(dot_git.parent, admin, found.common_dir)
    return found
