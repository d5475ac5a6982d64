"""How a tool writes its state, told by a second hard link to each file.

Inode numbers can't tell: a filesystem may give a new file the number of the one just deleted.
"""

import contextlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe.deps import links
from wtsafe.leakcheck import canaries, runs, scan, trials
from wtsafe.leakcheck.results import Write
from wtsafe.leakcheck.runs import Experiment, Run, TrialTree
from wtsafe.system import files

_FILES_PER_CACHE = 500
_FOLDER = ".wtsafe-extra-links"
_STRONGEST_FIRST: tuple[Write, ...] = ("in_place", "replaced", "deleted", "not_rewritten")


def classify(
    experiment: Experiment, donor: Run, control_tree: TrialTree, caches: Sequence[Sequence[Path]]
) -> list[Write]:
    """How each cache, given as its files, is written.

    This runs the command again in the donor, and spoils its state. The extra links are kept in
    `control_tree`, whose own run is over.
    """
    samples = []
    writes: list[Write] = []
    for paths in caches:
        plain = [path for path in paths if _is_plain(path)]
        samples.append(plain[:_FILES_PER_CACHE])
        exists = any(os.path.lexists(path) for path in paths)
        writes.append("unknown" if exists else "deleted")
    # A tool that finds its cache current may write nothing, so the second time it finds it empty.
    for empty in (False, True):
        undecided = {}
        for index, sample in enumerate(samples):
            if sample and writes[index] in ("unknown", "not_rewritten"):
                undecided[index] = sample
        if not undecided:
            break
        experiment.report.step("running it again in the donor, to see how its state is written")
        watched = list(itertools.chain.from_iterable(undecided.values()))
        seen = _observe(experiment, donor.tree, control_tree, watched, empty=empty)
        for index, sample in undecided.items():
            found = {seen.get(path, "not_rewritten") for path in sample}
            writes[index] = min(found, key=_STRONGEST_FIRST.index)
    return writes


def _observe(
    experiment: Experiment, donor: TrialTree, control_tree: TrialTree, paths: list[Path], *, empty: bool
) -> dict[Path, Write]:
    """Link to each file, run the command, and see what became of it. With `empty`, truncate them first."""
    canary_folder = control_tree.path / canaries.FOLDER
    canaries.plant(canary_folder, control_tree.token)
    expected: dict[Path, Write] = {
        canary_folder / canaries.EDITED: "in_place",
        canary_folder / canaries.REPLACED: "replaced",
    }
    try:
        extra_links = {}
        for number, path in enumerate(filter(_is_plain, [*paths, *expected])):
            # TMPDIR may be on another filesystem.
            top = control_tree.tmp if path.is_relative_to(donor.tmp) else control_tree.path
            extra_link = top / _FOLDER / str(number)
            extra_link.parent.mkdir(exist_ok=True)
            # Its other names may be in a manager's cache, which emptying it would poison.
            if path.stat().st_nlink > 1:
                links.unshare(path)
            trials.link(path, extra_link)
            if empty and path not in expected:
                with contextlib.suppress(PermissionError):
                    os.truncate(extra_link, 0)
            extra_links[path] = (extra_link, _mark(extra_link))
        runs.execute(experiment, donor, experiment.command)
        canaries.change(canary_folder)
        seen = {path: _how(path, extra_link, mark) for path, (extra_link, mark) in extra_links.items()}
    finally:
        for top in (control_tree.path, control_tree.tmp):
            files.delete(top / _FOLDER)
    for path, write in expected.items():
        experiment.tally.expect(f"an extra link to a file {path.name}", found=seen.get(path) == write)
    return seen


def _how(path: Path, extra_link: Path, mark: object) -> Write:
    if _mark(extra_link) != mark:
        return "in_place"
    if not os.path.lexists(path):
        return "deleted"
    return "not_rewritten" if os.path.samestat(path.lstat(), extra_link.stat()) else "replaced"


def _mark(path: Path) -> object:
    return path.stat().st_mtime_ns, scan.digest(path)


def _is_plain(path: Path) -> bool:
    """A file that is reached through no symlink, so that it is certainly the scratch tree's own."""
    return path.is_file() and os.path.realpath(path) == str(path)
