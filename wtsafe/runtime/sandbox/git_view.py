"""The private view of a git folder, which is mounted over the real one. docs/confinement.md has its table."""

import os
import shlex
import shutil
from pathlib import Path

from wtsafe.git import private_refs
from wtsafe.guard import scripts, wiring
from wtsafe.layout import GitView, PrivateState
from wtsafe.runtime.sandbox import private_config
from wtsafe.runtime.sandbox.plan import OwnTree, RepositoryRights
from wtsafe.state import confined
from wtsafe.system import files, locks
from wtsafe.system import linux_namespaces as kernel

_SHARED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "logs/refs/remotes")
_READ_ONLY_REFS = ("wtsafe", "replace")
_WRITABLE = ("objects", "lfs", "rr-cache", "reftable")
# Git can reach what it knows the name of, but `rm -rf` can't list the folder.
_NO_LISTING = 0o311


def prepare(rights: RepositoryRights) -> None:
    """Outside, before `mount` or `open_tree`: make the real folders that those need."""
    repo = rights.project.repo
    common = repo.common_dir
    if shutil.which("git-lfs") and "filter.lfs.clean" in repo.settings:
        (common / "lfs").mkdir(exist_ok=True)
    # Not otherwise, since the folder itself turns rerere on.
    if repo.flag("rerere.enabled"):
        (common / "rr-cache").mkdir(exist_ok=True)
    private = PrivateState(rights.trees[0].git_dir)
    private.dir.mkdir(exist_ok=True)
    if has_reftable(common):
        return
    with locks.lock(repo.state.lock("confine")):
        for name in _SHARED_REFS:
            (common / name).mkdir(parents=True, exist_ok=True)
            (private.dir / name).mkdir(parents=True, exist_ok=True)
        (common / "refs/wtsafe").mkdir(exist_ok=True)
        for name in _READ_ONLY_REFS:
            if (common / "refs" / name).is_dir():
                _link(private.refs / name, GitView(Path("..")).read_only / "refs" / name)
        _link(private.logs / "HEAD", GitView(Path("..")).read_only / "logs/HEAD")
        own = {f"refs/heads/{tree.branch}" for tree in rights.trees if tree.branch}
        others = set(repo.refs("refs/heads")) - own - confined.made_refs(private)
        _link_reflogs(private, GitView(common), others)
        for ref in own:
            _clear_way(private.logs / ref)
            for log in (common / "logs" / ref, private.logs / ref):
                log.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(log, os.O_CREAT | os.O_RDONLY, 0o666))


def has_reftable(common_dir: Path) -> bool:
    return (common_dir / "reftable").is_dir()


def _link_reflogs(private: PrivateState, view: GitView, refs: set[str]) -> None:
    """Git moves no branch whose reflog it can't write, whether hooks are on or off."""
    for folder, _, names in os.walk(private.logs / "refs/heads", topdown=False):
        for name in names:
            log = Path(folder, name)
            if log.is_symlink() and log.relative_to(private.logs).as_posix() not in refs:
                log.unlink()
        if not os.listdir(folder):
            os.rmdir(folder)
    for ref in refs:
        _link(private.logs / ref, view.read_only / "logs" / ref)


def _clear_way(log: Path) -> None:
    """The reflog of a deleted branch `a` is in the way of `a/b`, and the other way round."""
    if log.is_dir():
        files.delete(log)
    nearest = next(folder for folder in log.parents if os.path.lexists(folder))
    if not nearest.is_dir():
        nearest.unlink()


def _link(link: Path, target: Path) -> None:
    if link.is_symlink() and link.readlink() == target:
        return
    _clear_way(link)
    files.delete(link)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)


