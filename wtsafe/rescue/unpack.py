"""Turning a fresh checkout into the one that was rescued."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import discover
from wtsafe.errors import WtsafeError
from wtsafe.git import history, plumbing, private_refs, worktrees
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import dependency_work, records, snapshot
from wtsafe.rescue.records import Rescue
from wtsafe.state import registry
from wtsafe.system import disk, files, mover, walk
from wtsafe.text import some

# In the worktree's git folder: the rescue's ID, and how far it has come. It outlives the unpacking, so that
# a repeat never overwrites what someone has done in the tree since.
_PROGRESS = "wtsafe-restored"
# What belongs to the old worktree alone, or comes from the snapshot.
_STAYS = ("HEAD", "ORIG_HEAD", "AUTO_MERGE", "gitdir", "commondir", "locked", "index")
_STAYS_PREFIXES = ("wtsafe", ".wtsafe", "sharedindex.", "fsmonitor")


def restored_from(git_dir: Path) -> str:
    """The rescue that this tree was made from."""
    return _progress(git_dir).partition(" ")[0]


def unpack(project: Project, rescue_id: str, tree: Path, report: Reporter) -> None:
    checkout = layout.checkout_at(tree)
    assert checkout
    git_dir = checkout.git_dir
    if _progress(git_dir) == f"{rescue_id} all":
        return
    record = records.find(project, rescue_id)
    if record is None:
        raise WtsafeError(
            "no_rescue",
            f"the rescue {rescue_id}, which {tree} was to be filled from, is gone.",
            f"Start again:  {project.command('remove', str(tree), '--force', '--takeover')}",
        )
    report.step(f"unpacking the rescue {rescue_id}")
    commit = project.git("rev-parse", record.ref)
    if _progress(git_dir) != f"{rescue_id} snapshot":
        records.return_lfs_content(project, rescue_id)
        snapshot.apply(commit, git_dir, tree)
        files.write_atomic(git_dir / _PROGRESS, f"{rescue_id} snapshot")
    archive = records.archive(project, record.id, record.archive)
    if record.archive and not archive.is_dir():
        report.warn(f"the archive {record.archive} is gone, so only what git held came back")
    # A tree that was archived whole has its old one.
    (archive / "files/.git").unlink(missing_ok=True)
    with dependency_work.leaving_what_is_stuck(archive, tree, report):
        mover.merge(archive / "files", tree, replace=True, keep=_at_risk(project, record, tree))
    if not record.of_shared_checkout:
        entry = registry.entry_in(git_dir)
        assert entry
        _restore_git_folder(archive / "git", git_dir)
        if layout.PrivateState(git_dir).anchored.exists():
            private_refs.anchor(project.repo, entry.token, git_dir)
        _reconnect_submodules(record, git_dir, tree)
        _restore_head(project, record, git_dir, entry.branch, report)
    snapshot.apply_modes(commit, git_dir, tree)
    disk.sync_whole(tree, git_dir)
    files.write_atomic(git_dir / _PROGRESS, f"{rescue_id} all")


def undo_overwrites(project: Project, record: Rescue, tree: Path, report: Reporter, *, sure: bool) -> bool:
    """Put back the rescued files that installs or set-up have changed. Returns whether the tree has them all.

    Unless it is `sure` that nobody else has been in the tree, it only warns.
    """
    checkout = layout.checkout_at(tree)
    if checkout is None:
        return True
    commit = project.git("rev-parse", record.ref)
    kept = records.archive(project, record.id, record.archive) / "files"
    # Even an archive that was moved out may have files again, from a process that stood in it.
    archived = list(_differing(kept, tree, ""))
    at_risk = _at_risk(project, record, tree)
    stored = []
    if at_risk:
        overwritten = snapshot.overwritten(commit, checkout.git_dir, tree)
        stored = [path for path in overwritten if not os.path.lexists(kept / path)]
    if not (names := some(sorted(archived + stored))):
        return True
    if not sure:
        again = again_command(project, record)
        report.warn(f"changed since they were restored: {names}. The rescue stays, and has them:  {again}")
        return False
    snapshot.write_raw(commit, checkout.git_dir, tree, stored)
    for name in archived:
        files.delete(tree / name)
        mover.copy(kept / name, tree / name)
    snapshot.apply_modes(commit, checkout.git_dir, tree)
    if at_risk:
        report.warn(f"installing or setting up changed {names}; the rescued versions were put back")
    return True


def again_command(project: Project, record: Rescue) -> str:
    """Restores, to a tree of its own, a rescue that has been restored once and has stayed."""
    return project.enter_command("restore", record.id, "--branch", f"restored-{record.id}", "--no-scripts")


def _at_risk(project: Project, record: Rescue, tree: Path) -> bool:
    """Whether making the tree ready may overwrite rescued files, as `cp .env.example .env` does.

    If so, the archive is copied and not moved, to be compared afterwards.
    """
    if project.config.trees.setup:
        return True
    # A carry's rescue stays anyway.
    if record.reason == "carry":
        return False
    kept = records.archive(project, record.id, record.archive) / "files"
    try:
        for found in discover.find(tree, project.config.deps.dirs, Reporter()):
            if found.ecosystem.has_own_scripts(found):
                return True
            # An install replaces a dependency folder, which was archived only if it held work.
            if any(os.path.lexists(kept / found.relative(name)) for name in found.outputs()):
                return True
    except WtsafeError:  # a manifest in mid-merge, say
        return True
    return False


def _differing(kept: Path, tree: Path, prefix: str) -> Iterator[str]:
    for item in files.children(kept / prefix):
        name = prefix + item.name
        if not item.is_symlink() and not os.access(item, os.R_OK):
            continue
        if mover.is_folder(item) and mover.is_folder(tree / name):
            # A repository's files make sense only together.
            if item.name != ".git" and not walk.too_deep(name):
                yield from _differing(kept, tree, f"{name}/")
        elif item.name == ".git" and (tree / name).is_file():
            continue
        elif mover.is_folder(item) or plumbing.blob_id(item, 40) != plumbing.blob_id(tree / name, 40):
            yield name


def _progress(git_dir: Path) -> str:
    try:
        return (git_dir / _PROGRESS).read_text()
    except FileNotFoundError:
        return ""


def _restore_git_folder(saved: Path, git_dir: Path) -> None:
    """The reflog, the worktree's own refs and settings, its submodules and its unfinished operation."""
    for item in files.children(saved):
        if item.name in _STAYS or item.name.startswith(_STAYS_PREFIXES) or item.suffix == ".lock":
            continue
        if item.name == "reftable":
            # Without its list of tables, even for an instant, a worktree has no HEAD.
            for table in sorted(files.children(item), key=lambda table: table.name == "tables.list"):
                if table.suffix != ".lock":
                    files.write_atomic(git_dir / "reftable" / table.name, table.read_bytes())
        else:
            files.delete(git_dir / item.name)
            mover.transfer(item, git_dir / item.name)
    if (saved / "ORIG_HEAD").is_file():
        commit = (saved / "ORIG_HEAD").read_text().strip()
        if plumbing.for_checkout(git_dir).maybe("cat-file", "-e", commit) is not None:
            files.write_atomic(git_dir / "ORIG_HEAD", (saved / "ORIG_HEAD").read_bytes())


