"""The checks for what a power cut leaves: trees in doubt, and empty objects, refs and indexes."""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wtsafe.commands.doctor.finding import Examined, Fault, run_fix
from wtsafe.git import durable, plumbing
from wtsafe.git.gateway import Git
from wtsafe.model import Worktree
from wtsafe.progress import current
from wtsafe.project import Project
from wtsafe.rescue import records
from wtsafe.state import unsynced
from wtsafe.system import disk, files
from wtsafe.text import count
from wtsafe.trees import after_crash


def trees_in_doubt(project: Project) -> Examined:
    recover = partial(after_crash.recover, project, current().report)
    faults = []
    for marks in unsynced.in_doubt(project.state).values():
        message = f"the machine stopped before {marks[0].path} was known to be on disk."
        faults.append(Fault("unsynced_tree", message, run_fix(project), recover))
    return Examined("whether a crash or a power cut left any tree half-written", faults)


def objects_and_refs(project: Project) -> Examined:
    common = project.repo.common_dir
    faults = []
    sizes = durable.loose_objects(common)
    if empty := list(sizes.values()).count(0):
        message = f"{common / 'objects'} has {count(empty, 'empty object')}, as a power cut leaves them."
        faults.append(Fault("empty_object", message, run_fix(project), partial(_store_again, project)))
    branches = {f"refs/heads/{entry.branch}": entry.base for entry in project.entries() if entry.branch}
    ours = [path.relative_to(common).as_posix() for path in (common / "refs/wtsafe").rglob("*")]
    for ref in (*branches, *ours):
        if disk.is_blank(common / ref) and not ref.endswith(".lock"):
            mend = partial(_mend_ref, project, ref, branches.get(ref))
            faults.append(Fault("broken_ref", f"the ref {ref} is empty.", run_fix(project), mend))
    for worktree in project.worktrees():
        if not worktree.missing and disk.is_blank(worktree.git_dir / "index"):
            message = f"the index of {worktree.path} is empty, so what was staged there is unknown."
            faults.append(Fault("empty_index", message, run_fix(project), partial(_mend_index, worktree)))
    tips = project.git.maybe("rev-parse", "--symbolic", f"--glob={records.PREFIX}*") or ""
    rescues = [name for name in ours if name.startswith(records.PREFIX) and not name.endswith(".lock")]
    rescues = [ref for ref in dict.fromkeys([*tips.split(), *rescues]) if not disk.is_blank(common / ref)]
    faults += _broken_rescues(project, rescues)
    evidence = f"{count(len(sizes), 'loose object')}, {count(len(branches), 'branch ref')}"
    return Examined(f"{evidence} and {count(len(rescues), 'rescue')}", faults)


def _broken_rescues(project: Project, refs: list[str]) -> Iterator[Fault]:
    if not refs or _is_whole(project, refs):
        return
    for ref in refs:
        if _is_whole(project, [ref]):
            continue
        look = shlex.join(["git", "-C", str(project.home), "archive", "-o", "rescued.tar", ref])
        forget = shlex.join(["git", "-C", str(project.home), "update-ref", "-d", ref])
        yield Fault(
            "broken_rescue",
            f"the rescue {ref} lacks some of its objects, so it can't be restored.",
            f"Its files may still be whole:  {look}\nIts ignored files are under {project.storage.archives}. "
            f"Afterwards:  {forget}",
        )


def _is_whole(project: Project, refs: list[str]) -> bool:
    known = [f"^{commit}" for commit in project.protected_commits()]
    listing = "".join(f"{name}\n" for name in (*refs, *known)).encode()
    return not project.git.run(
        "rev-list", "--objects", "--quiet", "--stdin", input=listing, check=False
    ).status


def _mend_ref(project: Project, ref: str, base: str | None) -> None:
    """Give an empty ref the commit that it last had. If that is unknown, delete it: it stops gc and fetch."""
    path = project.repo.common_dir / ref
    with project.repo.admin_lock():
        if not disk.is_blank(path):
            return
        if commit := durable.last_logged(project.repo, ref) or base or _rescue_commit(project, ref):
            files.write_atomic(path, f"{commit}\n")
        else:
            path.unlink()


def _mend_index(worktree: Worktree) -> None:
    """No file in the checkout changes."""
    if disk.is_blank(worktree.git_dir / "index"):
        (worktree.git_dir / "index").unlink()
        Git(worktree.path)("read-tree", "HEAD")


def _rescue_commit(project: Project, ref: str) -> str | None:
    """A rescue's commit names its ID in its subject."""
    listing = project.git.run("cat-file", "--batch-all-objects", "--batch-check", check=False).text
    commits = "".join(f"{line.split()[0]}\n" for line in listing.splitlines() if " commit " in line)
    if not commits:
        return None
    subjects = project.git("rev-list", "--no-walk", "--stdin", "--format=%H %s", input=commits.encode())
    for line in subjects.splitlines():
        commit, _, subject = line.partition(" ")
        if subject == f"wtsafe: rescue {ref.removeprefix(records.PREFIX)}":
            return commit
    return None


def _store_again(project: Project) -> None:
    """Delete the empty objects, and store again those whose content some checkout still has."""
    lost = set(durable.drop_empty_objects(project.repo.common_dir))
    plumbing.make_tree(project.git, {})
    project.git("hash-object", "-w", "--stdin", input=b"")
    for worktree in project.worktrees():
        git = plumbing.for_checkout(worktree.git_dir, worktree.path)
        if worktree.missing or git.maybe("ls-files", "-z") is None:
            continue
        for name, lines in plumbing.entries(git).items():
            if plumbing.oid_of(lines) in lost and Path(worktree.path, name).is_file():
                git("hash-object", "-w", "--", name)
