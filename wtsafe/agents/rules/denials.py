"""The refusals, each with the command to run instead."""

import shlex

from wtsafe.agents.rules import checkouts
from wtsafe.agents.rules.checkouts import Checkouts, Place


class Denial(Exception):
    """The call must not go ahead. Raising it ends the reading of the script."""

    def __init__(self, rule: str, place: Place, cause: str, advice: str) -> None:
        super().__init__(rule)
        self.rule = rule
        self.place = place
        self.reason = f"wtsafe: {cause}\n{advice}"


def wtsafe_command(places: Checkouts, place: Place, *words: str) -> str:
    """A command line that works from the agent's current folder."""
    here = places.at(places.cwd)
    elsewhere = [] if here and here.state == place.state else ["--repo", place.root]
    return shlex.join(["wtsafe", *words, *elsewhere])


def create_command(places: Checkouts, place: Place, *words: str) -> str:
    """A command line that makes a tree and enters it. `words` are the arguments of `wtsafe create`."""
    arguments = words or ("my-branch",)
    create = wtsafe_command(places, place, "create", *arguments)
    return f'WT=$({create}) && cd "$WT"'


def _use_own_tree(places: Checkouts, place: Place) -> str:
    """Advice: go back to the tree where the agent stands, if it is its own; otherwise make one."""
    here = places.at(places.cwd)
    if here and here.state == place.state:
        is_own_tree = here.checkout.linked and not places.is_off_limits(here)
        if is_own_tree:
            return f"Do it in your own tree:  cd {shlex.quote(here.root)}"
    return f"Work in a tree of your own:  {create_command(places, place)}"


def off_limits(places: Checkouts, place: Place, what: str, advice: str = "") -> Denial:
    """Refuse `what`, which would change the shared checkout or another owner's tree."""
    advice = advice or _use_own_tree(places, place)
    if place.shared:
        cause = f"{what} refused: {place.root} is the shared checkout, and other agents depend on it."
        return Denial("shared_checkout", place, cause, advice)
    owner = place.tree.owner if place.tree else ""
    return Denial("other_owner", place, f"{what} refused: {place.root} is the tree of {owner}.", advice)


def off_branch(places: Checkouts, place: Place, what: str, branch: str) -> Denial:
    return Denial(
        "switch_branch",
        place,
        f"{what} refused: {place.root} is the tree of {branch}, and stays on that branch.",
        f"Another branch gets its own tree:  {create_command(places, place, 'my-branch', branch)}\n"
        "To take files from another commit:  git restore --source COMMIT -- PATH",
    )


def stash(place: Place, what: str, own_entry: str) -> Denial:
    if own_entry:
        advice = f"Apply your own entry by its ID:  git stash apply {own_entry}"
    else:
        advice = (
            "Find your entry with  git stash list --format='%H %gs'  and then run  git stash apply ID\n"
            "To set work aside, commit it:  git commit -am WIP"
        )
    cause = f"{what} refused: all worktrees share one stash, so the entry may be another agent's."
    return Denial("shared_stash", place, cause, advice)


def borrowed_dependencies(source: Place, target: Place, folder: str) -> Denial:
    subcommand = "deps sync" if target.tree else "adopt"
    return Denial(
        "shared_dependencies",
        target,
        f"refused: the {folder} of {source.root} holds that checkout's state, which gives wrong "
        "test and build results elsewhere.",
        f"Get this tree its own:  cd {shlex.quote(target.root)} && wtsafe {subcommand}",
    )


def for_people(places: Checkouts, place: Place, what: str) -> Denial:
    shared = checkouts.shared_checkout(place) or place
    return Denial(
        "people_only",
        place,
        f"{what} refused: it lifts the protection of {shared.root}, which only a person may do.",
        f"Ask the user, or work in a tree of your own:  {create_command(places, place)}",
    )