def mount(rights: RepositoryRights, unmapped_group: int | None) -> None:
    """Inside the namespace: cover the git folder with its view."""
    common = rights.project.repo.common_dir
    view = GitView(common)
    private = PrivateState(rights.trees[0].git_dir)
    # All are taken first, since the view hides them. Outer ones come before those inside them.
    folders = {
        view.read_only: kernel.clone(common, writable=False),
        view.writable: kernel.clone(common, writable=True),
    }
    links = {"packed-refs": view.writable, "index": view.read_only}
    replaced = ("HEAD", "config", "hooks", *links)
    if not has_reftable(common):
        replaced += ("refs", "logs")
        folders[common / "refs"] = kernel.clone(private.refs, writable=True)
        folders[common / "logs"] = kernel.clone(private.logs, writable=True)
        folders |= {common / name: kernel.clone(common / name, writable=True) for name in _SHARED_REFS}
    for item in files.children(common):
        if item.name in replaced or item.suffix == ".lock":
            continue
        if item.is_dir():
            folders[item] = kernel.clone(item, writable=item.name in _WRITABLE)
        else:
            # A mount on a file would fall off when git replaces that file.
            links[item.name] = view.read_only
    head = (common / "HEAD").read_bytes()
    real_hooks = Path(os.path.realpath(common / "hooks"))

    kernel.mount_in_memory(common, mode=_NO_LISTING, group=unmapped_group)
    for target, attach in folders.items():
        target.mkdir(exist_ok=True)
        attach(target)
    for name, folder in links.items():
        (common / name).symlink_to(Path(folder.name, name))
    (common / "HEAD").write_bytes(head)  # git rejects a link
    view.private.mkdir()
    kernel.mount_in_memory(view.private, mode=0o700)
    _write_hooks(view, rights.trees[0], real_hooks)
    private_config.write(view, rights.project.repo.settings)
    kernel.make_read_only(common)


def open_tree(common_dir: Path, tree: OwnTree) -> None:
    """Inside the namespace: let git work in this tree, and on its branch."""
    view = GitView(common_dir)
    kernel.bind(tree.git_dir, tree.git_dir, writable=True)
    if not tree.branch:
        return
    ref = f"refs/heads/{tree.branch}"
    with open(view.own_branches, "ab") as stream:
        stream.write(os.fsencode(f"+{ref}\n"))
    if not has_reftable(common_dir):
        log = common_dir / "logs" / ref
        # An earlier tree of this branch may have left its deleted reflog there, which takes no mount.
        kernel.unmount(log)
        kernel.bind(view.writable / "logs" / ref, log, writable=True)


def _write_hooks(view: GitView, tree: OwnTree, real_hooks: Path) -> None:
    """A private copy of the project's hooks, the ref hook, and the dispatchers that lead to both."""
    hooks = view.common_dir / "hooks"
    copy = view.private / "hooks"
    copy.mkdir()
    in_place = real_hooks == hooks
    if real_hooks.is_relative_to(view.common_dir):
        real_hooks = view.read_only / real_hooks.relative_to(view.common_dir)
    if real_hooks.is_dir():
        # A relative link leads to the same file only from the same place.
        shutil.copytree(
            real_hooks,
            copy,
            symlinks=in_place,
            ignore=shutil.ignore_patterns("*.sample"),
            ignore_dangling_symlinks=not in_place,
            dirs_exist_ok=True,
        )
    hooks.mkdir()
    kernel.bind(copy, hooks, writable=True)

    variables = {
        "view": view.common_dir,
        "real": view.writable,
        "own_branches": view.own_branches,
        "journal": PrivateState(tree.git_dir).ref_journal,
        "anchored": PrivateState(tree.git_dir).anchored,
        "anchors": private_refs.anchors_of(tree.token) if tree.token else "",
    }
    settings = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in variables.items())
    _write_script(view.ref_hook, os.fsencode(f"#!/bin/sh\n{settings}") + scripts.shipped("confined-refs"))
    view.own_branches.touch()
    view.dispatchers.mkdir()
    for name in wiring.SAFE_TO_FORWARD:
        _write_script(view.dispatchers / name, scripts.shipped("confined-dispatch"))


def _write_script(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o755)
