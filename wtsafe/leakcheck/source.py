"""The user's checkout as it now stands, as a commit that every scratch tree can start from."""

import functools
from pathlib import Path

from wtsafe.git import plumbing
from wtsafe.git.gateway import Git
from wtsafe.layout import Checkout
from wtsafe.leakcheck import scan
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import inventory
from wtsafe.system import mover
from wtsafe.text import some


def freeze(project: Project, checkout: Checkout, report: Reporter) -> str:
    """HEAD with the uncommitted edits and the untracked files. No ref names it, and the index is left alone."""
    with inventory.take(project.repo, checkout.git_dir, checkout.root, []) as found:
        _warn_of_submodules(found, report)
        if found.head and not found.dirty:
            return found.head
        # Dependencies that git doesn't ignore are still not source: the controls must be pristine.
        is_install = functools.cache(lambda path: scan.holds_dependencies(checkout.root / path))
        wanted = []
        for path in found.raw:
            tracked = path in found.index
            if tracked or not any(is_install(each) for each in (path, *mover.parents(path))):
                wanted.append(path)
        blobs = plumbing.store_files(found.git, [checkout.root / path for path in wanted])
        entries: plumbing.Entries = {path: [] for path in found.deleted}
        for path, blob in zip(wanted, blobs, strict=True):
            entries[path] = [f"{plumbing.file_mode(found.present[path])} {blob} 0"]
        plumbing.set_entries(found.git, entries, found.oid_length)
        parents = [found.head] if found.head else []
        return plumbing.make_commit(found.git, found.git("write-tree"), parents, "wtsafe leaks\n")


def _warn_of_submodules(found: inventory.Inventory, report: Reporter) -> None:
    if not Path(found.root, ".gitmodules").exists():
        return
    edited = Git(found.root).fields("diff", "-z", "--name-only", "--ignore-submodules=none")
    inside = []
    for path in edited:
        index_entry = found.index.get(path, [""])[0]
        if index_entry.startswith(plumbing.GITLINK):
            inside.append(path)
    if inside:
        report.warn(f"edits inside a submodule are left out, until committed and staged: {some(inside)}")
