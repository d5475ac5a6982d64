"""Sorting a checkout's files into what git can bring back, what needs saving, and what git mustn't see.

`git status` is not enough: it overlooks line ends, what a filter strips, modes, and flagged files.
A survey works on a copy of the index, takes no lock, and adds nothing to the repository.
"""

import contextlib
import dataclasses
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.git import ignore, plumbing, worktrees
from wtsafe.git.gateway import Git, GitError, nul_separated
from wtsafe.git.plumbing import GITLINK, Entries
from wtsafe.git.repository import Repository
from wtsafe.system import mover


@dataclasses.dataclass
class Inventory:
    git: Git  # aimed at the copy of the index
    root: Path
    scratch: Path  # holds that copy, as `index`
    oid_length: int
    head: str  # empty before a branch's first commit
    on: str  # the branch that HEAD names
    index: Entries
    staged: bool
    present: dict[str, os.stat_result] = dataclasses.field(default_factory=dict)  # tracked and untracked
    # Files whose bytes a checkout of the index would not bring back.
    raw: list[str] = dataclasses.field(default_factory=list)
    deleted: list[str] = dataclasses.field(default_factory=list)
    sparse: list[str] = dataclasses.field(default_factory=list)  # absent on purpose
    flagged: set[str] = dataclasses.field(default_factory=set)  # assume-unchanged or skip-worktree
    modes: dict[str, int] = dataclasses.field(default_factory=dict)  # those that a checkout wouldn't give
    # What stays out of git, outermost paths only: ignored files, repositories, empty folders, sockets.
    rest: list[str] = dataclasses.field(default_factory=list)

    @property
    def dirty(self) -> bool:
        return bool(self.staged or self.raw or self.deleted)


@contextlib.contextmanager
def take(
    repo: Repository, git_dir: Path, root: Path | None, rules: list[str], leave: tuple[str, ...] = ()
) -> Iterator[Inventory]:
    """Look at a checkout, or with no `root` at its index alone.

    What HEAD or one of the commits in `rules` ignores counts as ignored, as do untracked files in `leave`.
    """
    with tempfile.TemporaryDirectory(prefix="wtsafe-") as folder:
        scratch = Path(folder)
        # What is saved must be on disk before the original goes.
        durable = [] if "core.fsync" in repo.settings else ["core.fsync=committed,reference"]
        git = plumbing.with_index(plumbing.for_checkout(git_dir, root, *durable), scratch / "index")
        head = git.maybe("rev-parse", "-q", "--verify", "HEAD^{commit}") or ""
        try:
            # With its time, by which git knows which entries are too young to trust.
            shutil.copy2(git_dir / "index", scratch / "index")
        except FileNotFoundError:
            git("read-tree", head or "--empty")
        index = plumbing.entries(git)
        differences = ("diff-index", "--cached", "--name-only", "--ignore-submodules=none", head, "--")
        found = Inventory(
            git=git,
            root=root or git_dir,
            scratch=scratch,
            oid_length=64 if repo.settings.get("extensions.objectformat") == "sha256" else 40,
            head=head,
            on=worktrees.head_branch(git_dir) or "",
            index=index,
            staged=bool(git(*differences) if head else index),
        )
        if root:
            _look(found, rules, leave)
        yield found


def flagged(git: Git) -> dict[str, str]:
    """The paths that git was told not to look at, with their letters in `ls-files -v`."""
    fields = git.fields("ls-files", "-z", "-v")
    return {field[2:]: field[0] for field in fields if field[0] == "S" or field[0].islower()}


def _look(found: Inventory, rules: list[str], leave: tuple[str, ...]) -> None:
    others = found.git.fields("ls-files", "-z", "--others", "--exclude-standard")
    untracked = {path for path in others if _storable(found.root, path) and path not in leave}
    # Git takes a bare repository for so many files.
    tops = (path.removesuffix("HEAD") for path in untracked if path.endswith("/HEAD"))
    bare = tuple(
        top for top in tops if layout.checkout_at(found.root / top) and (found.root / top / "refs").is_dir()
    )
    untracked = {path for path in untracked if not path.startswith(bare)}
    untracked -= _ignored_on(found, [*rules, *filter(None, [found.head])], sorted(untracked))
    _walk(found, untracked | found.index.keys())
    flags = flagged(found.git)
    found.flagged = set(flags)
    for path, lines in found.index.items():
        if path not in found.present and not (lines[0].startswith(GITLINK) and path in found.rest):
            (found.sparse if flags.get(path, "") in ("S", "s") else found.deleted).append(path)
    tracked = [path for path in found.present if path in found.index]
    edited = _differing(found, tracked)
    for path in _private(found, rules, sorted(edited)):
        del found.present[path]
        found.rest.append(path)
    found.raw = sorted((untracked | edited) & found.present.keys())


def _private(found: Inventory, rules: list[str], edited: list[str]) -> set[str]:
    """Tracked here, but ignored by one of the `rules`: a `.env` that an old branch still has, say."""
    private: set[str] = set()
    for commit in {*rules} - {found.head}:
        if ignored := _ignored_on(found, [commit], edited):
            private |= ignored - plumbing.tree_entries(found.git, commit).keys()
    # What is tracked in spite of this branch's own rules was meant for git.
    return private - _ignored_on(found, [found.head] if found.head else [], sorted(private))


def _storable(root: Path, path: str) -> bool:
    """Whether an index can hold it. A repository's name ends in a slash."""
    parts = path.lower().split("/")
    return (
        bool(parts[-1])
        and ".git" not in parts
        and not (".gitmodules" in parts and (root / path).is_symlink())
    )


