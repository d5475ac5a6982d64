"""Indexes, blobs and commits, handled without the user's hooks, filters or shortcuts."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from wtsafe.git.gateway import Git, nul_separated

GITLINK = "160000"
# Each path's lines in an index, as "mode oid stage". A conflict has several.
Entries = dict[str, list[str]]

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.protectNTFS=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
)
IDENTITY = {
    "GIT_AUTHOR_NAME": "wtsafe",
    "GIT_AUTHOR_EMAIL": "wtsafe@localhost",
    "GIT_COMMITTER_NAME": "wtsafe",
    "GIT_COMMITTER_EMAIL": "wtsafe@localhost",
}


def for_checkout(git_dir: Path, root: Path | None = None, *settings: str) -> Git:
    """Git for this git folder and the files in `root`, wherever the two believe each other to be.

    `settings` are more config, each as `key=value`.
    """
    root = root or git_dir
    inherited = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    ours = " ".join(f"'{setting}'" for setting in (*_SETTINGS, *settings))
    env = {
        "GIT_DIR": str(git_dir),
        "GIT_WORK_TREE": str(root),
        "GIT_CONFIG_PARAMETERS": f"{inherited} {ours}".strip(),
    }
    return Git(root, env)


def with_index(git: Git, index: Path) -> Git:
    return git.with_env(GIT_INDEX_FILE=str(index))


def entries(git: Git) -> Entries:
    found: Entries = {}
    for field in git.fields("ls-files", "-z", "--stage"):
        line, _, path = field.partition("\t")
        found.setdefault(path, []).append(line)
    return found


def mode_of(lines: list[str]) -> str:
    """The mode in a path's first index line, such as "100644"."""
    return lines[0].partition(" ")[0]


def oid_of(lines: list[str]) -> str:
    """The object ID in a path's first index line."""
    return lines[0].split()[1]


def is_conflict(lines: list[str]) -> bool:
    return not lines[0].endswith(" 0")


def is_submodule(lines: list[str]) -> bool:
    return mode_of(lines) == GITLINK


def tree_entries(git: Git, tree: str) -> Entries:
    """What an index that matched `tree` would hold."""
    found = {}
    for field in git.fields("ls-tree", "-r", "-z", "--full-tree", tree):
        line, _, path = field.partition("\t")
        mode, _, oid = line.split()
        found[path] = [f"{mode} {oid} 0"]
    return found


def set_entries(git: Git, changes: Mapping[str, list[str]], oid_length: int) -> None:
    """Give these paths these lines in the index. No lines takes a path out."""
    if not changes:
        return
    # Mode 0 removes every stage of a path.
    instructions = [f"0 {'0' * oid_length}\t{path}" for path in changes]
    for path, lines in changes.items():
        instructions += [f"{line}\t{path}" for line in lines]
    git.run("update-index", "-z", "--index-info", input=nul_separated(instructions))


def check_out(git: Git, paths: list[str], into: Path | None = None) -> None:
    """Write the index's version of these files, into another folder if one is given."""
    if not paths:
        return
    options = ["-f", "-z", "--stdin", "--ignore-skip-worktree-bits"]
    if into:
        options.append(f"--prefix={into}/")
    git.run("checkout-index", *options, input=nul_separated(paths))


def file_mode(status: os.stat_result) -> str:
    """The mode that git would record for this file or link."""
    if stat.S_ISLNK(status.st_mode):
        return "120000"
    if status.st_mode & stat.S_IXUSR:
        return "100755"
    return "100644"


def blob_id(path: Path, oid_length: int) -> str:
    """The ID that the exact bytes of this file or link would have. Empty for anything else."""
    digest = hashlib.new("sha1" if oid_length == 40 else "sha256", usedforsecurity=False)
    try:
        status = os.lstat(path)
        digest.update(b"blob %d\0" % status.st_size)
        if stat.S_ISLNK(status.st_mode):
            digest.update(os.fsencode(os.readlink(path)))
        elif stat.S_ISREG(status.st_mode):
            with open(path, "rb") as stream:
                while chunk := stream.read(1 << 20):
                    digest.update(chunk)
        else:
            return ""
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return digest.hexdigest()


def store_files(git: Git, paths: list[Path]) -> list[str]:
    """Store the exact bytes of these files and links, and return their IDs."""
    if not paths:
        return []
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        lines = []
        for number, path in enumerate(paths):
            source = path
            if path.is_symlink():
                source = Path(folder, str(number))
                source.write_bytes(os.fsencode(os.readlink(path)))
            lines.append(_quoted(source) + b"\n")
        return git("hash-object", "-w", "--no-filters", "--stdin-paths", input=b"".join(lines)).split()


def _quoted(path: Path) -> bytes:
    """A path in git's C-style quotes, in which it can hold any byte."""
    escaped = re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % ord(match[0]), os.fsencode(path))
    return b'"' + escaped + b'"'


def make_tree(git: Git, blobs: Mapping[str, str]) -> str:
    # Not `git mktree`, which reads no config, and so never syncs.
    lines = [b"100644 %s\0%s" % (name.encode(), bytes.fromhex(blobs[name])) for name in sorted(blobs)]
    return git("hash-object", "-w", "-t", "tree", "--stdin", input=b"".join(lines))


def make_commit(git: Git, tree: str, parents: Iterable[str], message: str) -> str:
    options = []
    for parent in dict.fromkeys(parents):
        options += ["-p", parent]
    return git.with_env(**IDENTITY)("commit-tree", "--no-gpg-sign", *options, tree, input=message.encode())


def resolve_commits(git: Git, names: Iterable[str]) -> list[str]:
    """The commits that these names lead to. Other names are passed over."""
    asked = "".join(f"{name}^{{commit}}\n" for name in dict.fromkeys(names))
    if not asked:
        return []
    lines = git("cat-file", "--batch-check=%(objectname)", input=asked.encode()).split("\n")
    return list(dict.fromkeys(line for line in lines if re.fullmatch("[0-9a-f]+", line)))
