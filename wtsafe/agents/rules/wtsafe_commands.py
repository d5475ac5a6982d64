"""wtsafe's own commands, and others that take its protection away."""

from wtsafe.agents import claims
from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.shell.command import Arguments, Command, enter

OVERRIDE_VARIABLE = "WTSAFE_ALLOW_SHARED_COMMIT"

_FOR_PEOPLE = (
    ["override"],
    ["watchdog", "pause"],
    ["watchdog", "uninstall"],
    ["guard", "uninstall"],
    ["agents", "uninstall"],
)
_CHANGE_A_TREE = ("remove", "stop", "sync")
_VALUED = (
    *("--repo", "--reason", "--owner", "--deps", "--base", "--nested", "--pr"),
    *("--check", "--message", "-m", "--timeout", "--grace"),
)
# Hook managers, with the verbs that replace the git hooks of all worktrees.
_HOOK_MANAGERS = {
    "husky": ("", "add", "init", "install", "uninstall"),
    "lefthook": ("install", "uninstall"),
    "pre-commit": ("install", "uninstall"),
    "pre_commit": ("install", "uninstall"),
    "prek": ("install", "uninstall"),
    "simple-git-hooks": ("",),
}


def check(places: Checkouts, command: Command) -> Command | None:
    """Raise a Denial if this wtsafe command is not allowed. Returns the command that it runs, if any."""
    arguments = Arguments(command.words[1:], _VALUED)
    nested = arguments.after_dashes
    words = arguments.operands[: len(arguments.operands) - len(nested)]
    place = places.at(enter(command.cwd, arguments.get("--repo") or "."))
    if not words or arguments.has("--help", "-h", "--dry-run"):
        return None
    for name in _FOR_PEOPLE:
        if place and words[: len(name)] == name:
            raise denials.for_people(places, place, " ".join(["wtsafe", *name]))
    verb, *names = words
    if verb == "override":
        return command._replace(words=nested, env={**command.env, OVERRIDE_VARIABLE: "1"})
    if place is None:
        return None
    if verb in _CHANGE_A_TREE or (verb == "land" and arguments.has("--remove")):
        _check_trees(places, place, verb, names, arguments)
    elif words[:2] == ["deps", "sync"]:
        _check_trees(places, place, "deps sync", names[1:], arguments)
    if names and (verb == "create" or (verb == "exec" and arguments.has("--create"))):
        _note_create(places, place, names[0], takeover=arguments.has("--takeover"))
    if verb not in ("exec", "shell"):
        return None
    if not names and len(nested) > 1 and checkouts.tree_of(place, nested[0]):  # exec -- BRANCH CMD
        names, nested = nested[:1], nested[1:]
    tree = checkouts.tree_of(place, names[0]) if names else place
    runs = ["sh"] if verb == "shell" else nested or names[1:]
    return Command(runs, tree.root if tree else None, {}, stdin=command.stdin)


def check_hook_manager(places: Checkouts, command: Command) -> None:
    """Deny replacing the shared git hooks."""
    name, words = command.name, command.words[1:]
    verb = "".join(words[:1])
    if verb in _HOOK_MANAGERS.get(name, ()) and (place := places.at(command.cwd)):
        advice = "Ask the user to run it. To try the hooks' checks, run them yourself, then:  git commit"
        raise denials.shared_by_all(place, name, "all worktrees share the git hooks", advice)


def _check_trees(places: Checkouts, place: Place, verb: str, names: list[str], arguments: Arguments) -> None:
    """Deny a command on a tree that another agent is still working in."""
    if arguments.has("--all"):
        # The command itself passes over other owners' trees. It knows nothing of claims.
        unowned = (each for each in checkouts.linked(place) if each.tree and not each.tree.owner)
        trees: list[Place | None] = list(unowned)
    else:
        trees = [checkouts.tree_of(place, name) for name in names] or [place]
    for tree in filter(None, trees):
        if tree.shared or not places.is_off_limits(tree) or _has_finished(tree):
            continue
        advice = f"Name a tree of your own. To see who works where:  {denials.wtsafe_command(places, place, 'list')}"
        raise denials.off_limits(places, tree, f"wtsafe {verb}", advice)


def _note_create(places: Checkouts, place: Place, branch: str, *, takeover: bool) -> None:
    """A tree goes to the session that asks for it by name, unless another is still working there."""
    tree = checkouts.tree_of(place, branch)
    if tree is None or not places.is_off_limits(tree):
        places.effects.created.append(branch)
    elif takeover or _has_finished(tree):
        places.effects.taken_over.append(tree.root)
    else:
        raise denials.tree_in_use(places, tree, branch)


def _has_finished(tree: Place) -> bool:
    if tree.tree and tree.tree.idle:
        return True
    # For a tree with an owner and no claim, the command itself compares owners.
    return claims.is_finished(tree.checkout.git_dir)
