"""Bringing along the submodule commits that a landing points at, at every depth.

A tree's submodules are clones that go when the tree does. So what was never pushed is put in the shared
checkout's, under `refs/wtsafe/landed/`.
"""

import os
from pathlib import Path
from typing import NamedTuple

from wtsafe import layout
from wtsafe.git import config, history, lfs, plumbing
from wtsafe.git.gateway import Git
from wtsafe.layout import Checkout
from wtsafe.progress import Reporter
from wtsafe.system import disk, files

_PUSH = ("-c", "protocol.file.allow=always", "push", "--no-verify", "--no-signed", "--no-follow-tags")
_DURABLE = "-c core.fsync=committed,reference"
_REFS_PER_PUSH = 500


class _Place(NamedTuple):
    """Where a repository and its files are, or would be."""

    git_dir: Path
    root: Path


class _Pointer(NamedTuple):
    path: str
    commit: str
    found_in: str  # a commit of the outer repository that has this pointer


class _Delivery(NamedTuple):
    path: str  # from the top of the tree
    source: Path
    target: Path
    commits: list[str]
    unpushed: list[str]


def bring_along(tree: Path, shared: Checkout, old: str, new: str, report: Reporter) -> None:
    """Give the shared checkout what the commits in `old..new` point at and only the tree has."""
    checkout = layout.checkout_at(tree)
    if checkout is None:
        return
    source = _Place(checkout.git_dir, tree)
    target = _Place(shared.git_dir, shared.root)
    for delivery in _plan(source, target, "", [old], [new], report):
        if not delivery.target.exists():
            _make_repository(delivery)
            report.info(
                f"the submodule {delivery.path} is new to the shared checkout. "
                "To fill it, run `git submodule update --init --recursive` there"
            )
        _push(delivery.source, delivery.target, delivery.commits)
        _share_lfs(delivery)
        if delivery.unpushed:
            report.warn(
                f"the submodule {delivery.path} is at {delivery.unpushed[0][:10]}, which was never pushed. "
                "Other clones need it"
            )


def _plan(
    source: _Place, target: _Place, prefix: str, old: list[str], new: list[str], report: Reporter
) -> list[_Delivery]:
    """The deliveries for one repository's submodules, each before those of its own submodules."""
    git = plumbing.for_checkout(source.git_dir)
    by_path: dict[str, list[_Pointer]] = {}
    for pointer in _pointers(git, old, new):
        by_path.setdefault(pointer.path, []).append(pointer)
    deliveries = []
    for path, pointers in by_path.items():
        name = _name(git, pointers[0])
        inner_source, inner_target = _submodule(source, path, name), _submodule(target, path, name)
        if inner_source is None or not inner_source.git_dir.exists():
            continue  # it was never filled in the tree
        inner = plumbing.for_checkout(inner_source.git_dir)
        commits = plumbing.resolve_commits(inner, [pointer.commit for pointer in pointers])
        only_here = set(inner("rev-list", *commits, "--not", "--remotes", "--").split())
        unpushed = [commit for commit in commits if commit in only_here]
        if inner_target is None:
            if unpushed:
                report.warn(
                    f"{prefix}{path} is not in .gitmodules, so its commit {unpushed[0][:10]} stays in the "
                    "tree alone. Push it, or add it with `git submodule add`"
                )
            continue
        before = plumbing.resolve_commits(inner, _pointed_at(git, old, path))
        deeper = _plan(inner_source, inner_target, f"{prefix}{path}/", before, commits, report)
        # A submodule's repository lies inside its parent's, which must therefore exist.
        if unpushed or deeper:
            deliveries.append(
                _Delivery(prefix + path, inner_source.git_dir, inner_target.git_dir, commits, unpushed)
            )
            deliveries += deeper
    return deliveries


