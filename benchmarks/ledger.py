"""An account of every write in a soak, kept and audited without wtsafe's help.

Each write is a line with a token of its own, which the audit looks for in files and in git objects.
"""

import contextlib
import os
import re
import subprocess

_TOKEN = re.compile(rb"write:\w+:\d+;")
# What is here is about to be deleted, so it counts as lost.
_NOT_KEPT = (".git", ".wtsafe", "node_modules")


class Ledger:
    def __init__(self, folder, agent):
        self.file = folder / f"{agent}.ledger"
        self.agent = agent
        self.count = 0

    def write(self, path, *, append=False):
        """Write a new token to `path`. False if its folder has gone."""
        self.count += 1
        token = f"write:{self.agent}:{self.count};".encode()
        try:
            with open(path, "a+b") as stream:
                stream.seek(0)
                replaced = [] if append else _TOKEN.findall(stream.read())
                if not append:
                    stream.truncate(0)
                stream.write(token + b"\r\n")
        except FileNotFoundError:
            return False
        with open(self.file, "ab") as book:
            book.writelines(
                [b"+ %s %s\n" % (token, os.fsencode(path)), *(b"- %s -\n" % old for old in replaced)]
            )
        return True


def expected(folder):
    """The writes that no agent overwrote, with where each was made."""
    lines = [
        line.split(b" ", 2) for book in folder.glob("*.ledger") for line in book.read_bytes().splitlines()
    ]
    overwritten = {token for sign, token, _ in lines if sign == b"-"}
    return {
        token: os.fsdecode(path) for sign, token, path in lines if sign == b"+" and token not in overwritten
    }


def present(top):
    """The tokens in the checkouts under `top`, and in what their refs and indexes reach."""
    found, repositories = set(), set()
    for folder, folders, names in os.walk(top):
        if ".git" in (*folders, *names):
            repositories.add(_git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir").strip())
        folders[:] = [name for name in folders if not name.startswith(_NOT_KEPT)]
        for name in names:
            with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as stream:
                found.update(_TOKEN.findall(stream.read()))
    for git_dir in repositories:
        objects = _git(git_dir, "rev-list", "--all", "--indexed-objects", "--objects", "--no-object-names")
        found.update(_TOKEN.findall(_git(git_dir, "cat-file", "--batch", input=objects)))
    return found


def _git(folder, *args, input=None):
    return subprocess.run(["git", "-C", folder, *args], input=input, capture_output=True, check=True).stdout
