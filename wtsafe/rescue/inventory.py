"""Sorting a checkout's files into what git can bring back, what needs saving, and what git mustn't see.

`git status` is not enough: it overlooks line ends, what a filter strips, modes, and flagged files.
An inventory works on a copy of the index, takes no lock, and adds nothing to the repository.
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
from wtsafe.git import attributes, ignore, plumbing, worktrees
from wtsafe.git.gateway import Git, GitError
from wtsafe.git.plumbing import Entries
from wtsafe.git.repository import Repository
from wtsafe.system import mover, walk


@dataclasses.dataclass
class Inventory:
    git: Git  # uses the copy of the index
    root: Path
    scratch: Path  # holds that copy, as `index`
    oid_length: int
    head: str  # empty before a branch's first commit
    on: str  # the branch that HEAD names
    index: Entries
    staged: bool  # the index differs from HEAD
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
        git = plumbing.with_index(plumbing.for_checkout(git_dir, root), scratch / "index")
        head = git.maybe("rev-parse", "-q", "--verify", "HEAD^{commit}") or ""
        try:
            # With its time, by which git knows which entries are too young to trust.
            shutil.copy2(git_dir / "index", scratch / "index")
        except FileNotFoundError:
            git("read-tree", head or "--empty")
        index = plumbing.entries(git)
        branch = worktrees.head_branch(git_dir) or ""
        if head:
            staged = bool(
                git("diff-index", "--cached", "--name-only", "--ignore-submodules=none", head, "--")
            )
        else:
            staged = bool(index)
        found = Inventory(
            git=git,
            root=root or git_dir,
            scratch=scratch,
            oid_length=64 if repo.settings.get("extensions.objectformat") == "sha256" else 40,
            head=head,
            on=branch,
            index=index,
            staged=staged,
        )
        if root:
            _sort_files(found, rules, leave)
        yield found


def flagged(git: Git) -> dict[str, str]:
    """The paths that git was told not to look at, with their letters in `ls-files -v`."""
    letters = {}
    for field in git.fields("ls-files", "-z", "-v"):
        letter, _, path = field.partition(" ")
        # "S" is skip-worktree, and lower case is assume-unchanged.
        if letter == "S" or letter.islower():
            letters[path] = letter
    return letters


def _sort_files(found: Inventory, rules: list[str], leave: tuple[str, ...]) -> None:
    """Fill in what the inventory says about the files on disk."""
    untracked = _untracked(found, rules, leave)
    known = untracked | found.index.keys()
    _walk(found, {path: path for path in known})
    if respelt := _spelt_otherwise(found, known):
        _walk(found, {respelt.get(path, path): path for path in known})
    flags = flagged(found.git)
    found.flagged = set(flags)
    for path, lines in found.index.items():
        if path in found.present:
            continue
        if plumbing.is_submodule(lines) and path in found.rest:
            continue
        if flags.get(path) in ("S", "s"):
            found.sparse.append(path)
        else:
            found.deleted.append(path)
    tracked = [path for path in found.present if path in found.index]
    edited = _differing(found, tracked)
    for path in _private(found, rules, sorted(edited)):
        del found.present[path]
        found.rest.append(path)
    found.raw = sorted((untracked | edited) & found.present.keys())


def _untracked(found: Inventory, rules: list[str], leave: tuple[str, ...]) -> set[str]:
    """The untracked files that may go into git."""
    others = found.git.fields("ls-files", "-z", "--others", "--exclude-standard")
    untracked = {path for path in others if _storable(found.root, path) and path not in leave}
    bare = _bare_repositories(found.root, untracked)
    untracked = {path for path in untracked if not path.startswith(bare)}
    commits = [*rules, found.head] if found.head else rules
    return untracked - _ignored_on(found, commits, sorted(untracked))


def _bare_repositories(root: Path, untracked: set[str]) -> tuple[str, ...]:
    """The bare repositories, which git lists file by file. Each name ends in a slash."""
    repositories = []
    for path in untracked:
        if not path.endswith("/HEAD"):
            continue
        folder = path.removesuffix("HEAD")
        if layout.checkout_at(root / folder) and (root / folder / "refs").is_dir():
            repositories.append(folder)
    return tuple(repositories)


def _private(found: Inventory, rules: list[str], edited: list[str]) -> set[str]:
    """The edited files that a commit in `rules` ignores and doesn't track, such as an old branch's `.env`."""
    private: set[str] = set()
    for commit in {*rules} - {found.head}:
        if ignored := _ignored_on(found, [commit], edited):
            private |= ignored - plumbing.tree_entries(found.git, commit).keys()
    # What is tracked in spite of this branch's own rules was meant for git.
    if found.head:
        private -= _ignored_on(found, [found.head], sorted(private))
    return private


def _storable(root: Path, path: str) -> bool:
    """Whether git lets an index hold this path."""
    if path.endswith("/"):  # a nested repository
        return False
    # It goes into the archive with its folder, since its full path may be too long to open.
    if walk.too_deep(path):
        return False
    # So does another user's file that can be moved and not read.
    if not os.access(root / path, os.R_OK) and not os.path.islink(root / path):
        return False
    parts = path.lower().split("/")
    if ".git" in parts:
        return False
    linked_gitmodules = ".gitmodules" in parts and (root / path).is_symlink()
    return not linked_gitmodules


def _spelt_otherwise(found: Inventory, known: set[str]) -> dict[str, str]:
    """The disk's spelling of the paths that a walk missed because git has another case or Unicode form."""
    respelt = {}
    for path in known.difference(found.present, found.rest):
        # The quick look comes first, since a sparse checkout lacks most of its files.
        if not os.path.lexists(f"{found.root}/{path}") or not mover.reachable(found.root, path):
            continue
        on_disk = layout.spelling_on_disk(found.root, path)
        # If git knows both spellings, the file belongs to the exact one.
        if on_disk not in known:
            respelt[path] = on_disk
    return respelt


