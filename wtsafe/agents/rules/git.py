"""Which git commands change a checkout, move a tree off its branch, or take from the shared stash."""

import os
from pathlib import Path
from typing import NamedTuple

from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.shell.command import Arguments, Command, enter, resolve
from wtsafe.agents.shell.syntax import UNKNOWN

_MAX_GIT_FILE = 64 << 20  # bytes read of the index or of packed-refs
_DRY = ("-n", "--dry-run")
# Commands that change the checkout, unless they have one of these options.
_CHANGING: dict[str, tuple[str, ...]] = {
    "add": _DRY,
    "am": ("--show-current-patch",),
    "checkout": (),
    "checkout-index": ("--prefix", "--temp"),
    "cherry-pick": (),
    "clean": _DRY,
    "commit": ("--dry-run",),
    "filter-branch": (),
    "filter-repo": ("--analyze", "--dry-run"),
    "merge": (),
    "mergetool": (),
    "mv": _DRY,
    "pull": ("--dry-run",),
    "read-tree": (*_DRY, "--index-output"),
    "rebase": ("--show-current-patch",),
    "reset": (),
    "restore": (),
    "revert": (),
    "rm": _DRY,
    "stage": _DRY,
    "switch": (),
    "update-index": ("--refresh", "--really-refresh"),
}
# Commands that change it, unless their first operand is one of these. "" stands for none.
_READING_VERBS = {
    "bisect": ("", "log", "visualize", "view", "terms", "help"),
    "sparse-checkout": ("", "list", "check-rules"),
    "stash": ("list", "show", "create"),
    "submodule": ("", "status", "summary", "foreach", "init", "sync"),
}
# Options that beat `-c pull.ff=only`.
_NOT_ONLY_FORWARD = ("--ff", "--no-ff", "-r", "--rebase", "--no-rebase")
_INDEX_ONLY = ("add", "read-tree", "update-index")
_VALUED = {
    "checkout": ("-b", "-B", "--orphan"),
    "clean": ("-e", "--exclude"),
    "commit": ("-m", "--message", "-F", "--file", "-C", "-c"),
    "merge": ("-m", "-F", "-s", "-X"),
    "rebase": ("--onto", "-x", "--exec", "-s", "--strategy", "-X", "--strategy-option"),
    "stash": ("-m", "--message"),
    "switch": ("-c", "-C", "--create", "--force-create", "--orphan"),
    "symbolic-ref": ("-m",),
    "update-ref": ("-m",),
    "worktree": ("-b", "-B", "--reason"),
}


class _GitCall(NamedTuple):
    """A git command line, with git's own options applied."""

    verb: str
    arguments: Arguments  # those after the verb
    cwd: str | None  # after any `-C`
    folders: list[str | None]  # its git folder and its work tree


def check(places: Checkouts, command: Command) -> None:
    """Raise a Denial if this git command is not allowed."""
    verb, arguments, cwd, folders = _parse(command)
    if arguments.has("-h", "--help"):
        return
    if verb in _INDEX_ONLY and command.env.get("GIT_INDEX_FILE") and not arguments.has("-u"):
        return
    if verb == "worktree" and len(arguments.operands) > 1 and arguments.operands[0] == "add":
        path = resolve(cwd, arguments.operands[1])
        if path and not os.path.lexists(path):
            places.planned.append(os.path.realpath(path))
    for place in filter(None, map(places.at, folders)):
        if places.is_off_limits(place):
            _check_off_limits(places, place, verb, arguments)
        elif verb == "stash":
            _check_stash(place, arguments)
        elif place.tree and place.tree.branch and _leaves_branch(place, cwd, verb, arguments):
            raise denials.off_branch(places, place, f"git {verb}", place.tree.branch)
        _check_other_checkouts(places, place, cwd, verb, arguments)


def check_gh(places: Checkouts, command: Command) -> None:
    if command.words[1:3] == ["pr", "checkout"] and (place := places.at(command.cwd)):
        if places.is_off_limits(place):
            raise denials.off_limits(places, place, "gh pr checkout")
        if place.tree and place.tree.branch:
            raise denials.off_branch(places, place, "gh pr checkout", place.tree.branch)


def target_folders(command: Command) -> list[str | None]:
    """The folders that a git command acts on."""
    return _parse(command).folders


