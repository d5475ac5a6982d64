"""The three ways to make git run the guard. None touches a tracked file, or anyone else's hook.

config    Git 2.54 and later run hooks named in the config, beside all others.
slots     Small files in the free places of `.git/hooks`.
dispatch  `core.hooksPath`, for the shared checkout and the protected branch only, leads to scripts
          that run the guard and then the hook that git would have run.
"""

import os
import re
from pathlib import Path
from typing import Literal

from wtsafe import layout
from wtsafe.git import gateway
from wtsafe.git.config import is_true, list_settings
from wtsafe.git.gateway import Git
from wtsafe.git.repository import Repository
from wtsafe.guard import scripts
from wtsafe.guard.policy import Policy
from wtsafe.guard.scripts import HOOKS
from wtsafe.layout import State

Method = Literal["config", "slots", "dispatch"]

CONFIG_HOOKS_SINCE = (2, 54)
DISPATCH_FOLDER = "dispatch.d"

_FORWARDED = (
    *HOOKS,
    *("commit-msg", "post-commit", "pre-merge-commit", "post-merge", "post-rewrite", "pre-push"),
    *("pre-applypatch", "post-applypatch", "pre-auto-gc", "sendemail-validate"),
)
_RECEIVING = ("pre-receive", "update", "proc-receive", "post-receive", "post-update", "push-to-checkout")
# Merely existing, these slow git down or change what it does.
_FORWARDED_IF_USED = (
    *_RECEIVING,
    *("reference-transaction", "post-index-change"),
    *("p4-changelist", "p4-prepare-changelist", "p4-post-changelist", "p4-pre-submit"),
)
# Those for which a script that does nothing is the same as no hook.
SAFE_TO_FORWARD = sorted({*_FORWARDED, *_FORWARDED_IF_USED} - {"proc-receive", "push-to-checkout"})


def settings_file(state: State) -> Path:
    """The git config file that the repository's own includes."""
    return state.hooks / "gitconfig"


