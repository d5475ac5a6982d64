"""The git commands that are running in a checkout, and that a move of its HEAD would mislead.

A commit that waits in its editor or a hook holds no lock, and goes to whichever branch HEAD names in the end.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from wtsafe import layout
from wtsafe.layout import Checkout
from wtsafe.system import host, locks
from wtsafe.system.busy import Worker

if TYPE_CHECKING:
    import psutil

# These change neither the checkout nor its branch, and can run for hours: in a pager, as a server, or
# for an editor. Any other command counts, also an unknown one.
_HARMLESS = {
    *("annotate", "blame", "branch", "cherry", "config", "diff", "diff-files", "diff-index", "diff-tree"),
    *("difftool", "for-each-ref", "grep", "help", "log", "ls-files", "ls-remote", "ls-tree", "name-rev"),
    *("range-diff", "reflog", "rev-list", "rev-parse", "shortlog", "show", "show-branch", "show-ref"),
    *("status", "tag", "whatchanged", "cat-file", "check-attr", "check-ignore", "check-mailmap"),
    *(
        "hash-object",
        "daemon",
        "fsmonitor--daemon",
        "gui",
        "citool",
        "instaweb",
        "upload-pack",
        "web--browse",
    ),
    *("archive", "bundle", "clone", "fetch", "fsck", "gc", "maintenance", "remote", "repack", "worktree"),
    *("commit-graph", "index-pack", "multi-pack-index", "pack-objects", "unpack-objects"),
}
_HARMLESS_PREFIXES = ("credential", "remote-")
_HARMLESS_WITH_WORD = (["stash", "list"], ["stash", "show"], ["notes", "show"], ["lfs", "filter-process"])
_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")


def commands_in(checkout: Checkout, settings: Mapping[str, str], *, count_callers: bool) -> list[Worker]:
    """`settings` is git's config, for its aliases. The callers are the processes that started this one."""
    import psutil

    callers = set() if count_callers else {parent.pid for parent in psutil.Process().parents()}
    found = []
    for process in psutil.process_iter():
        with host.if_readable():
            if process.name() != "git" or process.pid in callers:
                continue
            options, words = _split(process.cmdline()[1:])
            if _is_harmless(words, settings) or _is_ours(process, options):
                continue
            if _works_in(process, options, checkout):
                found.append(Worker(process.pid, f"git {words[0]}"))
    return found


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Git's own options, and the command with its arguments."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _OPTIONS_WITH_VALUE else 1
    return arguments[:at], arguments[at:]


def _is_harmless(words: list[str], settings: Mapping[str, str]) -> bool:
    if not words or words[0] in _HARMLESS:
        return True
    if words[0].startswith(_HARMLESS_PREFIXES) or words[:2] in _HARMLESS_WITH_WORD:
        return True
    alias = f"alias.{words[0].lower()}"
    if alias not in settings:
        return False
    # A shell alias is a script like any other: the git commands that it starts are judged one by one.
    if settings[alias].startswith("!"):
        return True
    _, meaning = _split(settings[alias].split())
    others = {key: value for key, value in settings.items() if key != alias}
    return _is_harmless(meaning + words[1:], others)


def _is_ours(process: "psutil.Process", options: list[str]) -> bool:
    """wtsafe's own git commands keep apart through its locks. The gateway gives each of them both marks."""
    return "--no-optional-locks" in options and host.variable_of(process, locks.HELD_VARIABLE) is not None


def _works_in(process: "psutil.Process", options: list[str], checkout: Checkout) -> bool:
    # Git moves to the top of its checkout as it starts, also with -C.
    folder = Path(process.cwd())
    around = layout.find_checkout(folder)
    named = host.variable_of(process, "GIT_DIR") or ""
    for option, following in zip(options, [*options[1:], ""], strict=False):
        if option == "--git-dir":
            named = following
        elif option.startswith("--git-dir="):
            named = option.removeprefix("--git-dir=")
    # A relative name may be from before that move, and then leads nowhere.
    if named and (folder / named).is_dir():
        return os.path.samefile(folder / named, checkout.git_dir)
    return around is not None and os.path.samefile(around.git_dir, checkout.git_dir)