def _parse(command: Command) -> _GitCall:
    cwd = command.cwd
    verb = ""
    given = {"--git-dir": command.env.get("GIT_DIR"), "--work-tree": command.env.get("GIT_WORK_TREE")}
    settings = []
    rest = iter(command.words[1:])
    for word in rest:
        name, equals, value = word.partition("=")
        if word == "-C":
            cwd = enter(cwd, next(rest, UNKNOWN))
        elif name in given:
            given[name] = value if equals else next(rest, UNKNOWN)
        elif word in ("-c", "--namespace", "--config-env"):
            settings.append(next(rest, "").lower())
        elif not word.startswith("-") or word in ("--help", "-h"):
            verb = word
            break
    words = list(rest)
    if f"{verb}.ff=only" in settings and not Arguments(words).has(*_NOT_ONLY_FORWARD):
        words.insert(0, "--ff-only")
    folders = [enter(cwd, folder or ".") for folder in given.values()]
    return _GitCall(verb, Arguments(words, _VALUED.get(verb, ())), cwd, folders)


def _check_off_limits(places: Checkouts, place: Place, verb: str, arguments: Arguments) -> None:
    """Deny a change to the shared checkout or another owner's tree, with the advice that fits the verb."""
    if not _changes(place, verb, arguments):
        return
    advice = ""
    if place.shared:
        protected = place.policy.protected
        land = f"Put a branch on {protected} with:  {denials.wtsafe_command(places, place, 'land', 'BRANCH')}"
        only_fast_forwards = arguments.has("--ff-only") and not arguments.has("--squash")
        if verb in ("pull", "merge") and only_fast_forwards:
            detached = place.head() == ""
            if not detached:
                return
            advice = f"It is detached, so that would not move {protected}. {land}"
        elif _puts_back(verb, arguments, protected):
            return
        elif verb == "pull":
            advice = "Bring it up to date with:  git pull --ff-only"
        elif verb == "merge":
            advice = land
        elif verb in ("commit", "add") and places.at(places.cwd) == place:
            carry = denials.create_command(places, place, "my-branch", "--carry")
            advice = f"Move your changes to a tree of your own:  {carry}"
    raise denials.off_limits(places, place, f"git {verb}", advice)


def _puts_back(verb: str, arguments: Arguments, protected: str) -> bool:
    """Whether it only puts the shared checkout back in order, as the guard's own messages advise."""
    if verb in ("checkout", "switch"):
        return arguments.operands == [protected] and set(arguments.options) <= {"-q", "--quiet"}
    if verb == "reset":
        return arguments.has("--merge") and arguments.operands in ([], ["HEAD"])
    return arguments.has("--abort", "--quit")


def _changes(place: Place, verb: str, arguments: Arguments) -> bool:
    """Whether this git command changes the checkout's files, index or HEAD."""
    operands = arguments.operands
    if verb == "checkout" and not (operands or arguments.options):
        return False  # it only lists the changes
    if verb in _CHANGING:
        return not arguments.has(*_CHANGING[verb])
    if verb in _READING_VERBS:
        return (operands[0] if operands else "") not in _READING_VERBS[verb]
    if verb == "apply":
        return arguments.has("--apply") or not arguments.has("--check", "--stat", "--numstat", "--summary")
    if verb == "symbolic-ref":
        return len(operands) > 1 and operands[0] == "HEAD"
    if verb == "update-ref":
        return operands[:1] == ["HEAD"]
    return verb == "branch" and _renames(arguments, place.head())


def _renames(arguments: Arguments, branch: str | None) -> bool:
    """Whether `git branch` with these arguments gives `branch`, the current one, another name."""
    names = arguments.operands
    if not names or not arguments.has("-m", "-M", "--move"):
        return False
    if names[-1] == branch:
        return False
    return len(names) == 1 or names[0] == branch


def _check_other_checkouts(
    places: Checkouts, place: Place, cwd: str | None, verb: str, arguments: Arguments
) -> None:
    """Deny what changes another checkout from here: removing a worktree, or moving the protected branch."""
    operands = arguments.operands
    if verb == "worktree" and len(operands) > 1 and operands[0] in ("remove", "move"):
        other = places.at(enter(cwd, operands[1]))
        if other and not other.shared and places.is_off_limits(other):
            raise denials.off_limits(places, other, f"git worktree {operands[0]}")
    elif verb == "update-ref" and operands[:1] == [f"refs/heads/{place.policy.protected}"]:
        shared = checkouts.shared_checkout(place)
        if shared and shared.head() in (place.policy.protected, None):
            land = denials.wtsafe_command(places, place, "land", "BRANCH")
            raise denials.off_limits(places, shared, "git update-ref", f"Move its branch with:  {land}")


