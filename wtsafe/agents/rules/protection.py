"""Taking wtsafe's protection away without wtsafe: its program, its timer, or its hooks in a tool's settings."""

import os
import re
from pathlib import Path

from wtsafe.agents.rules import checkouts, denials
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.agents.shell.command import Arguments, Command

# Programs that can remove wtsafe or its timer, with the words that make them do so.
_REMOVERS = {
    "brew": {"uninstall", "remove"},
    "launchctl": {"bootout", "unload", "remove", "disable"},
    "pip": {"uninstall"},
    "pip3": {"uninstall"},
    "pipx": {"uninstall"},
    "systemctl": {"stop", "disable", "mask"},
    "uv": {"uninstall"},
}
_TIMER_FILE = r"/(systemd/user|LaunchAgents)/[^/]*wtsafe"
_SETTINGS_FOLDERS = (".claude", ".codex", ".cursor", ".gemini")
_SETTINGS_FILES = ("settings.json", "settings.local.json", "hooks.json", "wtsafe.js")
_OUR_HOOK = r"""wtsafe(['", ]+)hook\b"""
# These change a part of a file, and leave the rest.
_EDITORS = ("chmod", "chown", "gsed", "jq", "node", "perl", "python", "python3", "sed", "touch")


def check(places: Checkouts, command: Command) -> None:
    """Deny removing wtsafe or its watchdog, and note what the command does to text that holds them."""
    name, words = command.name, command.words[1:]
    names_us = any("wtsafe" in word for word in words)
    if name in _EDITORS:
        text = " ".join([*words, command.stdin])
        if any(file in text for file in _SETTINGS_FILES):
            places.effects.keeps_hooks = not re.search(r"(?i)hooks\b(?!\.json)|\bwtsafe\b|ToolUse", text)
    if names_us and (
        name in ("awk", "sed") or (name in ("egrep", "grep", "rg") and "-v" in Arguments(words).options)
    ):
        places.effects.filters_us_out = True
    if name == "crontab":
        removes_us = _drops_timer(places, Arguments(words, ("-u",)))
    elif name in ("rm", "mv", "unlink"):
        removes_us = names_us and any(re.search(_TIMER_FILE, word) for word in words)
    else:
        removes_us = names_us and not _REMOVERS.get(name, set()).isdisjoint(words)
    if removes_us and (place := places.at(places.cwd)):
        raise denials.for_people(places, place, name)


def _drops_timer(places: Checkouts, crontab: Arguments) -> bool:
    effects = places.effects
    if crontab.has("-l"):
        effects.listed_crontab = True
        effects.filters_us_out = False
        return False
    if crontab.options.keys() - {"-u"}:
        return crontab.has("-r")
    if effects.listed_crontab:
        return effects.filters_us_out
    # A file may hold the old table, from an earlier call.
    return crontab.operands in ([], ["-"], ["/dev/null"])


def has_our_hook(text: str) -> bool:
    return "wtsafe" in text and re.search(_OUR_HOOK, text) is not None


def check_settings(places: Checkouts, path: str, what: str) -> None:
    """Deny replacing or removing `path`, if an agent tool finds wtsafe's hooks there."""
    name = os.path.basename(path)
    if name in _SETTINGS_FILES:
        files = [Path(path)]
    elif name in _SETTINGS_FOLDERS and what.startswith(("removing", "moving")):
        files = [Path(path, file) for file in _SETTINGS_FILES]
    else:
        return
    here = places.at(places.cwd)
    if here is None or places.effects.keeps_hooks:
        return
    for file in files:
        # A backup elsewhere is nobody's settings.
        is_in_use = (
            file.parent.name in (*_SETTINGS_FOLDERS, "plugins") or str(file.parent) in os.environ.values()
        )
        if is_in_use and file.is_file() and has_our_hook(checkouts.read_file(file)):
            raise denials.hooks_lost(here, what)
