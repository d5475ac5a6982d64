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


def wtsafe(survey: Checkouts, place: Place, *words: str) -> str:
    """A command line that works from the agent's current folder."""
    here = survey.at(survey.cwd)
    elsewhere = [] if here and here.state == place.state else ["--repo", place.root]
    return shlex.join(["wtsafe", *words, *elsewhere])


def enter(survey: Checkouts, place: Place, *words: str) -> str:
    return f'WT=$({wtsafe(survey, place, "create", *(words or ["my-branch"]))}) && cd "$WT"'


def closed(survey: Checkouts, place: Place, what: str, advice: str = "") -> Denial:
    """`what` would change the shared checkout, or another owner's tree."""
    here = survey.at(survey.cwd)
    if not advice and here and here.state == place.state and here.checkout.linked and not survey.closed(here):
        advice = f"Do it in your own tree:  cd {shlex.quote(here.root)}"
    advice = advice or f"Work in a tree of your own:  {enter(survey, place)}"
    if place.shared:
        cause = f"{what} refused: {place.root} is the shared checkout, and other agents depend on it."
        return Denial("shared_checkout", place, cause, advice)
    owner = place.tree.owner if place.tree else ""
    return Denial("other_owner", place, f"{what} refused: {place.root} is the tree of {owner}.", advice)


def off_branch(survey: Checkouts, place: Place, what: str, branch: str) -> Denial:
    return Denial(
        "switch_branch",
        place,
        f"{what} refused: {place.root} is the tree of {branch}, and stays on that branch.",
        f"Another branch gets its own tree:  {enter(survey, place, 'my-branch', branch)}\n"
        "To take files from another commit:  git restore --source COMMIT -- PATH",
    )


def stash(place: Place, what: str, own: str) -> Denial:
    return Denial(
        "shared_stash",
        place,
        f"{what} refused: all worktrees share one stash, so the entry may be another agent's.",
        f"Apply your own entry by its ID:  git stash apply {own}"
        if own
        else "Find your entry with  git stash list --format='%H %gs'  and then run  git stash apply ID\n"
        "To set work aside, commit it:  git commit -am WIP",
    )


def borrowed_dependencies(source: Place, target: Place, folder: str) -> Denial:
    return Denial(
        "shared_dependencies",
        target,
        f"refused: the {folder} of {source.root} holds that checkout's state, which gives wrong "
        "test and build results elsewhere.",
        f"Get this tree its own:  cd {shlex.quote(target.root)} && wtsafe "
        + ("deps sync" if target.tree else "adopt"),
    )


def for_people(survey: Checkouts, place: Place, what: str) -> Denial:
    shared = checkouts.shared_checkout(place) or place
    return Denial(
        "people_only",
        place,
        f"{what} refused: it lifts the protection of {shared.root}, which only a person may do.",
        f"Ask the user, or work in a tree of your own:  {enter(survey, place)}",
    )