def _walk(found: Inventory, known: dict[str, str]) -> None:
    """Put the `known` files that exist in `present`, and all else in `rest`. Note unusual modes.

    `known` leads from each file's name on disk to its name in git.
    """
    found.present, found.modes, found.rest = {}, {}, []
    known_folders: set[str] = set()
    for innermost in {path.rpartition("/")[0] for path in known}:
        known_folders.update(mover.parents(f"{innermost}/"))
    # A new folder shows what the umask allows. Reading the umask would change it, under other threads.
    probe = found.scratch / "probe"
    probe.mkdir(exist_ok=True)
    allowed = probe.stat().st_mode & 0o777
    pending = [""]
    while pending:
        prefix = pending.pop()
        items = list(os.scandir(found.root / prefix))
        if prefix and not items:
            found.rest.append(prefix.removesuffix("/"))
        for item in items:
            path = prefix + item.name
            is_known_folder = item.is_dir(follow_symlinks=False) and path in known_folders
            if is_known_folder and os.access(item, os.R_OK | os.X_OK):
                pending.append(f"{path}/")
                mode = stat.S_IMODE(item.stat().st_mode)
                # A folder inherits its parent's setgid bit.
                if mode & ~stat.S_ISGID != allowed:
                    found.modes[path] = mode
            elif path in known and (item.is_symlink() or item.is_file()):
                path = known[path]
                status = item.stat(follow_symlinks=False)
                found.present[path] = status
                mode = stat.S_IMODE(status.st_mode)
                if not item.is_symlink() and mode != _checkout_mode(found, path) & allowed:
                    found.modes[path] = mode
            elif path != ".git":
                found.rest.append(known.get(path, path))
    found.rest.sort()


def _checkout_mode(found: Inventory, path: str) -> int:
    """The permissions that a checkout would give this file, before the umask."""
    lines = found.index.get(path)
    git_mode = plumbing.mode_of(lines) if lines else plumbing.file_mode(found.present[path])
    return 0o777 if git_mode == "100755" else 0o666


def _differing(found: Inventory, tracked: list[str]) -> set[str]:
    """The tracked files that are not, byte for byte, what a checkout of the index would write."""
    touched = _maybe_touched(found, tracked)
    differing = {path for path in tracked if _is_other_kind(found.index[path], found.present[path])}
    candidates = [path for path in tracked if path not in differing]
    filters = attributes.converted(found.git, candidates)
    # An LFS file that nobody touched is whole in LFS's own store, if a commit has it. What is only staged
    # may have been pruned.
    if found.staged and "lfs" in filters.values():
        touched.update(_staged_paths(found))
    candidates = [path for path in candidates if filters.get(path) != "lfs" or path in touched]
    if _attributes_changed(found, touched):
        # Which rules a later checkout would follow is anyone's guess.
        return differing.union(candidates)
    differing |= _differing_from_blobs(found, [path for path in candidates if path not in filters], touched)
    differing |= _differing_from_checkout(found, [path for path in candidates if path in filters])
    return differing


