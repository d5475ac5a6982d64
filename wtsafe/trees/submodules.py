"""A tree's submodules, which are clones of the shared checkout's and go when the tree does."""

import os
from pathlib import Path

from wtsafe import layout
from wtsafe.branches import remote
from wtsafe.git import config
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.system import files

_LOCAL_PUSH = (
    "-c",
    "protocol.file.allow=always",
    "push",
    "--no-verify",
    "--no-signed",
    "--no-follow-tags",
    "--",
)


def populate(tree: Path, model: Path | None, report: Reporter, *, hooks: bool = True) -> None:
    """Clone the tree's submodules from those of the checkout `model`.

    Fills only the empty ones, and those that a killed call left half made.
    """
    git = Git(tree)
    if not hooks:
        git = git.with_env(GIT_CONFIG_PARAMETERS=_settings_without_hooks())
    for name, path in config.submodules(tree):
        staged = git.maybe("--literal-pathspecs", "ls-files", "--stage", "--", path) or ""
        # The file is the branch's: trust it no further than git does.
        if not staged.startswith("160000 ") or not (tree / path).is_dir() or not _stays_inside(name):
            continue
        source = layout.checkout_at(model / path) if model else None
        if source is None:
            report.info(f"the submodule {path} is left empty, as in the shared checkout")
        elif _clone(git, name, path, staged.split()[1], source, report):
            populate(tree / path, source.root, report, hooks=hooks)


def keep_commits(tree: Path, shared: Path, old: str, new: str, report: Reporter) -> None:
    """Give the shared checkout's submodules the commits that `new` points at and only the tree's have."""
    fields = Git(shared).fields("diff-tree", "-r", "-z", "--no-renames", old, new)
    for change, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, commit, _ = change.split()
        source, target = layout.checkout_at(tree / path), layout.checkout_at(shared / path)
        if mode != "160000" or source is None:
            continue
        if Git(source.root).maybe("rev-list", "-1", commit, "--not", "--remotes"):
            report.warn(
                f"the submodule {path} is at {commit[:10]}, which was never pushed. Other clones need it"
            )
            if target:
                # From inside, since a fetch may not ask for a commit that no ref names.
                keep = f"{commit}:refs/wtsafe/landed/{commit}"
                Git(source.root).run(*_LOCAL_PUSH, str(target.git_dir), keep, own_process_group=True)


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
    begun.unlink()
    return not result.status


def _empty(folder: Path, git_dir: Path) -> None:
    for item in (*files.children(folder), git_dir):
        files.delete(item)


def _stays_inside(name: str) -> bool:
    return all(part not in ("", ".", "..") for part in name.split("/"))


def _settings_without_hooks() -> str:
    # In the environment, since the git that checks a submodule out is started by another.
    return f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} 'core.hooksPath=/dev/null'".strip()
