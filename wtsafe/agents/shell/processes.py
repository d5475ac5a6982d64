"""Which commands pick processes by name, and by what patterns."""

import itertools
import re

from wtsafe.agents.shell.command import Arguments, Command, enter
from wtsafe.agents.shell.syntax import UNKNOWN

# A word that stands for the IDs of the processes that a search found. Its patterns follow, in hex.
_FOUND = f"{UNKNOWN}processes:"
_PGREP_VALUED = (
    *("-P", "--parent", "-g", "--pgroup", "-s", "--session", "-F", "--pidfile"),
    *("-u", "-U", "-t", "-d", "--signal"),
)
_NOT_BY_NAME = ("-P", "--parent", "-g", "--pgroup", "-s", "--session", "-F", "--pidfile")
_ONLY_ASKS = ("-0", "-l", "-L", "--list", "--help", "-V", "--version")
_PASS_ON = ("awk", "cut", "head", "sed", "sort", "tail", "tr", "uniq")
_CONTAINERS = ("docker", "podman")
_GREPS = ("grep", "egrep", "rg")


def listed(command: Command) -> str:
    """A word for the command's output, if that is a list of processes chosen by name. Otherwise empty."""
    name, words = command.name, list(command.words[1:])
    if name in ("pgrep", "pidof"):
        return _word(_searched(command))
    if name == "jps":
        return _word("")
    if name == "ps":
        by_id = any(word.startswith(("-p", "--pid", "--ppid", "-g")) for word in words)
        return "" if by_id else _word(" ".join(words))
    if name == "lsof":
        folders = [folder for option, folder in itertools.pairwise(words) if option == "+D"]
        if folders:
            return _word(_absolute(command, folders))
        lists_all = all(re.fullmatch("-[inP]+|-iTCP|-sTCP:LISTEN", word) for word in words)
        return _word("" if lists_all else Arguments(words, ("-c", "-i")).get("-c"))
    if name in _CONTAINERS and words[:1] == ["ps"] and not Arguments(words).has("-f", "--filter"):
        return _word("")
    patterns = _patterns(command.stdin)
    if patterns is None:
        return ""
    if name in _GREPS and Arguments(words).has("-v"):
        return command.stdin
    if name in _GREPS and any(re.match(":[0-9]", word) for word in words):  # by port
        return ""
    if name in _GREPS or name in _PASS_ON:
        return _word(" ".join([patterns, *words]))
    return ""


def killed(command: Command) -> str | None:
    """The patterns by which the command chooses what to kill. None if it kills nothing by name."""
    name, words = command.name, list(command.words[1:])
    if any(word in _ONLY_ASKS for word in words):
        return None
    if name in ("pkill", "killall"):
        return _searched(command)
    if name == "awk" and re.search(r'system\( *"kill', " ".join(words)):
        return _patterns(listed(command))
    if name in ("fkill", "fkill-cli", "fuser", "pm2", "tmux"):
        return _killed_by_other_means(command)
    stops_container = name in _CONTAINERS and words[:1] in (["kill"], ["stop"], ["rm"])
    if name != "kill" and not stops_container:
        return None
    if "-1" in words[1:]:  # every process
        return ""
    for word in words:
        if (patterns := _patterns(word)) is not None:
            return patterns
    return None


def is_list(text: str) -> bool:
    return text.startswith(_FOUND)


def asks_for_folder(command: Command) -> bool:
    """Whether it looks up where a process runs, as a loop does that then kills only its own."""
    if command.name == "lsof":
        return "cwd" in command.words
    return command.name == "pwdx" or any(re.fullmatch("/proc/.*/cwd", word) for word in command.words)


def _killed_by_other_means(command: Command) -> str | None:
    arguments = Arguments(command.words[1:], ("-n",))
    if command.name == "tmux":
        return "" if command.words[1:2] == ["kill-server"] else None
    if command.name == "pm2":
        ends_all = arguments.operands in (["kill"], ["stop", "all"], ["delete", "all"], ["restart", "all"])
        return "" if ends_all else None
    names = [word for word in arguments.operands if not re.fullmatch(r":?[0-9]+(/tcp|/udp)?", word)]
    if not names:  # only ports and process IDs
        return None
    if command.name.startswith("fkill"):
        return " ".join(names)
    return _absolute(command, names) if arguments.has("-k", "--kill") else None


def _absolute(command: Command, words: list[str]) -> str:
    return " ".join(UNKNOWN if UNKNOWN in word else enter(command.cwd, word) or UNKNOWN for word in words)


def _searched(command: Command) -> str | None:
    # A signal's name, such as -TERM or -HUP, is no cluster of options.
    words = [word for word in command.words[1:] if not (word.isupper() and word[0] == "-" and len(word) > 3)]
    arguments = Arguments(words, _PGREP_VALUED)
    if command.name in ("pgrep", "pkill") and arguments.has(*_NOT_BY_NAME):
        return None
    return " ".join(arguments.operands)


def _word(patterns: str | None) -> str:
    return "" if patterns is None else f"{_FOUND}{patterns.encode(errors='replace').hex()}"


def _patterns(word: str) -> str | None:
    if not word.startswith(_FOUND):
        return None
    try:
        return bytes.fromhex(word.removeprefix(_FOUND)).decode(errors="replace")
    except ValueError:
        return None
