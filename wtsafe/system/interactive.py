"""Telling the programs that a person sits in from those that do a job."""

import contextlib
import os
import re

import psutil

EDITOR = "an editor"
_SHELL = "an interactive shell"
_TERMINAL = "a terminal"

_SHELLS = re.compile(r"(a|ba|c|da|k|mk|tc|ya|z)?sh|fish|nu|elvish|xonsh|pwsh")
# A name may go on with a version or a variant, as in emacs-29.1 and vim.basic.
_VARIANT = r"(-?[\d.]+|\..*|[: ].*|-(gtk|nox|pgtk|gui).*)?"
_EDITORS = re.compile(
    r"(vi|view|[gmn]?vim|vimdiff|macvim|neovide|emacs|emacsclient|nano|pico|micro|hx|helix|kak|joe|mg|mcedit"
    r"|code|code-(insiders|oss|server)|codium|cursor|windsurf|zed|zed-editor|subl|sublime_text|xcode|bbedit"
    r"|gedit|gnome-text-editor|kate|kwrite|geany|mousepad"
    r"|idea|pycharm|webstorm|goland|clion|rustrover|phpstorm|rubymine|rider|fsnotifier)" + _VARIANT
)
# An editor's remote half bears its interpreter's name.
_EDITOR_FOLDERS = re.compile(
    r"/\.(vscode|vscodium|cursor|windsurf)-server[^/]*/|/(Visual Studio Code|Cursor)\.app/"
)
# Each of these may hold sessions in any number of other folders.
_TERMINALS = re.compile(
    r"(tmux|screen|zellij|mosh-server|sshd|xterm|u?rxvt|alacritty|kitty|wezterm|foot|ghostty|konsole"
    r"|gnome-terminal.*|xfce4-terminal|terminator|tilix|iterm)" + _VARIANT
)
_OPTIONS_WITH_VALUE = ("-o", "+o", "-O", "+O", "--rcfile", "--init-file")


def kind_of(process: psutil.Process) -> str:
    """In words, such as "an editor". Empty for a program that does a job."""
    name = process.name().lower()
    if _SHELLS.fullmatch(name):
        return _SHELL if _takes_typed_commands(process) else ""
    if _TERMINALS.fullmatch(name):
        return _TERMINAL
    if _EDITORS.fullmatch(name) or name in _chosen_editors():
        return EDITOR
    with contextlib.suppress(psutil.AccessDenied):
        if _EDITOR_FOLDERS.search(process.exe()):
            return EDITOR
    return ""


def editor_above(process: psutil.Process) -> psutil.Process | None:
    """The editor whose helper this is, such as a language server. A command typed in its terminal is none."""
    for parent in process.parents():
        with contextlib.suppress(psutil.Error):
            if kind := kind_of(parent):
                return parent if kind == EDITOR else None
    return None


def _chosen_editors() -> set[str]:
    commands = (os.environ.get(name, "").split() for name in ("VISUAL", "EDITOR"))
    return {os.path.basename(words[0]).lower() for words in commands if words}


def _takes_typed_commands(shell: psutil.Process) -> bool:
    """Whether it was given neither a command nor a script, and has a terminal or `-i`."""
    letters = ""
    words = iter(shell.cmdline()[1:])
    for word in words:
        if word in _OPTIONS_WITH_VALUE:
            next(words, None)
        elif not word.startswith(("-", "+")):
            return False
        elif not word.startswith("--"):
            letters += word
    return "i" in letters or shell.terminal() is not None
