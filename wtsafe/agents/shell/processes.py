"""Which commands pick processes by name, and by what patterns."""

from wtsafe.agents.shell.command import Arguments, Command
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
_GREPS = ("grep", "egrep", "rg")


def listed(command: Command) -> str:
    """A word for the command's output, if that is a list of processes chosen by name. Otherwise empty."""
    name, words = command.name, command.words[1:]
    if name in ("pgrep", "pidof"):
        return _word(_searched(command))
    if name == "ps":
        by_id = any(word.startswith(("-p", "--pid", "--ppid", "-g")) for word in words)
        return "" if by_id else _word(" ".join(words))
    if name == "lsof":
        return _word(Arguments(words, ("-c", "-i")).get("-c"))
    patterns = _patterns(command.stdin)
    if patterns is None:
        return ""
    if name in _GREPS and Arguments(words).has("-v"):
        return command.stdin
    if name in _GREPS or name in _PASS_ON:
        return _word(" ".join([patterns, *words]))
    return ""


def killed(command: Command) -> str | None:
    """The patterns by which the command chooses what to kill. None if it kills nothing by name."""
    name, words = command.name, command.words[1:]
    if name not in ("kill", "pkill", "killall") or any(word in _ONLY_ASKS for word in words):
        return None
    if name != "kill":
        return _searched(command)
    if "-1" in words[1:]:  # every process
        return ""
    for word in words:
        if (patterns := _patterns(word)) is not None:
            return patterns
    return None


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
