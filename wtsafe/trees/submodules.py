"""A tree's submodules, which are clones of the shared checkout's and go when the tree does."""

import os
from pathlib import Path

from wtsafe import layout
from wtsafe.branches import remote
from wtsafe.git import config
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.system import disk, files


def populate(tree: Path, model: Path | None, report: Reporter, *, hooks: bool = True) -> None:
    """Clone the tree's submodules from those of the checkout `model`.

    Fills only the empty ones, and those that a killed call left half made.
    """
    git = Git(tree)
    if not hooks:
        git = git.with_env(GIT_CONFIG_PARAMETERS=_settings_without_hooks())
    for submodule in config.submodules(tree):
        name, path = submodule
        staged = git.maybe("--literal-pathspecs", "ls-files", "--stage", "--", path) or ""
        # The file is the branch's: trust it no further than git does.
        if not staged.startswith("160000 ") or not (tree / path).is_dir() or not submodule.stays_inside:
            continue
        source = layout.checkout_at(model / path) if model else None
        if source is None:
            report.info(f"the submodule {path} is left empty, as in the shared checkout")
        elif _clone(git, name, path, staged.split()[1], source, report):
            populate(tree / path, source.root, report, hooks=hooks)


def _clone(git: Git, name: str, path: str, commit: str, source: layout.Checkout, report: Reporter) -> bool:
    tree = git.folder
    inner = Git(tree / path)
    git_dir = Path(git("rev-parse", "--absolute-git-dir"), "modules", name)
    begun = git_dir.with_name(f"{git_dir.name}.wtsafe-populating")
    if not begun.exists() and (git_dir.exists() or files.children(tree / path)):
        return layout.checkout_at(tree / path) is not None
    files.write_atomic(begun, "")
    report.step(f"populating the submodule {path}")
    _empty(tree / path, git_dir)
    update = ("--literal-pathspecs", "submodule", "--quiet", "update", "--checkout", "--no-recommend-shallow")
    # Through the environment, where a name with "=" is safe, and nothing is written to the shared config.
    local = git.with_env(WTSAFE_URL=str(source.git_dir), WTSAFE_TRUE="true")
    active = f"--config-env=submodule.{name}.active=WTSAFE_TRUE"
    result = local.run(
        *(active, f"--config-env=submodule.{name}.url=WTSAFE_URL", "-c", "protocol.file.allow=always"),
        *(*update, "--no-fetch", "--", path),
        check=False,
    )
    if layout.checkout_at(tree / path):
        if url := Git(source.root).maybe("config", "remote.origin.url"):
            inner("config", "remote.origin.url", url)
        if result.status:
            report.step(f"fetching the submodule {path}")
            result = local.with_env(**remote.NO_PROMPTS).run_slow(
                active, *update, "--force", "--", path, deadline=remote.TIMEOUT
            )
    if result.status:
        _empty(tree / path, git_dir)
        report.warn(
            f"the submodule {path} is empty: its commit {commit[:10]} could not be had. "
            "Run `git submodule update --init` in the tree."
        )
    disk.sync_whole(tree / path, git_dir)
    begun.unlink()
    return not result.status


def _empty(folder: Path, git_dir: Path) -> None:
    for item in (*files.children(folder), git_dir):
        files.delete(item)


def _settings_without_hooks() -> str:
    # In the environment, since the git that checks a submodule out is started by another.
    return f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} 'core.hooksPath=/dev/null'".strip()
