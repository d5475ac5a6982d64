"""Giving an agent's shell the environment that `wtsafe exec` would, where its tool lets a hook do so."""

import os
import shlex

from wtsafe.agents.rules.checkouts import Place

FILE = "wtsafe-env.sh"  # in a tree's git folder
_HEADER = "# wtsafe environment, format 1\n"
# Claude Code runs this before each command. It looks the tree up each time, because one session
# enters and leaves trees, and its sub-agents have their own.
_LOADER = """\
wtsafe_dir=$(git rev-parse --absolute-git-dir 2>/dev/null) || wtsafe_dir=
case $wtsafe_dir in {trees}/*) [ ! -r "$wtsafe_dir/{file}" ] || . "$wtsafe_dir/{file}" ;; esac
unset wtsafe_dir
"""


def variables(place: Place) -> dict[str, str]:
    """The variables that a command in this tree gets. Empty unless it is a tree that is ready."""
    return {name: value for name, value in _changes(place).items() if value is not None}


def _changes(place: Place) -> dict[str, str | None]:
    """None is a variable to unset."""
    if place.tree is None:
        return {}
    from wtsafe.project import Project
    from wtsafe.runtime import environment
    from wtsafe.state import registry

    entry = registry.entry_in(place.checkout.git_dir)
    if entry is None or entry.phase != "ready":
        return {}
    return environment.tree_variables(Project.open(place.root), entry, place.checkout.root)


def store(place: Place) -> None:
    """Write the tree's variables where Claude Code's shell finds them."""
    values = _changes(place)
    if not values:
        return
    from wtsafe.system import files

    # The shell's own PATH, from the user's start-up files, is longer than a hook's.
    inherited = os.environ.get("PATH", "").split(os.pathsep)
    search_path = (values.pop("PATH", "") or "").split(os.pathsep)
    added = [part for part in search_path if part.startswith(f"{place.root}/") or part not in inherited]
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in values.items() if value is not None]
    lines += [f"unset {name}\n" for name, value in values.items() if value is None]
    if added:
        lines.append(f'export PATH={shlex.quote(os.pathsep.join(added))}:"$PATH"\n')
    files.write_atomic(place.checkout.git_dir / FILE, os.fsencode(_HEADER + "".join(lines)))


def give_to_claude(place: Place) -> None:
    if script := os.environ.get("CLAUDE_ENV_FILE"):
        trees = shlex.quote(str(place.checkout.common_dir / "worktrees"))
        with open(script, "ab") as stream:
            stream.write(os.fsencode(_LOADER.format(trees=trees, file=FILE)))
        store(place)