def _walk(found: Inventory, known: set[str]) -> None:
    innermost = {path.rpartition("/")[0] for path in known}
    folders = {folder for path in innermost for folder in mover.parents(f"{path}/")}
    probe = found.scratch / "probe"
    probe.mkdir()
    usual = probe.stat().st_mode & 0o777  # reading the umask would mean changing it, under other threads
    pending = [""]
    while pending:
        prefix = pending.pop()
        items = list(os.scandir(found.root / prefix))
        if prefix and not items:
            found.rest.append(prefix[:-1])
        for item in items:
            path = prefix + item.name
            if item.is_dir(follow_symlinks=False) and path in folders:
                pending.append(f"{path}/")
                mode = stat.S_IMODE(item.stat().st_mode)
                # A folder inherits its parent's setgid bit.
                if mode & ~stat.S_ISGID != usual:
                    found.modes[path] = mode
            elif path in known and (item.is_symlink() or item.is_file()):
                status = found.present[path] = item.stat(follow_symlinks=False)
                executable = found.index.get(path, [plumbing.file_mode(status)])[0].startswith("100755")
                mode = stat.S_IMODE(status.st_mode)
                if not item.is_symlink() and mode != usual & (0o777 if executable else 0o666):
                    found.modes[path] = mode
            elif path != ".git":
                found.rest.append(path)
    found.rest.sort()


def _differing(found: Inventory, tracked: list[str]) -> set[str]:
    """The tracked files that are not, byte for byte, what a checkout of the index would write."""
    git = found.git
    touched = set(git.fields("diff-files", "-z", "--name-only", "--ignore-submodules=all")) | found.flagged
    indexed_at = (found.scratch / "index").stat().st_mtime_ns
    touched.update(path for path in tracked if found.present[path].st_ctime_ns >= indexed_at)
    differing = {path for path in tracked if _other_kind(found.index[path], found.present[path])}
    tracked = [path for path in tracked if path not in differing]
    converted = _converted(git, tracked)
    # An LFS file that nobody touched is whole in LFS's own store.
    tracked = [path for path in tracked if converted.get(path) != "lfs" or path in touched]
    if _attributes_changed(found, touched):
        # Which rules a later checkout would follow is anyone's guess.
        return differing.union(tracked)
    plain = {path: found.index[path][0].split()[1] for path in tracked if path not in converted}
    sizes = git(
        "cat-file", "--batch-check=%(objectsize)", "--buffer", input="\n".join(plain.values()).encode()
    )
    for (path, oid), size in zip(plain.items(), sizes.split("\n"), strict=False):
        if size != str(found.present[path].st_size) or (path in touched and _id(found, path) != oid):
            differing.add(path)
    rewritten = [path for path in tracked if path in converted]
    expected = found.scratch / "expected"
    # What a broken filter can't write counts as different.
    with contextlib.suppress(GitError):
        plumbing.check_out(git, rewritten, expected)
    differing.update(
        p for p in rewritten if _id(found, p) != plumbing.blob_id(expected / p, found.oid_length)
    )
    return differing


def _other_kind(lines: list[str], status: os.stat_result) -> bool:
    return not lines[0].endswith(" 0") or not lines[0].startswith(plumbing.file_mode(status))


def _id(found: Inventory, path: str) -> str:
    return plumbing.blob_id(found.root / path, found.oid_length)


def _attributes_changed(found: Inventory, touched: set[str]) -> bool:
    for path in {*found.present, *found.deleted}:
        if path.rpartition("/")[2] == ".gitattributes":
            if path not in found.index or (path in touched and _id(found, path) not in found.index[path][0]):
                return True
            if path in found.deleted:
                return True
    staged = ("diff-index", "--cached", "--name-only", found.head, "--", ":(glob)**/.gitattributes")
    return bool(found.staged and found.head and found.git(*staged))


def _converted(git: Git, paths: list[str]) -> dict[str, str]:
    """The files that a checkout may write differently from their blobs, each with its filter."""
    settings = (git.maybe("config", "--get-regexp", r"^core\.(autocrlf|eol)$") or "").lower().split("\n")
    harmless = ("", "core.autocrlf false", "core.autocrlf input", "core.eol lf", "core.eol native")
    found = dict.fromkeys(paths, "") if any(line not in harmless for line in settings) else {}
    fields = git.fields("check-attr", "-z", "--stdin", "--all", input=nul_separated(paths))
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if name == "filter" and value != "unset":
            found[path] = value
        elif (name in ("ident", "working-tree-encoding") and value != "unset") or (name, value) == (
            "eol",
            "crlf",
        ):
            found.setdefault(path, "")
    return found


def _ignored_on(found: Inventory, commits: list[str], paths: list[str]) -> set[str]:
    """Which of these paths the `.gitignore` files of any of these commits match."""
    ignored: set[str] = set()
    seen: list[Entries] = []
    for commit in dict.fromkeys(commits if paths else ()):
        listing = plumbing.tree_entries(found.git, commit).items()
        rules = {
            p: lines for p, lines in listing if p.rpartition("/")[2] == ".gitignore" and lines[0][:2] == "10"
        }
        if not rules or rules in seen:
            continue
        seen.append(rules)
        folder = Path(tempfile.mkdtemp(dir=found.scratch))
        git = plumbing.with_index(
            plumbing.for_checkout(Path(found.git.env["GIT_DIR"]), folder), Path(f"{folder}.index")
        )
        plumbing.set_entries(git, rules, found.oid_length)
        plumbing.check_out(git, list(rules))
        ignored.update(ignore.ignored(git, paths, tracked_too=True, check=True))
    return ignored
