"""After an install: nothing shared with other trees, and nothing new in `git status`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wtsafe import layout
from wtsafe.deps import links, managers
from wtsafe.deps.discover import Subproject
from wtsafe.deps.ecosystems.node import modules
from wtsafe.git import ignore
from wtsafe.git.gateway import Git
from wtsafe.git.repository import Repository
from wtsafe.progress import Reporter
from wtsafe.text import count, some

_BY_PRODUCT = r"(\.egg-info/|__pycache__/|(^|/)\.pnp\.[\w.]+|(^|/)\.yarn/(cache/|unplugged/|[\w-]+\.gz)?)$"


def outputs(project: Subproject) -> list[str]:
    """The project's dependency folders that exist, relative to the tree."""
    return [
        project.relative(name) for name in modules.folders(project) if os.path.lexists(project.path / name)
    ]


def check_links(project: Subproject, report: Reporter) -> None:
    """Managers ignore their copy mode now and then, so count the links."""
    unplugged = [project.relative(".yarn/unplugged")] if project.manager is managers.BERRY else []
    found = links.leaving(project.tree, outputs(project) + unplugged)
    for path in found.hard:
        links.unshare(project.tree / path)
    if found.hard:
        report.info(
            f"{project.manager.name} made {count(len(found.hard), 'hard link')}, now replaced by copies."
        )
    for path, target in list(found.symbolic.items())[:5]:
        state = "every tree shares" if os.path.exists(target) else "does not exist"
        report.warn(f"{path} links outside the tree, to {target}, which {state}.")
    if len(found.symbolic) > 5:
        report.warn(f"{len(found.symbolic) - 5} more links leave the tree. `wtsafe deps check` lists them.")


def hide_outputs(tree: Path, projects: Sequence[Subproject], report: Reporter) -> None:
    """Have git ignore the dependency folders that the branch doesn't."""
    names = [name for p in projects for name in outputs(p) if not (tree / name / ".gitignore").exists()]
    names += [p.relative(".yarn/install-state.gz") for p in projects if p.manager is managers.BERRY]
    if names:
        ignored = ignore.ignored(Git(tree), names)
        _exclude(tree, [name for name in names if name not in ignored], report)


def report_changes(tree: Path, since: int, report: Reporter) -> None:
    """Name what managers and scripts have changed since then (nanoseconds), and hide their by-products."""
    changed = []
    listed = Git(tree).fields("ls-files", "-zmo", "--exclude-standard", "--directory", "--no-empty-directory")
    for name in listed:
        if os.path.lexists(tree / name) and os.lstat(tree / name).st_ctime_ns > since:
            changed.append(name)
    by_products = [name for name in changed if re.search(_BY_PRODUCT, name)]
    # The rest of .yarn is for patches and plugins, which are committed.
    parts = (
        (f"{name}cache", f"{name}unplugged") if name.endswith(".yarn/") else (name,) for name in by_products
    )
    _exclude(tree, [name for names in parts for name in names if os.path.lexists(tree / name)], report)
    if rest := [name for name in changed if name not in by_products]:
        report.warn(f"installing changed files that git doesn't ignore: {some(rest)}.")


def _exclude(tree: Path, names: list[str], report: Reporter) -> None:
    if names and (checkout := layout.checkout_at(tree)):
        repository = Repository(checkout.common_dir)
        for name in names:
            if repository.exclude(name):
                report.info(f"git didn't ignore {name}, so it was added to info/exclude.")
