"""Where things live. Standard library only, and no child processes: the agent hook imports this."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

REPO_CONFIG = ".wtsafe.toml"
# In a tree's git folder: a copy of its registry entry, which ties the two together.
ENTRY_FILE = "wtsafe.toml"
# In a tree's git folder, while `sync` changes its files.
SYNC_JOURNAL = "wtsafe-sync.json"
# With the tree's token, the name of a scratch tree's folder.
SCRATCH_PREFIX = "wtsafe-scratch-"

# Paths whose last name the disk was seen to take in no other spelling. It need not be asked again.
_spelt_one_way: set[str] = set()


class Checkout(NamedTuple):
    """A working folder and its git folders. In a bare repository, `root` holds no files."""

    root: Path
    git_dir: Path
    common_dir: Path

    @property
    def linked(self) -> bool:
        return self.git_dir != self.common_dir


def fold(name: str) -> str:
    """Equal for names that are one name to a disk that ignores case and Unicode form, as a Mac's does."""
    if name.isascii():
        return name.lower()
    import unicodedata

    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def ignores_case(git_dir: Path) -> bool:
    """Whether this git folder's disk does. `core.ignorecase` tells only of the disk that it was made on."""
    return os.access(f"{git_dir}/hEAD", os.F_OK)


def real_path(path: str | os.PathLike[str]) -> Path:
    """The one way to write a path, so that paths can be compared: absolute, with no link, spelt as on disk.

    `os.path.realpath` keeps the case that was typed.
    """
    return Path("/", spelling_on_disk("", os.path.realpath(path)[1:]))


def is_same_folder(one: Path, other: Path) -> bool:
    """A folder can have two real paths: through a bind mount, or a Mac's /System/Volumes/Data."""
    try:
        return one == other or os.path.samefile(one, other)
    except OSError:
        return False


def spelling_on_disk(top: str | Path, relative: str) -> str:
    """A path below `top`, with each name that exists spelt as its folder lists it."""
    names = relative.split("/")
    folder = str(top)
    for at, name in enumerate(names):
        path = f"{folder}/{name}"
        if path not in _spelt_one_way:
            if not os.path.lexists(path):
                break
            if any(os.path.lexists(f"{folder}/{other}") for other in _other_spellings(name)):
                names[at] = _listed_name(folder or "/", name)
            else:
                _spelt_one_way.add(path)
        folder = f"{folder}/{names[at]}"
    return "/".join(names)


