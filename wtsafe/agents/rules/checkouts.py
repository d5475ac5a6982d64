"""Whose place a path is, read from git's and wtsafe's files without a child process."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.agents import claims
from wtsafe.agents.rules.effects import Effects
from wtsafe.guard import policy
from wtsafe.layout import Checkout, State

# Owners that the hook assigns: `claude:SESSION`, and `claude:SESSION/AGENT` for a sub-agent.
# It can't know which agent any other owner stands for, so such a tree goes by its claim.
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
    """The places around one tool call, as its caller may use them.

    `caller` is `TOOL:SESSION`, with `/AGENT` for a sub-agent of Claude Code, or empty if the tool didn't say.
    """

    def __init__(self, cwd: str | None, caller: str) -> None:
        self.cwd = cwd
        self.caller = caller
        self.session = caller.partition("/")[0]
        self.effects = Effects()
        self.planned: list[str] = []  # worktrees that the script will have made by now
        self._folders: dict[str, Place | None] = {}

    def at(self, path: str | None) -> Place | None:
        """The place around `path`. None where no rule holds: unknown, unguarded or paused."""
        if path is None:
            return None
        folder = str(layout.real_path(path))
        if any(f"{folder}/".startswith(f"{root}/") for root in self.planned):
            return None
        if not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        if folder not in self._folders:
            place = place_of(_checkout_around(Path(folder)))
            self._folders[folder] = None if place is None or policy.paused(place.state) else place
        return self._folders[folder]

    def forget(self) -> None:
        """Read the places afresh, since the registry has changed."""
        self._folders.clear()

    def is_off_limits(self, place: Place) -> bool:
        """Whether the caller must leave this place as it is."""
        return place.shared or self._belongs_to_another(place)

    def may_change(self, place: Place) -> bool:
        """Whether the caller may change this place, as it is about to."""
        if self.is_off_limits(place):
            return False
        if place.tree and place.root not in self.effects.written:
            self.effects.written.append(place.root)
        return True

    def own_tree(self, place: Place) -> Place | None:
        """The caller's tree in this place's repository: where it stands, or else one that it holds."""
        here = self.at(self.cwd)
        if here and here.state == place.state and here.checkout.linked and not self.is_off_limits(here):
            return here
        return next((other for other in linked(place) if self._holds(other)), None)

    def _belongs_to_another(self, place: Place) -> bool:
        tree = place.tree
        if tree is None or self._holds(place) or place.root in self.effects.taken_over:
            return False
        if not holders(place) or _was_given(place):
            return False
        session, _, agent = tree.owner.partition("/")
        if agent and session == self.caller:
            return not tree.idle  # the parent may tidy up after its sub-agent
        # `/clear`, a helper that shares its parent's folder, or a person who starts another agent here:
        # whoever stands in a tree and has none of their own was put there.
        here = self.at(self.cwd)
        if here is None or holders(here) != holders(place):
            return True
        if session != self.session and claims.started_in_shared(place.state, self.session):
            return True
        return any(self._holds(other) for other in linked(place))

    def _holds(self, place: Place) -> bool:
        if not self.caller or place.tree is None:
            return False
        if self.caller in holders(place):
            return True
        # A sub-agent works in its session's trees, unless it was given one of its own.
        if self.session not in claims.sessions(place.checkout.git_dir):
            return False
        return not any(other.tree and other.tree.owner == self.caller for other in linked(place))


def holders(place: Place) -> list[str]:
    """The agents that a tree belongs to: the owner that the hook gave it, and the sessions that claim it."""
    if place.tree is None:
        return []
    owners = [place.tree.owner] if place.tree.owner.startswith(OWNER_PREFIX) else []
    return owners + [each for each in claims.sessions(place.checkout.git_dir) if each not in owners]


def _was_given(place: Place) -> bool:
    """Whether whoever started this agent gave it the tree, through `wtsafe exec` or WTSAFE_OWNER."""
    owner = place.tree.owner if place.tree else ""
    if owner and owner == os.environ.get("WTSAFE_OWNER"):
        return True
    return place.root == os.environ.get("WTSAFE_TREE")


def owner_name(session: str, agent: str = "") -> str:
    if not session:
        return ""
    if agent:
        return f"{OWNER_PREFIX}{session}/{agent}"
    return f"{OWNER_PREFIX}{session}"


def guarded(path: str) -> Place | None:
    """The place around `path`, paused or not."""
    return place_of(layout.find_checkout(Path(path)))


def place_of(checkout: Checkout | None) -> Place | None:
    """The checkout as a place. None unless its repository is guarded."""
    if checkout is None:
        return None
    rules = policy.read(State(checkout.common_dir))
    if rules is None:
        return None
    tree = read_tree(checkout.git_dir) if checkout.linked else None
    return Place(checkout, rules, tree)


def linked(place: Place) -> Iterator[Place]:
    """Every linked worktree of this place's repository."""
    git_dirs = place.checkout.common_dir / "worktrees"
    if not git_dirs.is_dir():
        return
    for name in sorted(os.listdir(git_dirs)):
        if dot_git := layout.read_pointer(git_dirs / name / "gitdir"):
            checkout = Checkout(dot_git.parent, git_dirs / name, place.checkout.common_dir)
            yield Place(checkout, place.policy, read_tree(git_dirs / name))


def tree_of(place: Place, name: str) -> Place | None:
    """The tree of this branch, or at this path, in this place's repository."""
    trees = (other for other in linked(place) if other.tree and name in (other.tree.branch, other.root))
    return next(trees, None) if name else None


def shared_checkout(place: Place) -> Place | None:
    """The shared checkout of this place's repository, if it has one."""
    if place.policy.shared_admin:
        return next((other for other in linked(place) if other.shared), None)
    found = place if place.shared else place_of(layout.checkout_at(place.checkout.common_dir.parent))
    return found if found and found.state == place.state else None


def read_tree(git_dir: Path) -> RegisteredTree | None:
    """The registry entry in a worktree's git folder. None if there is none that this version can read."""
    # The registry writes these as plain `key = value` lines, and tomllib takes 6 ms to import.
    before_tables = read_file(git_dir / layout.ENTRY_FILE).partition("\n[")[0]
    fields = {}
    for line in before_tables.split("\n"):
        key, _, value = line.rstrip("\r").partition(" = ")
        fields[key] = value
    if fields.get("version") != "1":
        return None
    try:
        branch, owner = (str(json.loads(fields[key], strict=False)) for key in ("branch", "owner"))
    except (KeyError, ValueError):
        return None
    return RegisteredTree(
        branch, owner, idle=fields.get("idle") == "true", adopted=fields.get("adopted") == "true"
    )


def read_file(path: Path, limit: int = 1 << 20) -> str:
    """The start of a file, as text. Empty if it can't be read."""
    try:
        with open(path, "rb") as stream:
            return stream.read(limit).decode(errors="replace")
    except OSError:
        return ""


def _checkout_around(folder: Path) -> Checkout | None:
    found = layout.find_checkout(folder)
    if found is None:
        return None
    # A worktree's git folder lies in the shared checkout's `.git`, but is that worktree's own.
    git_dirs = found.common_dir / "worktrees"
    if git_dirs in folder.parents:
        git_dir = git_dirs / folder.relative_to(git_dirs).parts[0]
        if dot_git := layout.read_pointer(git_dir / "gitdir"):
            return Checkout(dot_git.parent, git_dir, found.common_dir)
    return found
