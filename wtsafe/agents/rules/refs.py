"""What all worktrees share in git: the branches, here and on the remote, the settings and the hooks."""

from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts, Place
from wtsafe.agents.shell.command import Arguments

_FORCE = ("-f", "--force", "--force-with-lease")
_DELETE = ("-d", "-D", "--delete")
_MOVE = ("-m", "-M", "--move")
# Settings that turn the guard off, or break every checkout.
_VITAL_SETTINGS = ("core.hookspath", "core.bare", "core.worktree", "core.sparsecheckout", "extensions.")
_CONFIG_CHANGES = ("--unset", "--unset-all", "--remove-section", "--rename-section")
_OTHER_CONFIG_FILE = ("--worktree", "--file", "-f")
_AT_ONCE = ("now", "all")
_ASK = "Leave it, or ask the user. To see who works here:  wtsafe list"


def check(places: Checkouts, place: Place, verb: str, arguments: Arguments, stdin: str) -> None:
    """Raise a Denial if this git command changes what other agents depend on."""
    if arguments.has("--dry-run") or (verb in ("push", "prune", "fetch") and arguments.has("-n")):
        return
    what = f"git {verb}"
    if harm := _harm_to_all(place, verb, arguments):
        raise denials.shared_by_all(place, what, *harm)
    if verb == "push":
        _check_push(places, place, arguments)
        return
    for ref in _refs_changed(verb, arguments, stdin, place.policy.protected):
        if ref.startswith(("refs/stash", "refs/wtsafe/")):
            raise denials.shared_by_all(place, what, f"{ref} holds other agents' saved work", _ASK)
        check_branch(places, place, what, ref)


def check_branch(places: Checkouts, place: Place, what: str, ref: str) -> None:
    """Deny changing the protected branch, or the branch of another agent's tree."""
    branch = ref.removeprefix("refs/heads/")
    if branch == place.policy.protected:
        shared = checkouts.shared_checkout(place)
        if shared and shared.head() in (branch, None):
            land = denials.wtsafe_command(places, place, "land", "BRANCH")
            raise denials.off_limits(places, shared, what, f"Move its branch with:  {land}")
        return
    other = checkouts.tree_of(place, branch)
    if other and places.is_off_limits(other):
        raise denials.other_branch(places, other, what, branch)


def _refs_changed(verb: str, arguments: Arguments, stdin: str, protected: str) -> list[str]:
    """The refs that the command moves, deletes or checks out a second time."""
    operands = arguments.operands
    if verb == "branch":
        if arguments.has("-r", "--remotes"):
            return []
        if arguments.has(*_DELETE, *_MOVE):
            return operands
        if arguments.has("-u", "--set-upstream-to", "--unset-upstream"):
            return [name for name in operands if name != protected]
        if arguments.has("-C"):
            return operands[-1:]
        return operands[:1] if arguments.has(*_FORCE) else []
    if verb == "update-ref":
        commands = [line.split() for line in stdin.splitlines()] if arguments.has("--stdin") else []
        named = [words[1] for words in commands if len(words) > 1 and words[0] in ("update", "delete")]
        return _full_names(operands[:1] + named)
    if verb == "symbolic-ref":
        return _full_names(operands[:2]) if len(operands) > 1 and operands[0] != "HEAD" else []
    if verb == "refs" and operands[:1] in (["update"], ["delete"], ["rename"]):
        return _full_names(operands[1:3] if operands[0] == "rename" else operands[1:2])
    if verb == "reflog" and operands[:1] in (["delete"], ["expire"], ["drop"]):
        return ["refs/stash" for name in operands[1:] if name.removeprefix("refs/").startswith("stash")]
    if verb in ("fetch", "pull"):
        # Without a force, git itself keeps to a fast-forward of a branch that is not checked out.
        forced = arguments.has("-u", "--update-head-ok", *_FORCE) or operands[:1] == ["."]
        return [spec.partition(":")[2] for spec in operands[1:] if forced or spec.startswith("+")]
    if verb == "replay" and arguments.get("--ref-action") != "print":
        target = arguments.get("--advance", "--revert", "--ref")
        return [target] if target else [word.rpartition("..")[2] for word in operands]
    if verb == "filter-branch":
        return [word.rpartition("..")[2] for word in operands]
    if verb == "worktree" and operands[:1] == ["add"]:
        if reset := arguments.get("-B"):
            return [reset]
        attaches = arguments.has(*_FORCE) and not arguments.has("-b", "-d", "--detach")
        return operands[2:3] if attaches else []
    if verb in ("checkout", "switch") and arguments.has("--ignore-other-worktrees"):
        return operands[:1]
    return []


def _full_names(words: list[str]) -> list[str]:
    return [word for word in words if word.startswith("refs/")]


