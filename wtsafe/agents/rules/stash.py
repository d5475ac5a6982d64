"""The stash, which all worktrees share: an entry taken by its position may be another agent's."""

import time

from wtsafe.agents import notes
from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.rules.effects import Push
from wtsafe.agents.shell.command import Arguments
from wtsafe.agents.shell.syntax import UNKNOWN
from wtsafe.state import confined

# In wtsafe's state folder, while a call that pushes and pops is running. Meanwhile no other tree may push.
HOLD_FILE = "stash-hold.json"
_SECONDS_TO_PUSH = 10
_SECONDS_TO_POP = 1800


def check(places: Checkouts, place: Place, cwd: str | None, arguments: Arguments) -> None:
    """Raise a Denial if this `git stash` may take another agent's entry, or make that agent take this one."""
    if confined.caller and not (place.checkout.common_dir / "reftable").is_dir():
        return  # its stash is private
    subcommands = arguments.operands[: len(arguments.operands) - len(arguments.after_dashes)]
    verb, name, *_ = [*subcommands, "", ""]
    if verb in ("", "push", "save"):
        _check_push(places, place, cwd, arguments)
        return
    if verb not in ("pop", "apply", "drop", "clear", "branch"):
        return
    position = name.removeprefix("stash").removeprefix("@{").removesuffix("}") or "0"
    if verb in ("pop", "apply", "drop") and position == "0" and _top_will_be_ours(places, place):
        places.effects.pops_in = place.root
        if verb != "apply":
            places.effects.stashed.pop()
        return
    by_position = position.isascii() and position.isdigit() and len(position) < 5
    entries = _entries(place)
    ours = by_position and int(position) < len(entries) and entries[int(position)]
    # Another agent may push an entry between this look and the command. Only `pop` is past undoing then.
    if verb in ("apply", "drop") and (ours or not by_position):
        return
    raise denials.stash(place, f"git stash {verb}", next(filter(None, entries), ""))


def _check_push(places: Checkouts, place: Place, cwd: str | None, arguments: Arguments) -> None:
    if holder := _holder(place):
        raise denials.stash_held(place, holder)
    # After a commit or another push, today's changes say nothing about what this one finds.
    is_first = place.root not in places.effects.cleared and not places.effects.stashed
    takes_some = arguments.has("-p", "--patch", "-S", "--staged")
    push = Push(
        place.root,
        cwd or place.root,
        _paths(arguments),
        untracked=arguments.has("-u", "--include-untracked", "-a", "--all"),
        predictable=is_first and not takes_some,
    )
    places.effects.stashed.append(push)


def _paths(arguments: Arguments) -> list[str]:
    if arguments.operands[:1] == ["push"]:
        return arguments.operands[1:]
    return arguments.after_dashes


def _top_will_be_ours(places: Checkouts, place: Place) -> bool:
    """Whether the script has pushed an entry. With nothing to save, a push succeeds and makes none."""
    if not places.effects.stashed:
        return False
    push = places.effects.stashed[-1]
    if push.root != place.root:
        return False
    if all(_entries(place)):  # there is nobody else's to take
        return True
    if not push.predictable or any(UNKNOWN in path for path in push.paths):
        return False
    from wtsafe.agents import queries

    codes = queries.changes(push.cwd, push.paths).values()
    # Naming an untracked file makes the push fail.
    if push.paths and not push.untracked and queries.UNTRACKED in codes:
        return False
    return any(push.untracked or code != queries.UNTRACKED for code in codes)


def _holder(place: Place) -> str:
    """The branch of another tree whose call has pushed, and has yet to pop."""
    path = place.state.dir / HOLD_FILE
    hold = notes.read(path)
    if not hold or hold.get("tree") == place.root:
        return ""
    branch = str(hold.get("branch"))
    age = time.time() - notes.changed_at(path)
    is_on_top = any(_entries(place, branch)[:1])
    if age < _SECONDS_TO_PUSH or (is_on_top and age < _SECONDS_TO_POP):
        return branch
    return ""


def _entries(place: Place, branch: str | None = None) -> list[str]:
    """The stash, newest first: the ID of each entry made on `branch`, or on this place's; else ""."""
    branch = branch or place.head() or (place.tree.branch if place.tree else "")
    marks = (f"\tWIP on {branch}: ", f"\tOn {branch}: ")
    if place.head() is None:  # with reftable, only git can read the log
        from wtsafe.agents import queries

        reflog = queries.ask(place.root, "stash", "list", "--format=- %H \t%gs")
        lines = reflog.splitlines()
    else:
        reflog = checkouts.read_file(place.checkout.common_dir / "logs/refs/stash")
        lines = reflog.split("\n")[:-1][::-1]
    return [line.split(" ")[1][:12] if any(mark in line for mark in marks) else "" for line in lines]
