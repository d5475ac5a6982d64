"""Which git commands change a checkout, discard its work, or move a tree off its branch."""

import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.agents.rules import checkouts, denials, files, refs, stash
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.rules.effects import Discard
from wtsafe.agents.shell.command import Arguments, Command, enter, resolve
from wtsafe.agents.shell.syntax import UNKNOWN

_MAX_GIT_FILE = 64 << 20  # bytes read of the index or of packed-refs
_DRY = ("-n", "--dry-run")
# Commands that change the checkout, unless they have one of these options.
_CHANGING: dict[str, tuple[str, ...]] = {
    "absorb": _DRY,
    "add": _DRY,
    "am": ("--show-current-patch",),
    "checkout": (),
    "checkout-index": ("--prefix", "--temp"),
    "cherry-pick": (),
    "clean": _DRY,
    "commit": ("--dry-run",),
    "filter-branch": (),
    "filter-repo": ("--analyze", "--dry-run"),
    "history": ("--dry-run",),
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
    "flow": ("", "version", "config", "log"),
    "bisect": ("", "log", "visualize", "view", "terms", "help"),
    "sparse-checkout": ("", "list", "check-rules"),
    "stash": ("list", "show", "create"),
    "subtree": ("", "split", "push"),
    "submodule": ("", "status", "summary", "foreach", "init", "sync"),
}
# Options that beat `-c pull.ff=only`.
_NOT_ONLY_FORWARD = ("--ff", "--no-ff", "-r", "--rebase", "--no-rebase")
_INDEX_ONLY = ("add", "read-tree", "update-index")
# After these, the tree may have no changes left.
_CLEARING = ("checkout", "clean", "commit", "reset", "restore", "switch")
# Commands that write a file of the user's choice, with the options that name it.
_OUTPUT = {
    "archive": ("-o", "--output"),
    "checkout-index": ("--prefix",),
    "cliff": ("-o", "--output", "-p", "--prepend"),
    "diff": ("--output",),
    "format-patch": ("-o", "--output-directory"),
}
_VALUED = {
    "archive": _OUTPUT["archive"],
    "cliff": _OUTPUT["cliff"],
    "clone": ("-b", "--branch", "--depth", "-o", "--origin", "-c", "--filter", "--reference", "-j"),
    "init": ("-b", "--initial-branch"),
    "config": ("-f", "--file", "--type"),
    "format-patch": _OUTPUT["format-patch"],
    "apply": ("--directory",),
    "merge-file": ("-L",),
    "pull": ("-s", "-X", "--depth"),
    "push": ("-o", "--push-option"),
    "replay": ("--onto", "--advance", "--revert", "--ref"),
    "restore": ("-s", "--source"),
    "branch": ("-u", "--set-upstream-to"),
    "checkout": ("-b", "-B", "--orphan"),
    "clean": ("-e", "--exclude"),
    "commit": ("-m", "--message", "-F", "--file", "-C", "-c"),
    "merge": ("-m", "-F", "-s", "-X"),
    "rebase": ("--onto", "-x", "--exec", "-s", "--strategy", "-X", "--strategy-option"),
    "stash": ("-m", "--message"),
    "switch": ("-c", "-C", "--create", "--force-create", "--orphan"),
    "subtree": ("-P", "--prefix", "-m"),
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
            places.planned.append(str(layout.real_path(path)))
    if output := _output(verb, arguments):
        files.check_write(places, cwd, output, "writing")
    for place in filter(None, map(places.at, dict.fromkeys(folders))):
        if places.is_off_limits(place):
            _check_off_limits(places, place, verb, arguments)
        else:
            _check_own(places, place, cwd, verb, arguments)
        _check_other_checkouts(places, cwd, verb, arguments)
        refs.check(places, place, verb, arguments, command.stdin)


def _output(verb: str, arguments: Arguments) -> str | None:
    """The file or folder that the command writes, beside what it does to a repository."""
    operands = arguments.operands
    if named := arguments.get(*_OUTPUT.get(verb, ())):
        return named
    if verb == "format-patch" and not arguments.has("--stdout", "--output"):
        return "."
    if verb == "bundle" and operands[:1] == ["create"] and operands[1:2] != ["-"]:
        return "".join(operands[1:2])
    if verb == "merge-file" and not arguments.has("-p", "--stdout", "--object-id"):
        return "".join(operands[:1])
    if verb == "config" and refs.key_changed(arguments):
        return arguments.get("-f", "--file")
    if verb == "apply" and not arguments.has("--check", "--stat"):
        return arguments.get("--directory")
    if verb == "worktree" and operands[:1] == ["move"]:
        return "".join(operands[2:3])
    if verb == "clone" and operands:
        return operands[1] if len(operands) > 1 else "."
    return operands[0] if verb == "init" and operands else None


def _check_own(places: Checkouts, place: Place, cwd: str | None, verb: str, arguments: Arguments) -> None:
    """In a checkout that the caller may change: keep it on its branch, and note what the command does."""
    effects = places.effects
    if verb == "stash":
        stash.check(places, place, cwd, arguments)
    elif place.tree and place.tree.branch and _leaves_branch(place, cwd, verb, arguments):
        raise denials.off_branch(places, place, f"git {verb}", place.tree.branch)
    if not _changes(place, verb, arguments):
        return
    places.may_change(place)
    if verb in _CLEARING:
        effects.cleared.append(place.root)
    if place.tree is None:
        return
    if verb == "branch":
        effects.renamed.append(place.root)
    elif discard := _discard(place, cwd, verb, arguments):
        effects.discards.append(discard)


def _discard(place: Place, cwd: str | None, verb: str, arguments: Arguments) -> Discard | None:
    """What the command throws away, if it is one that does."""
    operands = arguments.operands
    whole = Discard(place.root, place.root, verb, "tracked", [])
    if verb == "reset" and arguments.has("--hard"):
        return whole._replace(new_tip="".join(operands[:1]))
    if verb in ("checkout", "switch") and arguments.has("-f", "--force", "--discard-changes"):
        return whole
    if verb == "clean":
        whole = whole._replace(
            files="ignored" if arguments.has("-x", "-X") else "untracked",
            repositories=sum(flag in ("-f", "--force") for flag in arguments.flags) > 1,
        )
        paths = operands or ["."]
    elif verb == "restore":
        if arguments.has("-S", "--staged") and not arguments.has("-W", "--worktree"):
            return None
        paths = operands
    elif verb == "checkout" or (verb == "rm" and arguments.has("-f", "--force")):
        # A commit among them matches no file, which does no harm.
        paths = arguments.after_dashes or operands
    else:
        return None
    if cwd is None or UNKNOWN in "".join(paths) or not layout.real_path(cwd).is_relative_to(place.root):
        return whole
    return whole._replace(cwd=cwd, paths=paths)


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
        catches_up = verb == "pull" and _pulls_upstream(place, arguments)
        if catches_up or (verb in ("pull", "merge") and only_fast_forwards):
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


def _pulls_upstream(place: Place, arguments: Arguments) -> bool:
    """Whether this `git pull` only brings the protected branch up to date, which the guard allows."""
    protected = place.policy.protected
    remote, *branches = arguments.operands or [""]
    if remote.startswith((".", "/")) or branches not in ([], [protected]):
        return False
    # These leave changes in the checkout, or take other agents' out of it for a while.
    return place.head() in (protected, None) and not arguments.has("--squash", "--no-commit", "--autostash")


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
    if verb == "submodule" and operands[:1] == ["foreach"]:
        words = " ".join(operands[1:]).split()
        return words[:1] == ["git"] and "".join(words[1:2]) in _CHANGING
    if verb in _READING_VERBS:
        return (operands[0] if operands else "") not in _READING_VERBS[verb]
    if verb == "lfs":
        changes_patterns = len(operands) > 1 and operands[0] in ("track", "untrack")
        return changes_patterns or operands[:2] == ["migrate", "import"]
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


def _check_other_checkouts(places: Checkouts, cwd: str | None, verb: str, arguments: Arguments) -> None:
    """Deny removing or moving another agent's worktree."""
    operands = arguments.operands
    if verb == "worktree" and len(operands) > 1 and operands[0] in ("remove", "move", "unlock"):
        other = places.at(enter(cwd, operands[1]))
        if not os.path.lexists(resolve(cwd, operands[1]) or "") and (here := places.at(cwd)):
            # Git also takes the last part of a worktree's path.
            named = (each for each in checkouts.linked(here) if each.root.endswith(f"/{operands[1]}"))
            other = next(named, None)
        if other and not other.shared and places.is_off_limits(other):
            raise denials.off_limits(places, other, f"git worktree {operands[0]}")


def _leaves_branch(place: Place, cwd: str | None, verb: str, arguments: Arguments) -> bool:
    assert place.tree
    branch, operands = place.tree.branch, arguments.operands
    staying = (branch, "HEAD", "@")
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
