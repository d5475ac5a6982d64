"""Checking the commit that would land: its config, and the project's own check."""

import contextlib
import posixpath
from collections.abc import Iterator

from wtsafe import config, layout
from wtsafe.deps import discover
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.landing.options import LandOptions, Stopped
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import files, process
from wtsafe.text import some
from wtsafe.trees.scratch import PristineTree, pristine_tree


def check_config(project: Project, onto: str, commit: str) -> None:
    """Refuse a commit whose config doesn't load: once it had landed, most commands would stop."""
    name = layout.REPO_CONFIG
    before, after = (_committed(project, each, name) for each in (onto, commit))
    if after is None or after == before:
        return
    header, _, content = after.partition(b"\n")
    try:
        if b" tree " in header:
            raise UsageError("bad_file", f"{name} is a folder.", "Make it a file.")
        if b" blob " in header:
            source = config.Source(name, files.decode(content, name, config.MAX_BYTES))
            _check_names(project, config.load(None, source))
    except UsageError as error:
        detail = f"its {name} doesn't load. Fix that in its tree, commit, and land it again"
        raise Stopped("refused", detail, [name], str(error)) from None


def _check_names(project: Project, new: config.Config) -> None:
    """Values that are well formed, and would stop every `create` all the same."""
    protected = new.repo.protected
    if protected not in ("", project.protected):
        refs = project.git("for-each-ref", f"refs/heads/{protected}", f"refs/remotes/*/{protected}")
        if not refs:
            message = f"`repo.protected` names {protected}, and there is no such branch."
            raise UsageError("bad_config", message, "Correct the name, or make that branch first.")
    for folder in set(new.deps.dirs) - set(project.config.deps.dirs):
        if posixpath.normpath(folder).partition("/")[0] in ("", ".."):
            raise discover.outside_the_tree(folder)


def _committed(project: Project, commit: str, name: str) -> bytes | None:
    """Git's header line for the file, and its content. A link is followed, as it will be in a checkout."""
    found = project.git.run(
        "cat-file", "--batch", "--follow-symlinks", input=f"{commit}:{name}\n".encode()
    ).out
    return None if found.endswith(b" missing\n") and found.count(b"\n") == 1 else found.removesuffix(b"\n")


def run_check(
    project: Project, branches: list[str], commit: str, options: LandOptions, report: Reporter
) -> None:
    """Run the check on exactly `commit`, which adds these branches, in a tree where nothing else has run."""
    report.step(f"making a fresh tree of {commit[:10]} for the check")
    with tree_for_check(project, branches[-1], commit, options, report) as tree:
        report.step(f"checking {some(branches)}: {options.check}")
        env = {**tree.env, "WTSAFE_BRANCHES": " ".join(branches)}
        done = process.shell(
            options.check,
            cwd=tree.path,
            deadline=options.timeout,
            env=env,
            on_line=report.output,
            log_as="check",
        )
        if not done.status:
            return
        # A stack that fails is bisected, so it is not the tree to look into.
        kept = options.keep_failed and len(branches) == 1
        if kept:
            tree.keep(options.owner)
    detail = f"the check `{options.check}` {done.ending}"
    if done.timed_out:
        detail += f" after {options.timeout:g} seconds. If it needs longer, raise --timeout or land.timeout"
    stop = Stopped("check_failed", detail, output=done.output)
    stop.log = str(done.log) if done.log else None
    if kept:
        stop.kept_tree = str(tree.path)
    raise stop


@contextlib.contextmanager
def tree_for_check(
    project: Project, branch: str, commit: str, options: LandOptions, report: Reporter
) -> Iterator[PristineTree]:
    """A pristine tree of `commit`, with its environment. One that can't be set up fails the check."""
    with contextlib.ExitStack() as stack:
        try:
            tree = stack.enter_context(
                pristine_tree(project, branch, commit, report, deadline=options.timeout)
            )
        except WtsafeError as error:
            detail = "its tree could not be set up"
            if error.code == "disk_full":
                detail += f". {error.hint}"
            raise Stopped("check_failed", detail, output=error.message) from error
        yield tree
