"""Checks of installed dependencies: in the store, and in each tree."""

from functools import partial

from wtsafe.commands.deps.check import check_tree
from wtsafe.commands.doctor.finding import Examined, Fault, nothing_to_examine
from wtsafe.deps.ecosystems.base import Machine
from wtsafe.deps.store import entries as store_entries
from wtsafe.project import Project, label
from wtsafe.text import count
from wtsafe.trees import outdated


def stored_installs(project: Project) -> Examined:
    entries = store_entries.entries(project.storage)
    if not entries:
        return nothing_to_examine("it holds no install")
    faults = []
    for entry in entries:
        if problems := store_entries.verify(project.storage, entry.key):
            message = f"the entry {entry.key} is damaged: {problems[0]}."
            fix = f"Run `{project.command('doctor', '--fix')}`; the next create installs again."
            faults.append(
                Fault("store_damaged", message, fix, partial(store_entries.evict, project.storage, entry.key))
            )
    return Examined(f"the files of {count(len(entries), 'stored install')}", faults)


def dependencies(project: Project) -> Examined:
    faults = []
    trees = examined = 0
    machine = Machine(project.storage)
    for entry in project.entries():
        worktree, name = project.worktree(entry), label(entry)
        if entry.phase != "ready" or worktree is None or worktree.missing:
            continue
        found = outdated.examine(project, entry, worktree.path, machine)
        for each in found.outdated:
            fix = (
                outdated.advice(project, entry, each) if each.first else outdated.sync_command(project, entry)
            )
            faults.append(Fault("deps_outdated", f"{name}: {outdated.describe(each)}", fix))
        audit = check_tree(project, worktree.path, found)
        trees += 1
        examined += audit.files_examined
        for finding in audit.findings:
            faults.append(Fault(finding.rule, f"{name}: {finding.path} {finding.message}", finding.fix))
    if not examined and not faults:
        return nothing_to_examine("no tree has installed packages")
    return Examined(f"{count(examined, 'file')} in {count(trees, 'tree')}", faults)
