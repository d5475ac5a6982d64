"""Checks of what the shared checkout has, and a tree needs: the project's git hooks, and files of variables."""

from wtsafe.commands.doctor.finding import Examined, Fault, nothing_to_examine
from wtsafe.project import Project
from wtsafe.text import count, some
from wtsafe.trees import left_out, project_hooks


def check(project: Project) -> Examined:
    hooks = project_hooks.read(project, project.shared_root)
    faults = [Fault("hook_unfit", *problem, advice=True) for problem in project_hooks.unfit_for_trees(hooks)]
    for tree in project_hooks.trees_named(project, hooks):
        for problem in project_hooks.depending_on(project, hooks, tree):
            faults.append(Fault("hook_names_tree", *problem, advice=tree.exists()))

    trees = [worktree.path for entry in project.entries() if (worktree := project.worktree(entry))]
    # The newest tree shows what the config gives now.
    newest = [tree for tree in trees if tree.is_dir()][-1:]
    for tree in newest:
        if names := left_out.variable_files(project, tree):
            fix = f"To give new trees a copy:  {left_out.how_to_include(project, names)}"
            message = f"trees don't get the shared checkout's ignored {some(names)}."
            faults.append(Fault("file_left_out", message, fix, advice=True))
    if not (hooks or newest or faults):
        return nothing_to_examine("there is no tree, and the project has no git hook")
    return Examined(f"{count(len(hooks), 'git hook')}; the files of {count(len(newest), 'tree')}", faults)
