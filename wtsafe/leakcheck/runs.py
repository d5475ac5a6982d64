"""Scratch trees for the experiment, and running the command in one while watching what it writes."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps import discover, links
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
    tally: canaries.CanaryCounts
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
    """One watched run of the command."""

    tree: TrialTree
    outcome: outputs.RunOutcome
    tail: str  # the last lines that it printed
    scanned: scan.ScannedFolder  # the tree's files afterwards
    changed_dependencies: list[str]  # the files that it changed in dependency folders
    temporary: list[str]  # the files that it left in TMPDIR
    written: list[str]  # the files that it changed in the rest of the tree


@contextlib.contextmanager
def trial_tree(experiment: Experiment) -> Iterator[TrialTree]:
    """A pristine tree with no link to the user's files."""
    with contextlib.ExitStack() as stack:
        try:
            # With the tree's source first, copied dependencies couldn't show that they run the donor's.
            path, env, _ = stack.enter_context(
                scratch.pristine_tree(
                    experiment.project, "", experiment.commit, experiment.report, source_first=False
                )
            )
        except WtsafeError as error:
            raise Inconclusive("not_set_up", f"a scratch tree could not be set up: {error.message}") from None
        if not (path / experiment.folder).is_dir():
            raise Inconclusive(
                "no_folder",
                f"scratch trees have no {experiment.folder}, which holds no source. Run it from elsewhere.",
            )
        _cut_links(experiment, path)
        # A workspace member's own commands come first, as under `npm run`.
        commands = [each.member_commands for each in discover.ECOSYSTEMS if each.member_commands]
        own = [str(path / experiment.folder / name) for name in commands]
        search_path = os.pathsep.join([*own, env["PATH"]])
        yield TrialTree(path, {**env, "PATH": search_path})


def execute(experiment: Experiment, tree: TrialTree, command: Sequence[str]) -> process.Finished:
    """Run a command in a scratch tree, with that tree's path wherever it names the user's checkout."""
    # Otherwise `$PWD/build.sh` would build in the user's checkout.
    checkout_path = re.compile(rf"(?<![\w.-]){re.escape(str(experiment.checkout))}(?![\w.-])")
    words = [checkout_path.sub(lambda _: str(tree.path), word) for word in command]
    return process.run(words, cwd=tree.path / experiment.folder, deadline=None, env=tree.env)


def watch(experiment: Experiment, tree: TrialTree) -> Run:
    """Run the command, and find what it wrote."""
    before = scan.tree(tree.path)
    dependency_canaries = canary_folders_in(tree.path, before.folders)
    canary_folders = [tree.path / name for name in dependency_canaries]
    canary_folders.append(tree.tmp / canaries.FOLDER)
    for folder in canary_folders:
        canaries.plant(folder, tree.token)
    dependencies_before = dict(before.dependencies)
    for name in dependency_canaries:
        dependencies_before |= scan.listing(tree.path, name)
    tmp_before = scan.listing(tree.tmp)
    digests_before = {path: scan.digest(f"{tree.path}/{path}") for path in before.rest}

    done = execute(experiment, tree, experiment.command)

    for folder in canary_folders:
        canaries.change(folder)
    after = scan.tree(tree.path)
    changed_dependencies = scan.changed(dependencies_before, after.dependencies)
    changed_tmp = scan.changed(tmp_before, scan.listing(tree.tmp))
    # A canary that was deleted has changed too, but not as we changed it.
    still_present = after.dependencies.keys() & changed_dependencies
    for name in dependency_canaries:
        experiment.tally.expect_changes(name, still_present, os.path.dirname(name))
    temporary = [path for path in changed_tmp if os.path.lexists(tree.tmp / path)]
    experiment.tally.expect_changes(canaries.FOLDER, temporary, "TMPDIR")
    written = scan.changed(before.rest, after.rest)
    produced = outputs.collect(tree.path, tree.token, written, digests_before)
    return Run(
        tree=tree,
        outcome=outputs.RunOutcome(done.status, produced),
        tail=done.tail(),
        scanned=after,
        changed_dependencies=canaries.without(changed_dependencies),
        temporary=canaries.without(temporary),
        written=written,
    )


def canary_folders_in(top: Path, folders: Sequence[str]) -> list[str]:
    """The canary folder of each dependency folder that is not a symlink, relative to `top`."""
    real = (name for name in folders if (top / name).is_dir() and not (top / name).is_symlink())
    return [f"{name}/{canaries.FOLDER}" for name in real]


def unshare(top: Path, folders: Sequence[str]) -> None:
    """Turn hard links that leave these folders into copies, so that no trial writes to a manager's cache."""
    for name in links.leaving(top, folders).hard:
        links.unshare(top / name)


def _cut_links(experiment: Experiment, top: Path) -> None:
    """Replace links from a scratch tree to the user's files, which the command would write through."""
    found = links.leaving(top, ["."])
    for name in found.hard:
        links.unshare(top / name)
    user_checkouts = [experiment.checkout]
    if experiment.project.shared:
        user_checkouts.append(experiment.project.shared.root)
    for name, points_at in found.symbolic.items():
        link, target = top / name, Path(points_at)
        root = next((root for root in user_checkouts if target.is_relative_to(root)), None)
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
        experiment.report.warn(f"{link.relative_to(top)} links to {target}; in scratch trees it does not.")
