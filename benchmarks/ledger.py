"""An account of every write in a soak, kept and audited without wtsafe's help.

Each write is a line with a token of its own, which the audit looks for in files and in git objects.
"""

import contextlib
import os
import re
import subprocess

_TOKEN = re.compile(rb"write:\w+:\d+;")
_LFS_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
# What is here is about to be deleted, so it counts as lost.
_NOT_KEPT = (".git", ".wtsafe")


class Ledger:
    def __init__(self, folder, agent, *, synced=False):
        self.synced = synced  # each write is on disk when `write` returns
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
                if self.synced:
                    stream.flush()
                    os.fsync(stream.fileno())
        except FileNotFoundError:
            return False
        with open(self.file, "ab") as book:
            book.writelines(
                [b"+ %s %s\n" % (token, os.fsencode(path)), *(b"- %s -\n" % old for old in replaced)]
            )
        return True


def audit(books, top):
    """How many writes should be somewhere under `top`, and a line for each that isn't."""
    wanted, found = expected(books), present(top)
    return len(wanted), [
        f"LOST {token.decode()} written to {path}" for token, path in wanted.items() if token not in found
    ]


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
    """The tokens in the checkouts under `top`, and in what their refs and indexes reach, in git or in LFS."""
    found, repositories = set(), set()
    for folder, folders, names in os.walk(top):
        if ".git" in (*folders, *names):
            repositories.add(_git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir").strip())
        folders[:] = [name for name in folders if not name.startswith(_NOT_KEPT)]
        for name in names:
            with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as stream:
                found.update(_TOKEN.findall(stream.read()))
    for git_dir in filter(None, repositories):
        objects = _git(git_dir, "rev-list", "--all", "--indexed-objects", "--objects", "--no-object-names")
        content = _git(git_dir, "cat-file", "--batch", input=objects)
        found.update(_TOKEN.findall(content))
        for oid in _LFS_POINTER.findall(content):
            with (
                contextlib.suppress(OSError),
                open(b"%s/lfs/objects/%s/%s/%s" % (git_dir, oid[:2], oid[2:4], oid), "rb") as stream,
            ):
                found.update(_TOKEN.findall(stream.read()))
    return found


def _git(folder, *args, input=None):
    # What a broken repository can't give is not found, and so is reported as lost.
    return subprocess.run(["git", "-C", folder, *args], input=input, capture_output=True).stdout