def _staged_paths(found: Inventory) -> list[str]:
    if not found.head:
        return list(found.index)
    return found.git.fields("diff-index", "--cached", "-z", "--name-only", found.head, "--")


def _maybe_touched(found: Inventory, tracked: list[str]) -> set[str]:
    """The files that git sees as changed, was told to overlook, or that changed after the index did."""
    touched = set(found.git.fields("diff-files", "-z", "--name-only", "--ignore-submodules=all"))
    touched |= found.flagged
    indexed_at = (found.scratch / "index").stat().st_mtime_ns
    touched.update(path for path in tracked if found.present[path].st_ctime_ns >= indexed_at)
    return touched


def _differing_from_blobs(found: Inventory, paths: list[str], touched: set[str]) -> set[str]:
    """For files that a checkout doesn't convert. Only the `touched` ones are read; sizes do for the rest."""
    oids = [plumbing.oid_of(found.index[path]) for path in paths]
    sizes = found.git("cat-file", "--batch-check=%(objectsize)", "--buffer", input="\n".join(oids).encode())
    differing = set()
    for path, oid, size in zip(paths, oids, sizes.split("\n"), strict=False):
        other_size = size != str(found.present[path].st_size)
        if other_size or (path in touched and _id_on_disk(found, path) != oid):
            differing.add(path)
    return differing


def _differing_from_checkout(found: Inventory, paths: list[str]) -> set[str]:
    """For files that a checkout converts: have git write them elsewhere, and compare."""
    expected = found.scratch / "expected"
    # What a broken filter can't write counts as different.
    with contextlib.suppress(GitError):
        plumbing.check_out(found.git, paths, expected)
    differing = set()
    for path in paths:
        if _id_on_disk(found, path) != plumbing.blob_id(expected / path, found.oid_length):
            differing.add(path)
    return differing


def _is_other_kind(lines: list[str], status: os.stat_result) -> bool:
    """Whether the index has a conflict here, or another mode: a link for a file, say."""
    return plumbing.is_conflict(lines) or plumbing.mode_of(lines) != plumbing.file_mode(status)


def _id_on_disk(found: Inventory, path: str) -> str:
    return plumbing.blob_id(found.root / path, found.oid_length)


def _attributes_changed(found: Inventory, touched: set[str]) -> bool:
    """Whether a `.gitattributes` file is new, edited, deleted or staged."""
    for path in {*found.present, *found.deleted}:
        if _file_name(path) != ".gitattributes":
            continue
        if path not in found.index or path in found.deleted:
            return True
        # A file that has just vanished has no ID, and counts as unchanged.
        if path in touched and _id_on_disk(found, path) not in ("", plumbing.oid_of(found.index[path])):
            return True
    if not found.staged or not found.head:
        return False
    return bool(
        found.git("diff-index", "--cached", "--name-only", found.head, "--", ":(glob)**/.gitattributes")
    )


def _ignored_on(found: Inventory, commits: list[str], paths: list[str]) -> set[str]:
    """Which of these paths the `.gitignore` files of any of these commits match."""
    ignored: set[str] = set()
    if not paths:
        return ignored
    seen: list[Entries] = []
    for commit in dict.fromkeys(commits):
        rules = _ignore_files(found.git, commit)
        if not rules or rules in seen:
            continue
        seen.append(rules)
        # Git reads rules only from files, so check these out alone.
        folder = Path(tempfile.mkdtemp(dir=found.scratch))
        git = plumbing.for_checkout(Path(found.git.env["GIT_DIR"]), folder)
        git = plumbing.with_index(git, Path(f"{folder}.index"))
        plumbing.set_entries(git, rules, found.oid_length)
        plumbing.check_out(git, list(rules))
        ignored.update(ignore.ignored(git, paths, tracked_too=True, check=True))
    return ignored


def _ignore_files(git: Git, commit: str) -> Entries:
    """The commit's `.gitignore` files. Git doesn't follow one that is a link."""
    rules = {}
    for path, lines in plumbing.tree_entries(git, commit).items():
        if _file_name(path) == ".gitignore" and plumbing.mode_of(lines).startswith("10"):
            rules[path] = lines
    return rules


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
