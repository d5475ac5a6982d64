"""What a search finds, going by its words and by where the repository's checkouts are."""

import fnmatch
import itertools
import os
from collections.abc import Sequence

from wtsafe import layout
from wtsafe.agents.shell import worktrees
from wtsafe.agents.shell.command import Arguments, enter
from wtsafe.agents.shell.syntax import UNKNOWN

MAX_PARTS = 20  # of its folders, and of its actions
_MAX_FOLDERS_SEARCHED = 200
_FD_VALUED = ("-e", "--extension", "-t", "--type", "-E", "--exclude", "-d", "--max-depth")


def starts(words: Sequence[str]) -> list[str]:
    """The folders that `find` searches, given its arguments."""
    rest = itertools.dropwhile(lambda word: word in ("-H", "-L", "-P", "-E"), words)
    folders = list(itertools.takewhile(lambda word: not word.startswith(("-", "(", "!")), rest))
    return folders[:MAX_PARTS] or ["."]


def found(cwd: str | None, start: str, words: Sequence[str] = ()) -> list[str]:
    """Paths that stand for what `find START WORDS` finds: one in START, and one in each checkout below it."""
    paths = [f"{start}/{UNKNOWN}"]
    folder = enter(cwd, start)
    if folder is None:
        return paths
    prefix = os.path.join(layout.real_path(folder), "")
    limit = next(iter(_values(words, "-maxdepth")), "")
    max_depth = int(limit) if limit.isdecimal() and len(limit) < 5 else 9999
    names = _values(words, "-name", "-iname")
    for root, _ in worktrees.around(cwd) or worktrees.below(folder):
        if not root.startswith(prefix):
            continue
        spelt = os.path.join(start, root.removeprefix(prefix))
        depth = root.removeprefix(prefix).count("/") + 1
        if depth > max_depth or _is_left_out(spelt, words):
            continue
        if depth == max_depth:
            if not names or _has_name(os.path.basename(root), names):
                paths.append(spelt)
            continue
        # A search of /tmp or of the home folder is not aimed at the checkouts. It counts if it would hit.
        is_aimed = depth == 1 or start.startswith("..") or start.endswith("..")
        if is_aimed or not names or _holds(root, names):
            paths.append(f"{spelt}/{UNKNOWN}")
    return paths


def found_by_fd(cwd: str | None, words: Sequence[str]) -> list[str]:
    """The same for `fd PATTERN FOLDER...`."""
    folders = Arguments(words, _FD_VALUED).operands[1:MAX_PARTS] or ["."]
    return [each for folder in folders for each in found(cwd, folder)]


def with_checkouts_below(cwd: str | None, word: str) -> list[str]:
    """What a program reaches that goes through the whole of `word`, if that is a folder."""
    return [word, *found(cwd, word)[1:]]


def _values(words: Sequence[str], *tests: str) -> list[str]:
    """The values of these tests, where they are not negated."""
    padded = ["", *words]
    triples = zip(padded, words, words[1:], strict=False)
    return [value for before, test, value in triples if test in tests and before not in ("!", "-not")]


def _is_left_out(path: str, words: Sequence[str]) -> bool:
    if not {"-prune", "-not", "!"}.intersection(words):
        return False
    patterns = [value for test, value in itertools.pairwise(words) if test == "-path"]
    return _has_name(path, patterns) or _has_name(f"{path}/", patterns)


def _has_name(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _holds(root: str, patterns: list[str]) -> bool:
    for _, folders, files in itertools.islice(os.walk(root), _MAX_FOLDERS_SEARCHED):
        if any(_has_name(name, patterns) for name in (*folders, *files)):
            return True
        folders[:] = [name for name in folders if name not in (".git", "node_modules", ".venv")]
    return False