class HookSetup:
    """A repository's hook set-up as it is just now, seen from the shared checkout."""

    def __init__(self, repo: Repository, policy: Policy, shared: Path | None) -> None:
        self.repo = repo
        self.state = repo.state
        self.policy = policy
        self.shared = shared
        self.git = Git(shared) if shared else repo.git
        self.slots = repo.common_dir / "hooks"
        self.dispatchers = self.state.hooks / DISPATCH_FOLDER
        # Not the repository's settings: an install script may have changed them since those were read.
        listed = list_settings(self.git)
        self.settings = dict(listed)
        hooks_paths = [value for key, value in listed if key == "core.hookspath"]
        others = [path for path in hooks_paths if not _dispatches(path)]
        # Where git would look for hooks without the guard.
        self.theirs = self.git.folder / os.path.expanduser(others[-1]) if others else self.slots

    def reread(self) -> "HookSetup":
        """The set-up as it is now, after a change to git's config."""
        return HookSetup(self.repo, self.policy, self.shared)

    @property
    def shared_git_dir(self) -> Path:
        if self.policy.shared_admin:
            return self.repo.common_dir / "worktrees" / self.policy.shared_admin
        return self.repo.common_dir

    def methods(self) -> list[Method]:
        """The methods that can work here, best first."""
        usable: list[Method] = []
        if gateway.version() >= CONFIG_HOOKS_SINCE:
            usable.append("config")
        if self._slots_usable():
            usable.append("slots")
        usable.append("dispatch")
        return usable

    def files(self, method: Method) -> dict[Path, bytes]:
        """Every file that the guard consists of, in the order in which to write them."""
        wanted = {self.state.hooks / name: scripts.shipped(name) for name in (scripts.RULES, *HOOKS)}
        wanted[self.state.policy] = os.fsencode(self.policy.text())
        if method == "slots":
            return wanted | {self.slot(name): scripts.shipped("slot") for name in HOOKS}
        if method == "config":
            return wanted | {settings_file(self.state): _config_hooks()}
        used = [name for name in _FORWARDED_IF_USED if os.path.isfile(self.theirs / name)]
        wanted |= {self.dispatchers / name: scripts.shipped("dispatch") for name in (*_FORWARDED, *used)}
        return wanted | self._dispatch_settings(receives=any(name in _RECEIVING for name in used))

    def problems(self, method: Method) -> list[str]:
        """Why the guard is not in force by this method."""
        found = []
        for path, wanted in self.files(method).items():
            present = scripts.content(path)
            if present is None:
                found.append(f"{path} is missing")
            elif present != wanted:
                found.append(f"{path} is changed or out of date")
            elif wanted.startswith(b"#!") and not os.access(path, os.X_OK):
                found.append(f"{path} is not executable")
        return found + self.setting_problems(method)

    def diagnosis(self) -> list[str]:
        """What has happened to the guard that was installed."""
        installed = self.settings.get("wtsafe.guard", "slots")
        if installed == "dispatch" or self.dispatchers.is_dir():
            return self.problems("dispatch")
        if installed == "config" or settings_file(self.state).exists():
            if gateway.version() < CONFIG_HOOKS_SINCE:
                return ["this git is too old to run hooks from the config"]
            return self.problems("config")
        if layout.real_path(self.theirs) != layout.real_path(self.slots):
            return [f"core.hooksPath leads git to {self.theirs}, past the guard"]
        return self.problems("slots") or ["another hook manager is about to take the guard's place"]

    def setting_problems(self, method: Method) -> list[str]:
        """Why git's config doesn't lead to the guard by this method."""
        if self.settings.get("wtsafe.guard", "slots") != method:
            return ["the repository's git config does not include the guard's"]
        if method == "config":
            switches = []
            for name in HOOKS:
                # Git can turn off one configured hook, or a whole event.
                switches += [f"hook.wtsafe-{name}.enabled", f"hook.{name}.enabled"]
            return [f"{key} is off" for key in switches if not is_true(self.settings.get(key, "true"))]
        path = self.settings.get("core.hookspath", "")
        if method == "dispatch" and self.shared and not _dispatches(path):
            return [f"core.hooksPath is {path or 'unset'}, which leads git past the guard"]
        return []

    def slot(self, name: str) -> Path:
        """Where our hook goes in `.git/hooks`. The pre-commit framework's hook runs NAME.legacy, so we use that."""
        theirs = scripts.content(self.slots / name) or b""
        chains = b"File generated by pre-commit: " in theirs and os.access(self.slots / name, os.X_OK)
        return self.slots / (f"{name}.legacy" if chains else name)

    def _slots_usable(self) -> bool:
        # A linked hooks folder is usually a tracked one.
        if self.slots.is_symlink():
            return False
        # Husky takes core.hooksPath at the next install.
        if self.shared and (self.shared / ".husky").is_dir():
            return False
        if layout.real_path(self.theirs) != self.slots:
            return False
        for name in HOOKS:
            path = self.slot(name)
            if os.path.lexists(path) and not scripts.is_ours(path):
                return False
        return True

    def _dispatch_settings(self, *, receives: bool) -> dict[Path, bytes]:
        """The config files that lead git to the dispatchers. With `receives`, some hook serves pushes."""
        # A relative path survives a move of the repository. But the hooks that receive a push run in the
        # git folder, and a checkout that names its git folder in full can be moved without it.
        for_shared = str(self.dispatchers)
        if self.shared and not receives and _moves_with_git_dir(self.shared):
            for_shared = os.path.relpath(self.dispatchers, self.shared)
        on_protected = quoted(f"onbranch:{self.policy.protected}")
        in_shared = quoted(f"gitdir:{_git_dir_pattern(self.shared_git_dir)}")
        includes = (
            "[wtsafe]\n\tguard = dispatch\n"
            f"[includeIf {on_protected}]\n\tpath = gitconfig-branch\n"
            f"[includeIf {in_shared}]\n\tpath = gitconfig-shared\n"
        )
        return {
            self.state.hooks / "gitconfig-branch": hooks_path_setting(str(self.dispatchers)),
            self.state.hooks / "gitconfig-shared": hooks_path_setting(for_shared),
            settings_file(self.state): os.fsencode(includes),
        }


def hooks_path_setting(folder: str) -> bytes:
    return os.fsencode(f"[core]\n\thooksPath = {quoted(folder)}\n")


def _git_dir_pattern(git_dir: Path) -> str:
    """A glob for the end of this git folder's path, which still matches after the repository has moved."""
    ending = git_dir.parts[-1:] if git_dir.name == ".git" else git_dir.parts[-2:]
    escaped = re.sub(r"[\\*?\[]", r"\\\g<0>", "/".join(ending).lstrip("/"))
    return f"**/{escaped}"


def _config_hooks() -> bytes:
    text = "[wtsafe]\n\tguard = config\n"
    for name in HOOKS:
        # Git appends the hook's arguments.
        command = f'h=$(git rev-parse --git-common-dir)/wtsafe/hooks/{name}; test ! -f "$h" || /bin/sh "$h"'
        text += f'[hook "wtsafe-{name}"]\n\tevent = {name}\n\tcommand = {quoted(command)}\n'
    return text.encode()


def _dispatches(hooks_path: str) -> bool:
    return hooks_path.endswith(f"/wtsafe/hooks/{DISPATCH_FOLDER}")


def _moves_with_git_dir(checkout: Path) -> bool:
    dot_git = checkout / ".git"
    return not dot_git.is_symlink() and not (scripts.content(dot_git) or b"").startswith(b"gitdir: /")


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
