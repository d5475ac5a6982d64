"""How a tool writes its state, told by a second hard link to each file.

Inode numbers can't tell: a filesystem may give a new file the number of the one just deleted.
"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from wtsafe.deps import links
from wtsafe.leakcheck import canaries, runs, scan, trials
from wtsafe.leakcheck.results import Write
from wtsafe.leakcheck.runs import Experiment, Run, TrialTree
from wtsafe.system import files

_PER_PIECE = 500
_FOLDER = ".wtsafe-witnesses"
_STRONGEST_FIRST: tuple[Write, ...] = ("in_place", "replaced", "deleted", "not_rewritten")


def classify(
    setting: Experiment, donor: Run, host: TrialTree, pieces: Sequence[Sequence[Path]]
) -> list[Write]:
    """Run the command again in the donor, whose state this spoils. The witnesses live in `host`, a spent tree."""
    chosen = [[path for path in piece if _is_plain(path)][:_PER_PIECE] for piece in pieces]
    writes: list[Write] = ["unknown" if any(map(os.path.lexists, piece)) else "deleted" for piece in pieces]
    # A tool that finds its cache current may write nothing, so the second time it finds it empty.
    for empty in (False, True):
        open_ones = [
            i for i, paths in enumerate(chosen) if paths and writes[i] in ("unknown", "not_rewritten")
        ]
        if not open_ones:
            break
        setting.report.step("running it again in the donor, to see how its state is written")
        seen = _observe(setting, donor.site, host, [path for i in open_ones for path in chosen[i]], empty)
        for index in open_ones:
            found = {seen.get(path, "not_rewritten") for path in chosen[index]}
            writes[index] = next(write for write in _STRONGEST_FIRST if write in found)
    return writes


def _observe(
    setting: Experiment, donor: TrialTree, host: TrialTree, paths: list[Path], empty: bool
) -> dict[Path, Write]:
    nest = host.path / canaries.FOLDER
    canaries.plant(nest, host.token)
    known: dict[Path, Write] = {nest / canaries.EDITED: "in_place", nest / canaries.REPLACED: "replaced"}
    try:
        witnesses = {}
        for number, path in enumerate(filter(_is_plain, [*paths, *known])):
            # TMPDIR may be on another filesystem.
            witness = (host.tmp if path.is_relative_to(donor.tmp) else host.path) / _FOLDER / str(number)
            witness.parent.mkdir(exist_ok=True)
            # Its other names may be in a manager's cache, which emptying it would poison.
            if path.stat().st_nlink > 1:
                links.unshare(path)
            trials.link(path, witness)
            if empty and path not in known:
                with contextlib.suppress(PermissionError):
                    os.truncate(witness, 0)
            witnesses[path] = (witness, _mark(witness))
        runs.execute(setting, donor, setting.command)
        canaries.stir(nest)
        seen = {path: _how(path, witness, mark) for path, (witness, mark) in witnesses.items()}
    finally:
        for top in (host.path, host.tmp):
            files.delete(top / _FOLDER)
    for path, write in known.items():
        setting.tally.expect(seen.get(path) == write, f"a witness to a file {path.name}")
    return seen


def _how(path: Path, witness: Path, mark: object) -> Write:
    if _mark(witness) != mark:
        return "in_place"
    if not os.path.lexists(path):
        return "deleted"
    return "not_rewritten" if os.path.samestat(path.lstat(), witness.stat()) else "replaced"


def _mark(path: Path) -> object:
    return path.stat().st_mtime_ns, scan.digest(path)


def _is_plain(path: Path) -> bool:
    """A file that is reached through no symlink, so that it is certainly the scratch tree's own."""
    return path.is_file() and os.path.realpath(path) == str(path)
