"""Spares: checkouts with their dependencies, made ahead of time and claimed by rename.

A spare is a folder with `tree/`, its `index`, `deps/<key>/`, the list `folders` and `spare.json`.
Git doesn't know of it, and none of the project's code has run in it. The dependencies lie beside the
checkout, so that either can be used without the other.
"""

import contextlib
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import msgspec

from wtsafe import parsing
from wtsafe.branches import start_point
from wtsafe.deps import discover
from wtsafe.errors import WtsafeError
from wtsafe.git.gateway import GitError
from wtsafe.model import Entry
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import events, formats
from wtsafe.system import disk, files, locks, process, trash
from wtsafe.trees import checkout

VERSION = 1
# Below this many files, and with no dependencies, a checkout is as quick as a claim.
MIN_FILES = 1000
MIN_FREE_BYTES = 2 << 30
MAX_AGE = 7 * 86400
MAX_AGE_OF_EXTRAS = 86400  # those that `warm` made beyond the config's number
_AGEING_SECONDS = 1.1
_INSPECTION_HOLDS_SECONDS = 1.0

# The settings that change what a checkout writes.
_SETTINGS = (
    "core.autocrlf",
    "core.eol",
    "core.symlinks",
    "core.filemode",
    "core.ignorecase",
    "filter.",
    "lfs.",
)


class _Spare(msgspec.Struct, frozen=True):
    version: int
    repository: str
    commit: str
    settings: str
    keys: tuple[str, ...]


class Inspection:
    """The slow part of a claim, the look at a spare's folders, done in a thread while the caller fetches.

    The spare stays where it is, so that a create that fails or is interrupted meanwhile wastes none.
    """

    def __init__(self, project: Project) -> None:
        self._began = time.monotonic()
        self._whole: Path | None = None
        self._thread = threading.Thread(target=self._look, args=(project,), daemon=True)
        self._thread.start()

    def found_whole(self, folder: Path) -> bool:
        """False too after a slow fetch: then the claim looks again."""
        self._thread.join()
        return folder == self._whole and time.monotonic() - self._began < _INSPECTION_HOLDS_SECONDS

    def _look(self, project: Project) -> None:
        with contextlib.suppress(OSError):
            for folder, _ in _unexpired(project):
                if not _changed_parts(folder):
                    self._whole = folder
                    return


def claim(
    project: Project,
    entry: Entry,
    git_dir: Path,
    staging: Path,
    inspection: Inspection | None,
    *,
    with_deps: bool,
) -> bool:
    """Rename a spare to `staging`, and bring its checkout to the entry's base. False if none would do.

    Even then, `staging` may hold the dependencies of a spare whose checkout was of no use.
    """
    if not project.config.deps.spares or _is_sparse(git_dir):
        return False
    mode = os.stat(entry.path).st_mode
    settings = _settings(project)
    candidates = [each for each in _unexpired(project) if each[1].settings == settings or each[1].keys]
    candidates.sort(key=lambda each: each[1].settings != settings)
    for folder, spare in candidates:
        if spare.keys and not with_deps:
            continue
        try:
            # Another umask would have given every file another mode.
            if (folder / "tree").stat().st_mode != mode:
                continue
            os.rename(folder, staging)
        except OSError:
            continue  # another caller won it, or it is on another filesystem
        known_whole = inspection and inspection.found_whole(folder)
        changed = set() if known_whole else _changed_parts(staging)
        with contextlib.suppress(GitError, FileNotFoundError):
            if (
                not changed
                and spare.settings == settings
                and _bring_to(entry.base, spare.commit, staging, git_dir)
            ):
                return True
        (git_dir / "index").unlink(missing_ok=True)
        # After damage, the next spare may be whole. Any other fault is that one's too.
        try_next = bool(changed) and folder != candidates[-1][0]
        if spare.keys and "deps" not in changed and not try_next:
            trash.discard(staging / "tree", project.storage.trash)
            return False
        trash.discard(staging, project.storage.trash)
    return False


def refill_later(project: Project, entry: Entry, git_dir: Path) -> None:
    """Start a detached refill, if spares would save time for a tree like this one."""
    expire(project)
    wanted = project.config.deps.spares
    if not wanted or _is_sparse(git_dir):
        return
    if entry.deps_mode != project.config.deps.mode:
        return
    if not _could_be_prepared(entry) and _tracked_files(git_dir) < MIN_FILES:
        return
    if len(_usable(project)) >= wanted:
        return
    refilling = locks.is_held(_lock(project))
    if not refilling and has_room(project):
        process.detach(__name__, str(project.home))