def _leaves_branch(place: Place, cwd: str | None, verb: str, arguments: Arguments) -> bool:
    assert place.tree
    branch, operands = place.tree.branch, arguments.operands
    staying = (branch, "HEAD", "@")
    if verb == "branch":
        # Tools that make their own worktrees ask the agent to name the branch.
        return not place.tree.adopted and _renames(arguments, branch)
    if verb == "symbolic-ref":
        return operands[:1] == ["HEAD"] and operands[1:] not in ([], [f"refs/heads/{branch}"])
    if verb == "rebase":
        return len(operands) == 2 and operands[1] not in staying and UNKNOWN not in operands[1]
    if verb not in ("checkout", "switch"):
        return False
    if (new := arguments.get(*_VALUED[verb])) is not None:
        return new != branch
    # It is off its branch already: bisecting, rebasing, or on its way back.
    if place.head() not in (branch, None):
        return False
    if arguments.has("--detach", "-d"):
        return True
    if len(operands) != 1 or operands[0] in staying or UNKNOWN in operands[0]:
        return False
    if verb == "switch":
        return True
    takes_files = arguments.after_dashes or arguments.has("-p", "--patch", "--pathspec-from-file")
    return not takes_files and _is_revision(place, cwd, operands[0])


def _is_revision(place: Place, cwd: str | None, word: str) -> bool:
    """Whether `git checkout WORD` means a commit, and not a file."""
    common = place.checkout.common_dir
    if word.startswith((".", "/", ":")) or word.endswith("/") or len(word) > 255:
        return False
    if _names_a_ref(common, word):
        return True
    if os.path.lexists(resolve(cwd, word) or ""):
        return False
    # A file that was deleted is still in the index. The rest is a commit, or a branch yet to be fetched.
    index = checkouts.read_file(place.checkout.git_dir / "index", _MAX_GIT_FILE)
    in_index = f"{word}\0" in index or f"{word}/" in index
    if in_index and word != "-":
        return False
    if "*" in word:
        return False
    # An extension suggests a file, except in a name such as release/1.x.
    extension = os.path.splitext(word)[1][1:]
    return extension == "x" or not extension.isalpha()


def _names_a_ref(common_dir: Path, word: str) -> bool:
    """Whether `word` is the full or short name of a loose or packed ref."""
    prefixes = ["", "refs/heads/", "refs/tags/", "refs/remotes/", "refs/remotes/origin/"]
    if os.path.isdir(common_dir / "refs/remotes"):
        prefixes += [f"refs/remotes/{name}/" for name in os.listdir(common_dir / "refs/remotes")]
    packed = checkouts.read_file(common_dir / "packed-refs", _MAX_GIT_FILE)
    for prefix in prefixes:
        ref = prefix + word
        if not ref.startswith("refs/"):
            continue
        if os.path.isfile(common_dir / ref) or f" {ref}\n" in packed:
            return True
    return False


def _check_stash(place: Place, arguments: Arguments) -> None:
    """Deny taking a stash entry that may be another agent's: all worktrees share one stash."""
    verb, name, *_ = [*arguments.operands, "", ""]
    if verb not in ("pop", "apply", "drop", "clear", "branch"):
        return
    position = name.removeprefix("stash").removeprefix("@{").removesuffix("}") or "0"
    by_position = position.isascii() and position.isdigit() and len(position) < 5
    entries = _stash_entries(place)
    ours = by_position and int(position) < len(entries) and entries[int(position)]
    # Another agent may push an entry between this look and the command. Only `pop` is past undoing then.
    if verb in ("apply", "drop") and (ours or not by_position):
        return
    raise denials.stash(place, f"git stash {verb}", next(filter(None, entries), ""))


def _stash_entries(place: Place) -> list[str]:
    """The stash, newest first: the ID of each entry that was made on this place's branch, else ""."""
    marks = (f"\tWIP on {place.head()}: ", f"\tOn {place.head()}: ")
    reflog = checkouts.read_file(place.checkout.common_dir / "logs/refs/stash")
    *lines, _after_last_line = reflog.split("\n")
    entries = []
    for line in reversed(lines):
        if any(mark in line for mark in marks):
            _old_id, new_id, *_ = line.split(" ")
            entries.append(new_id[:12])
        else:
            entries.append("")
    return entries
