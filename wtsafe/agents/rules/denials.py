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
        self.cause = cause
        self.advice = advice

    def reason(self, about_cd: str) -> str:
        """The message. `about_cd` says how to follow a `cd` in the agent's tool."""
        lines = [f"wtsafe: {self.cause}", self.advice]
        if 'cd "$WT"' in self.advice or ":  cd " in self.advice:
            lines.insert(1, about_cd)
        return "\n".join(lines)


def wtsafe_command(places: Checkouts, place: Place, *words: str) -> str:
    """A command line that works from the agent's current folder."""
    here = places.at(places.cwd)
    elsewhere = [] if here and here.state == place.state else ["--repo", place.root]
    return shlex.join(["wtsafe", *words, *elsewhere])


def git_command(place: Place, *words: str) -> str:
    return shlex.join(["git", "-C", place.root, *words])


def create_command(places: Checkouts, place: Place, *words: str) -> str:
    """A command line that makes a tree and enters it. `words` are the arguments of `wtsafe create`."""
    arguments = words or ("my-branch",)
    create = wtsafe_command(places, place, "create", *arguments)
    return f'WT=$({create}) && cd "$WT"'


def _use_own_tree(places: Checkouts, place: Place) -> str:
    """Advice: go back to the agent's own tree, or else make one."""
    if own := places.own_tree(place):
        return f"Do it in your own tree:  cd {shlex.quote(own.root)}"
    return f"Work in a tree of your own:  {create_command(places, place)}"


def off_limits(places: Checkouts, place: Place, what: str, advice: str = "") -> Denial:
    """Refuse `what`, which would change the shared checkout or another owner's tree."""
    advice = advice or _use_own_tree(places, place)
    if place.shared:
        cause = f"{what} refused: {place.root} is the shared checkout, and other agents depend on it."
        return Denial("shared_checkout", place, cause, advice)
    cause = f"{what} refused: {place.root} is the tree of {_who(place)}."
    if place.tree and place.tree.branch:
        advice = f"{_take_over(places, place, place.tree.branch)}\n{advice}"
    return Denial("other_owner", place, cause, advice)


def _take_over(places: Checkouts, place: Place, branch: str) -> str:
    command = wtsafe_command(places, place, "create", branch, "--takeover")
    return f"Only if the user has handed that work to you:  {command}"


def _who(place: Place) -> str:
    return next(iter(checkouts.holders(place)), "another agent")


def tree_in_use(places: Checkouts, place: Place, branch: str) -> Denial:
    return Denial(
        "other_owner",
        place,
        f"wtsafe create refused: {branch} has a tree already, and {_who(place)} is working in it.",
        f"{_take_over(places, place, branch)}\n"
        f"Otherwise use another name:  {create_command(places, place, f'{branch}-2')}",
    )


def other_branch(places: Checkouts, place: Place, what: str, branch: str) -> Denial:
    return Denial(
        "other_branch",
        place,
        f"{what} refused: {branch} is the branch of {_who(place)}, who works on it in {place.root}.",
        f"To build on it, branch off it:  {create_command(places, place, 'my-branch', branch)}",
    )


def shared_by_all(place: Place, what: str, why: str, advice: str) -> Denial:
    return Denial("shared_by_all", place, f"{what} refused: {why}.", advice)


def kill_by_name(places: Checkouts, place: Place, program: str) -> Denial:
    own = places.own_tree(place)
    stop = wtsafe_command(places, place, "stop", own.tree.branch if own and own.tree else "BRANCH")
    return Denial(
        "kill_by_name",
        place,
        f"{program} refused: other agents run programs of the same name, and it would end theirs too.",
        f"Kill yours by process ID, or end all that runs in your tree:  {stop}",
    )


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


def stash_held(place: Place, branch: str) -> Denial:
    return Denial(
        "shared_stash",
        place,
        f"git stash refused: the agent on {branch} is about to pop the stash, and would get your entry.",
        "Try again shortly, or commit your work instead:  git commit -am WIP",
    )


def borrowed_dependencies(source: Place, target: Place, folder: str) -> Denial:
    subcommand = "deps sync" if target.tree else "adopt"
    return Denial(
        "shared_dependencies",
        target,
        f"refused: the {folder} of {source.root} holds that checkout's state, which gives wrong "
        "test and build results elsewhere.",
        f"Get this tree its own:  cd {shlex.quote(target.root)} && wtsafe {subcommand}",
    )


def hooks_lost(place: Place, what: str) -> Denial:
    return Denial(
        "people_only",
        place,
        f"{what} refused: wtsafe's hooks are in there, and only a person may take them out.",
        "Change the other settings with your tool for editing files, and leave `hooks` as it is.",
    )


def for_people(places: Checkouts, place: Place, what: str) -> Denial:
    shared = checkouts.shared_checkout(place) or place
    return Denial(
        "people_only",
        place,
        f"{what} refused: it lifts the protection of {shared.root}, which only a person may do.",
        f"Ask the user, or work in a tree of your own:  {create_command(places, place)}",
    )