def fill(project: Project, count: int, keys: tuple[str, ...] | None, report: Reporter) -> int:
    """Make spares until there are `count`, or the disk is nearly full. Returns how many there are.

    Spares are replaced unless they hold `keys`, or, once one has been made, the same as that one.
    """
    with locks.lock(_lock(project), waiting_for="a refill", outlive=True):
        unwanted = stale(project) + [folder for folder, _ in _usable(project) if _changed_parts(folder)]
        for folder in unwanted:
            trash.discard(folder, project.storage.trash)
        # Bounded, because a fleet may claim them as fast as they come.
        for _ in range(count + 8):
            for folder, spare in _usable(project):
                if keys is not None and set(spare.keys) != set(keys):
                    trash.discard(folder, project.storage.trash)
            have = len(_usable(project))
            if have >= count or not has_room(project):
                break
            report.step(f"making spare {have + 1} of {count}")
            keys = _build(project, report)
        return len(_usable(project))


def installs_in_each(project: Project) -> int:
    return min((len(spare.keys) for _, spare in _usable(project)), default=0)


def expire(project: Project) -> None:
    """Give back the disk space of the spares that nobody has claimed in time."""
    for folder in _expired(project):
        trash.discard(folder, project.storage.trash)


def has_room(project: Project) -> bool:
    project.storage.dir.mkdir(parents=True, exist_ok=True)
    usage = shutil.disk_usage(project.storage.dir)
    return usage.free > max(MIN_FREE_BYTES, usage.total // 50)


def stale(project: Project) -> list[Path]:
    """Spares that no create will claim, and the remains of a killed refill."""
    usable = {folder for folder, _ in _usable(project)} if project.config.deps.spares else set()
    found = [folder for folder in files.children(_home(project)) if folder not in usable]
    # Repositories can share a storage. Another one's spares go only once it is gone itself.
    for home in files.children(project.storage.spares):
        if home == _home(project):
            continue
        for folder in files.children(home):
            spare = _read(folder)
            if spare and not os.path.exists(spare.repository):
                found.append(folder)
    if _staging(project).exists() and not locks.is_held(_lock(project)):
        found.append(_staging(project))
    return found


def _changed_parts(folder: Path) -> set[str]:
    """Where in "tree" and "deps" a file has been deleted, added or replaced: each changes its folder's time."""
    top = os.fsencode(folder) + b"/"
    try:
        made = os.stat(top + b"spare.json").st_mtime_ns
        listed = folder / "folders"  # 0.1 kept no list
        names = listed.read_bytes().split(b"\0") if listed.exists() else _folders_in(folder)
    except OSError:
        return {"tree", "deps"}
    changed = []
    for name in names:
        try:
            if os.lstat(top + name).st_ctime_ns > made:
                changed.append(name)
        except OSError:
            changed.append(name)
    return {os.fsdecode(name).partition("/")[0] for name in changed}


def _folders_in(folder: Path) -> list[bytes]:
    top = os.fsencode(folder) + b"/"
    found = [b"tree", b"deps"]
    for parent in found:
        with os.scandir(top + parent) as items:
            found += [parent + b"/" + item.name for item in items if item.is_dir(follow_symlinks=False)]
    return found


def _bring_to(commit: str, made_at: str, staging: Path, git_dir: Path) -> bool:
    """Update a spare that was `made_at` another commit. False if its files may need other conversions."""
    git = checkout.git_for(staging / "tree", git_dir)
    attributes = ":(glob)**/.gitattributes"
    if commit != made_at and git("diff-tree", "-r", "--name-only", made_at, commit, "--", attributes):
        return False
    shutil.move(staging / "index", git_dir / "index")
    if commit != made_at:
        git(*checkout.ASIDE, "read-tree", "-m", "-u", "--no-recurse-submodules", made_at, commit)
    return True


def _build(project: Project, report: Reporter) -> tuple[str, ...]:
    """Make one spare of the protected branch. Returns the keys of its dependencies."""
    from wtsafe.trees import spare_dependencies  # here, so that create doesn't load it

    commit = start_point.protected_tip(project, project.protected_refs(), Reporter()).commit
    files.delete(_staging(project))
    # Under a name of its own, so that if gc takes the staging folder meanwhile, nothing partial is published.
    folder = _staging(project) / files.new_token()
    (folder / "tree").mkdir(parents=True)
    (folder / "deps").mkdir()
    git = checkout.git_for(folder / "tree", project.repo.common_dir).with_env(
        GIT_INDEX_FILE=str(folder / "index")
    )
    checkout.write_files(project, git, commit, *checkout.PLAIN_INDEX)
    written = time.monotonic()
    keys = spare_dependencies.add(project, folder, commit, report)
    # Git reads again every file that is as new as the index, so let them age.
    time.sleep(max(0.0, written + _AGEING_SECONDS - time.monotonic()))
    git(*checkout.ASIDE, *checkout.PLAIN_INDEX, "update-index", "--refresh", "--force-write-index")
    spare = _Spare(VERSION, str(project.repo.common_dir), commit, _settings(project), keys)
    (folder / "folders").write_bytes(b"\0".join(_folders_in(folder)))
    (folder / "spare.json").write_bytes(msgspec.json.encode(spare))
    _home(project).mkdir(parents=True, exist_ok=True)
    disk.sync_whole(folder)
    os.rename(folder, _home(project) / folder.name)
    files.delete(_staging(project))
    return keys


def _could_be_prepared(entry: Entry) -> bool:
    """Whether the tree has dependencies of a kind that spares hold."""
    if entry.deps_mode != "auto":
        return False
    for deps in entry.deps:
        installed = discover.recorded(Path(entry.path), deps.dir, deps.manager)
        if deps.key or (installed and installed.manager.movable):
            return True
    return False


def _usable(project: Project) -> list[tuple[Path, _Spare]]:
    found = _unexpired(project)
    settings = _settings(project) if found else ""
    return [(folder, spare) for folder, spare in found if spare.settings == settings]


def _unexpired(project: Project) -> list[tuple[Path, _Spare]]:
    expired = _expired(project)
    found = [(folder, _read(folder)) for folder in files.children(_home(project)) if folder not in expired]
    return [(folder, spare) for folder, spare in found if spare]


def _expired(project: Project) -> list[Path]:
    ages = {}
    for folder in files.children(_home(project)):
        with contextlib.suppress(FileNotFoundError):
            ages[folder] = time.time() - folder.stat().st_mtime
    expired = []
    for number, folder in enumerate(sorted(ages, key=ages.__getitem__)):
        limit = MAX_AGE if number < project.config.deps.spares else MAX_AGE_OF_EXTRAS
        if ages[folder] >= limit:
            expired.append(folder)
    return expired


def _read(folder: Path) -> _Spare | None:
    """A spare's description. None if it is missing, damaged or a newer wtsafe's: a spare is only a cache."""
    path = folder / "spare.json"
    try:
        return formats.convert(parsing.json(path.read_bytes()), _Spare, known=VERSION, source=path)
    except (OSError, parsing.Unparsable, formats.DamagedData, WtsafeError):
        return None


def _settings(project: Project) -> str:
    """A digest of everything outside a commit that changes what a checkout of it writes."""
    settings = project.repo.settings
    parts = [f"{key}={value}" for key, value in sorted(settings.items()) if key.startswith(_SETTINGS)]
    user = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/attributes")
    for file in (
        project.repo.common_dir / "info/attributes",
        Path(settings.get("core.attributesfile", user)),
    ):
        with contextlib.suppress(OSError):
            parts.append(os.fsdecode(file.expanduser().read_bytes()))
    return digest("\0".join([*parts, os.environ.get("GIT_LFS_SKIP_SMUDGE", "")]), 16)


def _tracked_files(git_dir: Path) -> int:
    with open(git_dir / "index", "rb") as index:
        index.seek(8)  # past the signature and the version, to the number of entries
        return int.from_bytes(index.read(4))


def _is_sparse(git_dir: Path) -> bool:
    return (git_dir / "info/sparse-checkout").exists()


def _home(project: Project) -> Path:
    return project.storage.spares / digest(str(project.repo.common_dir))


def _staging(project: Project) -> Path:
    return project.storage.scratch / f"{_home(project).name}-spare"


def _lock(project: Project) -> Path:
    return project.state.lock("spares")


def _refill(home: str) -> None:
    from wtsafe.trees import spare_dependencies

    project = Project.open(home)
    try:
        spare_dependencies.wait_for_creates(project)
        fill(project, project.config.deps.spares, None, Reporter())
    except (WtsafeError, OSError) as error:
        events.append(project.state, "refill_failed", cause=str(error))


if __name__ == "__main__":
    _refill(sys.argv[1])
