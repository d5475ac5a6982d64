"""The commands of `gh`, `glab` and `hub` that switch a checkout, or change a branch."""

from wtsafe.agents.rules import denials, refs
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.agents.shell.command import Arguments, Command

_VALUED = ("-R", "--repo", "-X", "--method", "-b", "--branch")


def check(places: Checkouts, command: Command) -> None:
    """Raise a Denial if this command is not allowed."""
    arguments = Arguments(command.words[1:], _VALUED)
    place = places.at(command.cwd)
    if place is None or arguments.has("-h", "--help"):
        return
    what = " ".join([command.name, *arguments.operands[:2]])
    for branch in _branches_changed(arguments, place.policy.protected):
        refs.check_branch(places, place, what, branch)
    if not _checks_out(arguments):
        return
    if places.is_off_limits(place):
        raise denials.off_limits(places, place, what)
    if place.tree and place.tree.branch:
        raise denials.off_branch(places, place, what, place.tree.branch)


def _branches_changed(arguments: Arguments, protected: str) -> list[str]:
    operands = arguments.operands
    if operands[:1] == ["pr"] and (arguments.has("-d", "--delete-branch") or "update-branch" in operands[:2]):
        return operands[2:3]
    if operands[:2] == ["repo", "sync"] and arguments.has("--force"):
        return [arguments.get("-b", "--branch") or protected]
    if operands[:1] == ["api"] and arguments.get("-X", "--method") in ("DELETE", "PATCH"):
        return [word.partition("/git/refs/heads/")[2] for word in operands]
    return []


def _checks_out(arguments: Arguments) -> bool:
    verbs = arguments.operands[:2]
    if verbs == ["issue", "develop"]:
        return arguments.has("-c", "--checkout")
    return verbs in (["pr", "checkout"], ["mr", "checkout"]) or verbs[:1] == ["co"]
