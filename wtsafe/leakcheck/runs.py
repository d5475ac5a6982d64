"""Scratch trees for the experiment, and running the command in one while watching what it writes."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps import links
from wtsafe.errors import Inconclusive, WtsafeError
from wtsafe.leakcheck import canaries, outputs, scan
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import copier, files, process
from wtsafe.trees import scratch


class Experiment(NamedTuple):
    """What every tree of one experiment has in common."""

    project: Project
    checkout: Path  # the user's
    commit: str
    folder: Path  # where the command runs, relative to the top
    command: Sequence[str]
    tally: canaries.Tally
    report: Reporter


class TrialTree(NamedTuple):
    """One scratch tree."""

    path: Path
    env: dict[str, str]

    @property
    def tmp(self) -> Path:
        return Path(os.path.realpath(self.env["TMPDIR"]))

    @property
    def token(self) -> str:
        """What its path and TMPDIR have that no other tree's do."""
        return self.path.name.rpartition("-")[2]


class Run(NamedTuple):
    site: TrialTree
    outcome: outputs.RunOutcome
    tail: str  # of what it printed
    tree: scan.ScannedFolder  # afterwards
    state: list[str]  # the files that it changed in dependency folders,
    temporary: list[str]  # in TMPDIR,
    written: list[str]  # and in the rest of the tree


@contextlib.contextmanager
def trial_tree(bench: Experiment) -> Iterator[TrialTree]:
    """A pristine tree with no link to the user's files."""
    with contextlib.ExitStack() as stack:
        try:
            path, env = stack.enter_context(
                scratch.pristine_tree(bench.project, "", bench.commit, bench.report)
            )
        except WtsafeError as error:
            raise Inconclusive("not_set_up", f"a scratch tree could not be set up: {error.message}") from None
        if not (path / bench.folder).is_dir():
            raise Inconclusive(
                "no_folder",
                f"scratch trees have no {bench.folder}, which holds no source. Run it from elsewhere.",
            )
        _cut_links(bench, path)
        # A workspace member's own commands come first, as under `npm run`.
        yield TrialTree(
            path, {**env, "PATH": f"{path / bench.folder}/node_modules/.bin{os.pathsep}{env['PATH']}"}
        )


def execute(bench: Experiment, at: TrialTree, command: Sequence[str]) -> process.Finished:
    # Or `$PWD/build.sh` would build in the user's checkout.
    theirs = re.compile(rf"(?<![\w.-]){re.escape(str(bench.checkout))}(?![\w.-])")
    words = [theirs.sub(lambda _: str(at.path), word) for word in command]
    return process.run(words, cwd=at.path / bench.folder, deadline=None, env=at.env)


def watch(bench: Experiment, at: TrialTree) -> Run:
    """Run the command, and find what it wrote."""
    first = scan.tree(at.path)
    nests = canary_folders_in(at.path, first.folders)
    everywhere = [*(at.path / nest for nest in nests), at.tmp / canaries.FOLDER]
    before = dict(first.dependencies)
    for nest in everywhere:
        canaries.plant(nest, at.token)
    for name in nests:
        before |= scan.listing(at.path, name)
    tmp_before = scan.listing(at.tmp)
    contents = {path: scan.digest(f"{at.path}/{path}") for path in first.rest}

    done = execute(bench, at, bench.command)

    for nest in everywhere:
        canaries.stir(nest)
    after = scan.tree(at.path)
    state = scan.changed(before, after.dependencies)
    temporary = scan.changed(tmp_before, scan.listing(at.tmp))
    # A canary that was deleted has changed too, but not as we changed it.
    seen = after.dependencies.keys() & state
    for name in nests:
        bench.tally.expect_changes(name, seen, os.path.dirname(name))
    temporary = [path for path in temporary if os.path.lexists(at.tmp / path)]
    bench.tally.expect_changes(canaries.FOLDER, temporary, "TMPDIR")
    written = scan.changed(first.rest, after.rest)
    outcome = outputs.RunOutcome(done.status, outputs.collect(at.path, at.token, written, contents))
    return Run(at, outcome, done.tail(), after, canaries.without(state), canaries.without(temporary), written)


def canary_folders_in(top: Path, folders: Sequence[str]) -> list[str]:
    """Where canaries go."""
    real = (name for name in folders if (top / name).is_dir() and not (top / name).is_symlink())
    return [f"{name}/{canaries.FOLDER}" for name in real]


def unshare(top: Path, folders: Sequence[str]) -> None:
    """A command may have hard-linked a manager's cache. No link of ours must lead there."""
    for name in links.leaving(top, folders).hard:
        links.unshare(top / name)


def _cut_links(bench: Experiment, top: Path) -> None:
    """Source or a set-up command may link to the user's files, and the command would write through that."""
    found = links.leaving(top, ["."])
    for name in found.hard:
        links.unshare(top / name)
    shared = bench.project.shared
    theirs = (bench.checkout, *([shared.root] if shared else []))
    for name, points_at in found.symbolic.items():
        link, target = top / name, Path(points_at)
        root = next((root for root in theirs if target.is_relative_to(root)), None)
        if root is None or not link.is_symlink():
            continue
        files.delete(link)
        own = top / target.relative_to(root)
        if own.exists() or not target.exists():
            link.symlink_to(own)
        elif target.is_dir():
            copier.copy_tree(target, link)
        else:
            shutil.copy2(target, link)
        bench.report.warn(f"{link.relative_to(top)} links to {target}; in scratch trees it does not.")
