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


def attempt(setting: Experiment, donor: Run, way: Way) -> Tried:
    """Only a tree's first run counts: the second sees its own state."""
    source = donor.site
    with runs.trial_tree(setting) as at:
        if way == "tmpdir":
            names, old, new = [path.name for path in files.children(source.tmp)], source.tmp, at.tmp
            nests = [canaries.FOLDER]
        else:
            names, old, new = donor.tree.folders, source.path, at.path
            nests = runs.canary_folders_in(old, names)
        if way == "hard_link":
            runs.unshare(old, names)
        for name in names:
            _give(old / name, new / name, way == "hard_link")
        before = _donor_files(source, names) if way == "hard_link" else {}
        run = runs.watch(setting, at)
        for nest in nests:
            arrived = canaries.origin(new / nest) == source.token
            marks = [top / nest / canaries.ORIGIN for top in (old, new)]
            as_meant = arrived and marks[0].exists() and os.path.samefile(*marks) == (way == "hard_link")
            setting.tally.expect(as_meant, f"a file carried by {WAYS[way]}")
        if way != "hard_link":
            return Tried(run.outcome, run.tail, 0)
        through = canaries.without(scan.changed(before, _donor_files(source, names)))
        # Now, not in the background: the links must not outlive the trial.
        for name in names:
            files.delete(new / name)
        return Tried(run.outcome, run.tail, len(through))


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
    listed = (item for name in names for item in scan.listing(donor.path, name).items())
    return {path: (size, mode, mtime, 0) for path, (size, mode, mtime, _) in listed}


def _give(old: Path, new: Path, linked: bool) -> None:
    files.delete(new)
    new.parent.mkdir(parents=True, exist_ok=True)
    if old.is_symlink() or old.is_file():
        shutil.copy2(old, new, follow_symlinks=False)
    elif old.is_dir() and not linked:
        copier.copy_tree(old, new)
    elif old.is_dir():
        for folder in copier.scan(old):
            source, target = (f"{top}/{os.fsdecode(folder.path)}" for top in (old, new))
            os.makedirs(os.path.normpath(target), exist_ok=True)
            for name in (os.fsdecode(file[0]) for file in folder.files):
                link(f"{source}/{name}", f"{target}/{name}")
            for raw, points_at, _ in folder.links:
                os.symlink(os.fsdecode(points_at), f"{target}/{os.fsdecode(raw)}")