def _reconnect_submodules(record: Rescue, git_dir: Path, tree: Path) -> None:
    """A submodule and its repository name each other by path, and either may have a new one."""
    git = Git(tree)
    for module in history.modules(git_dir):
        setting = ("config", "--file", str(module / "config"), "core.worktree")
        stated = git.maybe(*setting)
        if stated is None:
            continue
        place = Path(os.path.normpath(module / stated))
        if tree not in place.parents:
            old = Path(os.path.normpath(record.git_dir / module.relative_to(git_dir) / stated))
            if Path(record.path) not in old.parents:
                continue
            place = tree / old.relative_to(record.path)
            git(*setting, os.path.relpath(place, module))
        if (place / ".git").is_file():
            files.write_atomic(place / ".git", f"gitdir: {os.path.relpath(module, place)}\n")


def _restore_head(project: Project, record: Rescue, git_dir: Path, branch: str, report: Reporter) -> None:
    git = plumbing.for_checkout(git_dir)
    if record.branch and branch != record.branch:
        _retarget_operation(git_dir, record.branch, branch)
    # A tree that had no branch stays on the one that it was given, unless it is in the middle of a rebase.
    follows = record.on == record.branch and (record.on or not worktrees.operation(git_dir))
    on = branch if follows else record.on
    if on not in ("", branch):
        taken = any(w.branch == on and w.git_dir != git_dir for w in project.worktrees())
        if taken or (project.repo.tip(on) or "") != record.head:
            report.warn(
                f"the tree had switched to {on}, which has moved or is in use; HEAD is detached instead"
            )
            on = ""
    if on or not record.head:
        git.run("symbolic-ref", "HEAD", f"refs/heads/{on or branch}", own_process_group=True)
    else:
        git.run(
            "update-ref", "--no-deref", "-m", "wtsafe: restore", "HEAD", record.head, own_process_group=True
        )


def _retarget_operation(git_dir: Path, old: str, new: str) -> None:
    """A rebase or bisect ends on the branch that it began on."""
    markers = {
        "rebase-merge/head-name": "refs/heads/",
        "rebase-apply/head-name": "refs/heads/",
        "BISECT_START": "",
    }
    for name, prefix in markers.items():
        with contextlib.suppress(FileNotFoundError):
            if os.fsdecode((git_dir / name).read_bytes()).strip() == prefix + old:
                files.write_atomic(git_dir / name, f"{prefix}{new}\n")
