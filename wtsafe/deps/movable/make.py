"""Installing in a spare's checkout, finding where the path was written, and setting the result aside."""

import os
from pathlib import Path

import msgspec

from wtsafe.deps import install_times, links
from wtsafe.deps.ecosystems.base import NotMovable, Subproject
from wtsafe.deps.movable import claim, label
from wtsafe.deps.movable.label import MovableInstall
from wtsafe.deps.store import entries
from wtsafe.git.gateway import Git
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import copier, files, locks

# Each is read and written again at the claim.
_MOST_BYTES = 4 << 20
_MOST_MENTIONS = 5000
_UNWATCHED = ("-c", "core.fsmonitor=false")  # the checkout is about to be renamed
_CONTENT_ONLY = ("-c", "core.fileMode=false", "-c", "diff.autoRefreshIndex=true")


def wanted_key(project: Subproject, storage: Storage) -> str | None:
    """None if a spare can have no install of this project, or an earlier try has shown that."""
    name = label.key_of(project, storage)
    if name is None or (storage.store / name).exists() or project.ecosystem.lock_conflict(project):
        return None
    return name


def make(project: Subproject, commit: str, storage: Storage, into: Path, report: Reporter) -> str | None:
    """Put an install of the project in a folder of `into`, and return its key. Raises InstallFailed.

    The last two names in the checkout's path must be unique. The caller cleans the checkout afterwards.
    """
    name = wanted_key(project, storage)
    if name is None:
        return None
    try:
        with install_times.recording(into, into):
            install = _install(project, commit, storage, report)
    except NotMovable as reason:
        project.delete_outputs()
        report.info(f"the {project} is installed afresh in every tree: {reason}.")
        # Or every refill would install it, only to find the same.
        with locks.lock(entries.lock_file(storage, name)):
            if not (storage.store / name).exists():
                entries.publish(storage, name, project.path, [], refused=str(reason) or "it can't be moved")
        return None
    (into / name).mkdir()
    for number, moved in enumerate(install.folders + install.by_products):
        os.rename(project.tree / moved, into / name / str(number))
    (into / name / label.FILE).write_bytes(msgspec.json.encode(install))
    return name


def _install(project: Subproject, commit: str, storage: Storage, report: Reporter) -> MovableInstall:
    git = Git(project.tree)
    before = _untracked(git)
    own_report = Reporter(report.progress)
    unbuilt = project.ecosystem.install_to_move(project, storage, own_report)
    outputs = [project.relative(name) for name in project.outputs()]
    folders = tuple(name for name in outputs if (project.tree / name).is_dir())
    # Managers make a workspace's commands executable, which the claim does again.
    if changed := git.fields(*_UNWATCHED, *_CONTENT_ONLY, "diff", "--name-only", "--ignore-submodules", "-z"):
        raise NotMovable(f"installing changes {changed[0]}")
    by_products = []
    for name in sorted(_untracked(git) - before - {f"{folder}/" for folder in folders}):
        if not (name.endswith("/") and project.ecosystem.by_products(name)):
            raise NotMovable(f"installing leaves {name}")
        by_products.append(name.removesuffix("/"))
    found = links.leaving(project.tree, folders)
    if found.symbolic:
        raise NotMovable(f"{next(iter(found.symbolic))} links outside the tree")
    for name in found.hard:
        links.unshare(project.tree / name)
    return MovableInstall(
        made_in=str(project.tree),
        commit=commit,
        folders=folders,
        by_products=tuple(by_products),
        mentions=_mentions(project.tree, [*folders, *by_products]),
        unbuilt=unbuilt,
        warnings=tuple(own_report.warnings),
    )


def _untracked(git: Git) -> set[str]:
    return set(git.fields(*_UNWATCHED, "ls-files", "-z", "--others", "--directory", "--no-empty-directory"))


def _mentions(tree: Path, folders: list[str]) -> tuple[str, ...]:
    """Search every byte for the checkout's name."""
    marker = os.fsencode(tree.name)
    found = []
    for folder in copier.scan(tree, folders):
        place = os.fsdecode(folder.path)
        names = [folder.path, *(file[0] for file in folder.files), *(link[1] for link in folder.links)]
        if any(marker in name for name in names):
            raise NotMovable(f"a name or a link in {place} holds the tree's path")
        for own_name, size, *_ in folder.files:
            name = f"{place}/{os.fsdecode(own_name)}"
            if not files.holds(f"{tree}/{name}", marker):
                continue
            if size > _MOST_BYTES or b"\0" in (text := (tree / name).read_bytes()):
                raise NotMovable(f"{name} holds the tree's path, and is binary or huge")
            claim.rewrite(text, tree, tree.parent.with_name("trial"))
            found.append(name)
    if len(found) > _MOST_MENTIONS:
        raise NotMovable("too many files hold the tree's path")
    return tuple(found)
