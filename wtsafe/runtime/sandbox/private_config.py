"""The confined command's copy of git's config: how it leads git to the ref hook, and what is copied back."""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from wtsafe.git import gateway
from wtsafe.git.repository import Repository
from wtsafe.guard import wiring
from wtsafe.layout import GitView

_EVENT = "reference-transaction"
# Without preciousObjects, `git prune` would delete the stashes that it can't see.
_NO_COLLECTING = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[extensions]\n\tpreciousObjects = true\n"
_UPSTREAM_KEY = re.compile(r"branch\.(.*)\.(remote|merge)")


def write(view: GitView, settings: Mapping[str, str]) -> None:
    """While the view is being built. `settings` are the repository's, from every file."""
    added = f"\n{_NO_COLLECTING}"
    if gateway.version() >= wiring.CONFIG_HOOKS_SINCE:
        command = wiring.quoted(shlex.quote(str(view.ref_hook)))
        added += f'[hook "wtsafe-confine"]\n\tevent = {_EVENT}\n\tcommand = {command}\n'
    else:
        # Last, so that it beats a `core.hooksPath` that is set later, in the section above.
        added += f"[include]\n\tpath = {wiring.quoted(str(view.hooks_path_config))}\n"
        slot = view.common_dir / "hooks" / _EVENT
        # `pre-commit install` refuses to work with a `core.hooksPath`, so set one only if need be.
        if os.path.lexists(slot) or "core.hookspath" in settings:
            view.hooks_path_config.write_bytes(wiring.hooks_path_setting(str(view.dispatchers)))
        else:
            slot.write_bytes(view.ref_hook.read_bytes())
            slot.chmod(0o755)
    view.config.write_bytes((view.read_only / "config").read_bytes() + os.fsencode(added))
    # Git puts its lock file beside the link's target, where it can write.
    (view.common_dir / "config").symlink_to(view.config.relative_to(view.common_dir))


class ConfigKeeper:
    """Outside: follows the changes to one view's config."""

    def __init__(self, repo: Repository, root: Path) -> None:
        """`root` leads to the namespace's `/`."""
        self.repo = repo
        self.view = GitView(root / repo.common_dir.relative_to("/"))
        self._text = self.view.config.read_bytes()
        self._upstreams = _upstreams_in(repo.settings)

    def keep_hook_in_force(self) -> None:
        """For an older git, after a hook manager has set `core.hooksPath`. It starts no process, to be quick."""
        if self.view.hooks_path_config.exists():
            return
        if re.search(rb"(?im)^\s*hookspath\s*=", self.view.config.read_bytes()):
            dispatchers = GitView(self.repo.common_dir).dispatchers
            self.view.hooks_path_config.write_bytes(wiring.hooks_path_setting(str(dispatchers)))

    def copy_back(self, own_refs: Collection[str]) -> None:
        """Give the real config the upstreams that the command has set or unset for these branches."""
        text = self.view.config.read_bytes()
        if text == self._text:
            return
        listing = self.repo.git.fields("config", "-z", "--file", str(self.view.config), "--list")
        now = _upstreams_in(dict(field.partition("\n")[::2] for field in listing))
        for key in sorted({*now, *self._upstreams}):
            branch = key.removeprefix("branch.").rpartition(".")[0]
            if now.get(key) == self._upstreams.get(key) or f"refs/heads/{branch}" not in own_refs:
                continue
            change = ("--replace-all", key, now[key]) if key in now else ("--unset-all", key)
            with self.repo.admin_lock():
                self.repo.git.run("config", *change, check=key in now, retry=True, own_process_group=True)
        self._text, self._upstreams = text, now

    def copy_in(self, branch: str, settings: Mapping[str, str]) -> None:
        """Give the private config the upstream of a branch that has just been created outside."""
        for key in (f"branch.{branch}.remote", f"branch.{branch}.merge"):
            if key in settings:
                self.repo.git("config", "--file", str(self.view.config), key, settings[key], retry=True)


def _upstreams_in(settings: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if _UPSTREAM_KEY.fullmatch(key)}
