"""Giving a pristine tree a donor's state, the way people do, and running the command there."""

import errno
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from wtsafe.errors import Inconclusive
from wtsafe.leakcheck import canaries, runs, scan
from wtsafe.leakcheck.outputs import RunOutcome
from wtsafe.leakcheck.results import Way
from wtsafe.leakcheck.runs import Experiment, Run, TrialTree
from wtsafe.system import copier, files

WAYS = {"copy": "a copy of the dependencies", "hard_link": "hard-linked dependencies", "tmpdir": "the TMPDIR"}


class Tried(NamedTuple):
    outcome: RunOutcome
    tail: str
    wrote_through: int


def attempt(experiment: Experiment, donor: Run, way: Way) -> Tried:
    """Run the command once, in a new tree with the donor's state. A second run would see its own state."""
    linked = way == "hard_link"
    with runs.trial_tree(experiment) as tree:
        if way == "tmpdir":
            old, new = donor.tree.tmp, tree.tmp
            names = [path.name for path in files.children(old)]
            canary_folders = [canaries.FOLDER]
        else:
            old, new = donor.tree.path, tree.path
            names = donor.scanned.folders
            canary_folders = runs.canary_folders_in(old, names)
        if linked:
            runs.unshare(old, names)
        for name in names:
            _give(old / name, new / name, linked=linked)
        before = _donor_files(donor.tree, names) if linked else {}
        run = runs.watch(experiment, tree)
        for folder in canary_folders:
            arrived = _arrived(old / folder, new / folder, donor.tree.token, linked=linked)
            experiment.tally.expect(f"a file carried by {WAYS[way]}", found=arrived)
        if not linked:
            return Tried(run.outcome, run.tail, wrote_through=0)
        written_through = canaries.without(scan.changed(before, _donor_files(donor.tree, names)))
        # Now, not in the background: the links must not outlive the trial.
        for name in names:
            files.delete(new / name)
        return Tried(run.outcome, run.tail, wrote_through=len(written_through))


def _arrived(old: Path, new: Path, donor_token: str, *, linked: bool) -> bool:
    """Whether the donor's canary folder `old` reached `new` in the way that was meant: linked, or copied."""
    if canaries.origin(new) != donor_token:
        return False
    if not (old / canaries.ORIGIN).exists():
        return False
    is_link = os.path.samefile(old / canaries.ORIGIN, new / canaries.ORIGIN)
    return is_link == linked


def link(old: Path | str, new: Path | str) -> None:
    try:
        os.link(old, new)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV, errno.EMLINK):
            cause = f"the experiment needs hard links, and {new} can't be one: {error.strerror}."
            raise Inconclusive("no_hard_links", cause) from None
        raise


def _donor_files(donor: TrialTree, names: list[str]) -> scan.Listing:
    # Not the ctime, which changes with the number of links.
    found: scan.Listing = {}
    for name in names:
        for path, (size, mode, mtime, _) in scan.listing(donor.path, name).items():
            found[path] = (size, mode, mtime, 0)
    return found


def _give(old: Path, new: Path, *, linked: bool) -> None:
    files.delete(new)
    new.parent.mkdir(parents=True, exist_ok=True)
    if old.is_symlink() or old.is_file():
        shutil.copy2(old, new, follow_symlinks=False)
    elif old.is_dir() and not linked:
        copier.copy_tree(old, new)
    elif old.is_dir():
        _link_tree(old, new)


def _link_tree(old: Path, new: Path) -> None:
    """Rebuild the folder `old` at `new`, with a hard link for each file, as `cp -al` does."""
    for folder in copier.scan(old):
        source = f"{old}/{os.fsdecode(folder.path)}"
        target = f"{new}/{os.fsdecode(folder.path)}"
        os.makedirs(os.path.normpath(target), exist_ok=True)
        for raw_name, *_ in folder.files:
            name = os.fsdecode(raw_name)
            link(f"{source}/{name}", f"{target}/{name}")
        for raw_name, points_at, _ in folder.links:
            os.symlink(os.fsdecode(points_at), f"{target}/{os.fsdecode(raw_name)}")