def _check_push(places: Checkouts, place: Place, arguments: Arguments) -> None:
    forced = arguments.has(*_FORCE)
    if arguments.has("--mirror", "--prune") or (forced and arguments.has("--all", "--branches")):
        advice = "Push your own branch alone:  git push origin HEAD"
        raise denials.shared_by_all(place, "git push", "it overwrites other agents' branches", advice)
    remote, *specs = arguments.operands or [""]
    for spec in specs or ["HEAD"]:
        source, colon, target = spec.removeprefix("+").partition(":")
        source = (place.head() or "") if source in ("HEAD", "@") else source.removeprefix("refs/heads/")
        target = target.removeprefix("refs/heads/") if colon else source
        loses_commits = forced or spec.startswith("+") or not source or arguments.has(*_DELETE)
        if target == place.policy.protected and remote != ".":
            if loses_commits:
                land = denials.wtsafe_command(places, place, "land", "BRANCH")
                cause = f"every agent builds on the remote's {target}"
                raise denials.shared_by_all(place, "git push", cause, f"Add to it with:  {land}")
        # Publishing a branch as it is takes nothing from its agent.
        elif loses_commits or source != target:
            check_branch(places, place, "git push", target)


def _harm_to_all(place: Place, verb: str, arguments: Arguments) -> tuple[str, str] | None:
    """Why this command hurts every worktree, and what to do instead."""
    operands = arguments.operands
    if _rewrites_every_branch(verb, arguments):
        advice = f"Rewrite your own branch alone:  git rebase -i {place.policy.protected}"
        return "it rewrites every branch that holds those commits, other agents' too", advice
    if _prunes_at_once(verb, arguments):
        return "it deletes objects and logs that other agents still need", "Tidy up safely with:  git gc"
    if verb == "config" and (key := _vital_setting_changed(arguments)):
        advice = f"Set it for one command:  git -c {key}=VALUE COMMAND"
        return f"{key} is a setting of all worktrees", advice
    if verb == "remote" and len(operands) > 1 and operands[0] in ("remove", "rm", "rename", "set-url"):
        upstream = place.policy.upstream or "refs/remotes/origin/"
        if upstream.startswith(f"refs/remotes/{operands[1]}/"):
            return f"all worktrees use the remote {operands[1]}", "Add another:  git remote add NAME URL"
    if verb == "lfs" and _replaces_hooks(arguments):
        return "all worktrees share the git hooks", _ASK
    if verb == "replace" and operands and not arguments.has("-l", "--list", "-d", "--delete"):
        return "it changes the history that all worktrees see", _ASK
    if verb == "refs" and operands[:1] == ["migrate"]:
        return "it rewrites the refs of all worktrees", _ASK
    return None


def _replaces_hooks(lfs: Arguments) -> bool:
    if lfs.has("--skip-repo"):
        return False
    if lfs.operands == ["uninstall"]:
        return True
    return lfs.operands in (["install"], ["update"]) and lfs.has("-f", "--force")


def _rewrites_every_branch(verb: str, arguments: Arguments) -> bool:
    if verb == "lfs":
        migrates = arguments.operands[:2] in (["migrate", "import"], ["migrate", "export"])
        return migrates and arguments.has("--everything")
    if verb == "history":
        return bool(arguments.operands) and arguments.get("--update-refs") != "head"
    if verb == "filter-repo":
        return not arguments.has("--analyze", "--refs", "--target", "--version")
    if verb == "filter-branch":
        return bool({"--all", "--branches"}.intersection(arguments.after_dashes)) or arguments.has("--all")
    if verb == "replay":
        return (
            arguments.has("--contained", "--all", "--branches") and arguments.get("--ref-action") != "print"
        )
    return False


def _prunes_at_once(verb: str, arguments: Arguments) -> bool:
    if verb == "gc":
        return arguments.get("--prune") in _AT_ONCE
    if verb == "prune":
        return (arguments.get("--expire") or "now") in _AT_ONCE
    if verb == "reflog" and arguments.has("--all"):
        expiry = arguments.get("--expire", "--expire-unreachable")
        return arguments.operands[:1] == ["drop"] or expiry in _AT_ONCE
    return False


def _vital_setting_changed(arguments: Arguments) -> str:
    key = "" if arguments.has(*_OTHER_CONFIG_FILE) else key_changed(arguments)
    is_vital = key.lower().startswith(_VITAL_SETTINGS) or key in (
        "core",
        "remote.origin",
        "remote.origin.url",
    )
    return key if is_vital else ""


def key_changed(arguments: Arguments) -> str:
    """The setting that this `git config` changes. Empty if it changes none."""
    operands = arguments.operands
    if not operands or arguments.has("--get", "--get-all", "--get-regexp"):
        return ""
    if operands[0] in ("set", "unset", "remove-section"):
        return "".join(operands[1:2])
    if operands[0] not in ("get", "list") and (len(operands) > 1 or arguments.has(*_CONFIG_CHANGES)):
        return operands[0]
    return ""