def _other_spellings(name: str) -> set[str]:
    others = {name.swapcase()}
    if not name.isascii():
        import unicodedata

        others |= {unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    return others - {name}


def _listed_name(folder: str, name: str) -> str:
    try:
        listed = _listing(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return name
    if name in listed:
        return name
    folded = fold(name)
    return next((other for other in listed if fold(other) == folded), name)


@functools.lru_cache
def _listing(folder: str, modified: int) -> frozenset[str]:
    """With the folder's time as an argument, a listing is kept only until the folder changes."""
    return frozenset(os.listdir(folder))


def read_pointer(file: Path, prefix: str = "") -> Path | None:
    """The path in one of git's one-line files (`.git`, `commondir`, `gitdir`), made absolute."""
    try:
        with open(file, "rb") as stream:
            text = os.fsdecode(stream.read(8192)).rstrip("\r\n")
    except (OSError, ValueError):
        return None
    if not text.startswith(prefix) or text == prefix or "\0" in text:
        return None
    return real_path(file.parent / text[len(prefix) :])


def checkout_at(folder: Path) -> Checkout | None:
    """The checkout or bare repository whose top is exactly `folder`."""
    dot_git = folder / ".git"
    if os.path.isfile(dot_git / "HEAD"):
        git_dir = real_path(dot_git)
    elif pointed := read_pointer(dot_git, "gitdir: "):
        git_dir = pointed
    elif folder.name != ".git" and os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects"):
        git_dir = folder
    else:
        return None
    return Checkout(folder, git_dir, read_pointer(git_dir / "commondir") or git_dir)


def find_checkout(path: Path) -> Checkout | None:
    """The innermost checkout around `path`, which need not exist."""
    real = real_path(path)
    for folder in (real, *real.parents):
        if found := checkout_at(folder):
            return found
    return None


class State(NamedTuple):
    """What wtsafe keeps in a repository's git folder."""

    common_dir: Path

    @property
    def dir(self) -> Path:
        return self.common_dir / "wtsafe"

    @property
    def registry(self) -> Path:
        return self.dir / "registry.toml"

    @property
    def events(self) -> Path:
        return self.dir / "events.jsonl"

    @property
    def landings(self) -> Path:
        return self.dir / "landings.jsonl"

    @property
    def watchdog(self) -> Path:
        return self.dir / "watchdog.json"

    @property
    def hooks(self) -> Path:
        return self.dir / "hooks"

    @property
    def policy(self) -> Path:
        return self.dir / "policy"

    @property
    def land_lock(self) -> Path:
        """The queue of landings. It is held for a whole landing, check included."""
        return self.lock("land")

    @property
    def shared_lock(self) -> Path:
        """Held while the shared checkout's files or HEAD, or the protected branch, are being changed."""
        return self.lock("shared")

    @property
    def override_lock(self) -> Path:
        """Held while an override runs, so that the watchdog waits to see what it did."""
        return self.lock("override")

    @property
    def override_marks(self) -> Path:
        """A folder with a locked file for each running override."""
        return self.dir / "locks" / "overrides"

    def lock(self, name: str) -> Path:
        return self.dir / "locks" / f"{name}.lock"


class GitView(NamedTuple):
    """What a confined command finds in a git folder, besides git's own files."""

    common_dir: Path

    def exists(self) -> bool:
        return os.path.isdir(self.private)

    @property
    def read_only(self) -> Path:
        """The real git folder."""
        return self.common_dir / ".ro"

    @property
    def writable(self) -> Path:
        """The same, for what git must lock where everyone else does."""
        return self.common_dir / ".rw"

    @property
    def ref_hook(self) -> Path:
        return self.common_dir / ".ref-hook"

    @property
    def dispatchers(self) -> Path:
        return self.common_dir / "dispatch.d"

    @property
    def private(self) -> Path:
        """A writable folder in memory, which ends with the confinement."""
        return self.common_dir / ".confined"

    @property
    def broker(self) -> Path:
        return self.private / "broker"

    @property
    def config(self) -> Path:
        return self.private / "config"

    @property
    def hooks_path_config(self) -> Path:
        return self.private / "hooks-path"

    @property
    def own_branches(self) -> Path:
        return self.private / "own-branches"


class PrivateState(NamedTuple):
    """What a tree keeps from one confined command to the next. In its git folder, it is rescued with it."""

    git_dir: Path

    @property
    def dir(self) -> Path:
        # The number is the format's version.
        return self.git_dir / "confined-1"

    @property
    def refs(self) -> Path:
        """The `refs` that confined commands see, but for the shared folders that are mounted in it."""
        return self.dir / "refs"

    @property
    def logs(self) -> Path:
        return self.dir / "logs"

    @property
    def ref_journal(self) -> Path:
        """The ref hook adds `+REF` for each branch or tag that the tree makes, and `-REF` when it deletes one."""
        return self.dir / "made-refs"

    @property
    def tree_list(self) -> Path:
        """The token of each tree that was created from inside, one a line."""
        return self.dir / "made-trees"

    @property
    def rescue_list(self) -> Path:
        """The ID of each rescue that was taken for a command inside, one a line."""
        return self.dir / "made-rescues"

    @property
    def anchored(self) -> Path:
        """Exists once the ref hook has anchored a private ref."""
        return self.dir / "anchored"


class Storage(NamedTuple):
    """What wtsafe keeps on the trees' filesystem, so that renames work. Repositories may share one."""

    dir: Path

    @property
    def store(self) -> Path:
        return self.dir / "store"

    @property
    def caches(self) -> Path:
        return self.store / "caches"

    @property
    def spares(self) -> Path:
        return self.dir / "spares"

    @property
    def archives(self) -> Path:
        return self.dir / "archives"

    @property
    def scratch(self) -> Path:
        return self.dir / "scratch"

    @property
    def trash(self) -> Path:
        return self.dir / "trash"

    def lock(self, name: str) -> Path:
        return self.dir / "locks" / f"{name}.lock"


def user_config() -> Path:
    """The user's config file: under XDG_CONFIG_HOME on macOS too."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "wtsafe", "config.toml")


def user_data() -> Path:
    import platformdirs

    return platformdirs.user_data_path("wtsafe")