def _pointers(git: Git, old: list[str], new: list[str]) -> list[_Pointer]:
    """The pointers that the commits since `old` set, newest first. With no `old`, all those of `new` too."""
    if not new:
        return []
    found = []
    if not old:
        for commit in new:
            for path, lines in plumbing.tree_entries(git, commit).items():
                if plumbing.is_submodule(lines):
                    found.append(_Pointer(path, plumbing.oid_of(lines), commit))
    commits = git.run("rev-list", "--topo-order", *new, "--not", *(old or ["--remotes"]), "--").out
    options = ("--stdin", "-r", "-m", "-z", "--root", "--no-renames", "--ignore-submodules=none")
    fields = iter(git.fields("diff-tree", *options, input=commits))
    outer = ""
    for field in fields:
        if not field.startswith(":"):
            outer = field
            continue
        _, mode, _, commit, _ = field.split()
        path = next(fields)
        if mode == plumbing.GITLINK:
            found.append(_Pointer(path, commit, outer))
    return found


def _pointed_at(git: Git, commits: list[str], path: str) -> list[str]:
    return list(
        filter(None, (git.maybe("rev-parse", "-q", "--verify", f"{each}:{path}") for each in commits))
    )


def _name(git: Git, pointer: _Pointer) -> str:
    """Empty if `.gitmodules` has no usable name for it."""
    for submodule in config.submodules_at(git, pointer.found_in):
        if submodule.path == pointer.path and submodule.stays_inside:
            return submodule.name
    return ""


def _submodule(outer: _Place, path: str, name: str) -> _Place | None:
    """By its name first: a later commit may have moved or removed it, and put another at its path."""
    root = outer.root / path
    by_name = outer.git_dir / "modules" / name
    if name and by_name in history.modules(outer.git_dir):
        return _Place(by_name, root)
    if checkout := layout.checkout_at(root):
        return _Place(checkout.common_dir, root)
    # Git refuses a name that leads into another submodule's repository.
    if not name or any(module in by_name.parents for module in history.modules(outer.git_dir)):
        return None
    return _Place(by_name, root)


def _make_repository(delivery: _Delivery) -> None:
    """A repository with no files yet. `git submodule update --init` uses it, where it would have cloned."""
    aside = delivery.target.with_name(f".{delivery.target.name}.wtsafe-making")
    files.delete(aside)
    aside.mkdir(parents=True)
    source = plumbing.for_checkout(delivery.source)
    Git(aside)("init", "-q", "--bare", f"--object-format={source('rev-parse', '--show-object-format')}")
    git = plumbing.for_checkout(aside)
    if url := source.maybe("config", "remote.origin.url"):
        git("remote", "add", "--", "origin", url)
    # With these, the next landing can tell what has been pushed.
    git(
        *("-c", "protocol.file.allow=always", "fetch", "-q", "--update-shallow", "--no-recurse-submodules"),
        *("--no-auto-gc", "--", str(delivery.source), "refs/remotes/*:refs/remotes/*"),
    )
    _push(delivery.source, aside, delivery.commits)
    git("update-ref", "--no-deref", "HEAD", delivery.commits[0])
    git("config", "core.bare", "false")
    disk.sync_whole(aside)
    os.rename(aside, delivery.target)
    disk.sync_paths([delivery.target])


def _push(source: Path, target: Path, commits: list[str]) -> None:
    # From the source, since a fetch may not ask for a commit that no ref names.
    git = plumbing.for_checkout(source)
    receiver = f"--receive-pack=git {_DURABLE} receive-pack"
    for start in range(0, len(commits), _REFS_PER_PUSH):
        refs = [f"{commit}:refs/wtsafe/landed/{commit}" for commit in commits[start : start + _REFS_PER_PUSH]]
        git.run(*_PUSH, "--recurse-submodules=no", receiver, "--", str(target), *refs, own_process_group=True)
    disk.sync_whole(target / "refs/wtsafe")


def _share_lfs(delivery: _Delivery) -> None:
    source, target = plumbing.for_checkout(delivery.source), plumbing.for_checkout(delivery.target)
    store = lfs.store(delivery.source, source.maybe("config", "lfs.storage"))
    if store.is_dir():
        oids = lfs.pointed_at(source, *delivery.commits, "--not", "--remotes")
        lfs.share(oids, store, lfs.store(delivery.target, target.maybe("config", "lfs.storage")))
