"""`create`: a tree of one's own, with those of the nested repositories."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from wtsafe.branches import naming, pull_requests
from wtsafe.errors import UsageError
from wtsafe.model import Deps, DepsMode
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation, resolve_owner
from wtsafe.runtime import environment
from wtsafe.state import registry, unsynced
from wtsafe.system import files
from wtsafe.text import some
from wtsafe.trees import after_crash, prepare
from wtsafe.trees import nested as nested_repositories
from wtsafe.trees.create import Created, Request, ensure_ready


@operation
def create(
    branch: str | None = None,
    base: str | None = None,
    *,
    repo: RepoPath = None,
    deps: DepsMode | None = None,
    owner: str | None = None,
    takeover: bool = False,
    nested: Sequence[str] = (),
    carry: bool = False,
    fetch: bool = True,
    scripts: bool = True,
    guard: bool = True,
    pr: int | None = None,
    pr_scripts: bool = False,
    progress: Progress | None = None,
) -> Created:
    """Make or find the tree of `branch`, with its own dependencies. Calling it again finishes a failed call.

    With `pr`, the branch (default: `pr-N`) starts at that pull or merge request. That may be a stranger's
    code, so no scripts run unless `pr_scripts` allows it.
    """
    project, report = Project.open(repo), Reporter(progress)
    if carry and base:
        raise UsageError("usage", "--carry starts from the shared checkout's HEAD.", "Leave BASE out.")
    prepare.check_mode(deps)
    head = ""
    if pr is not None:
        if base or carry or not fetch:
            raise UsageError(
                "usage", "--pr fetches the commit to start from.", "Leave out BASE, --carry and --no-fetch."
            )
        branch = f"pr-{pr}" if branch is None else branch
        naming.check(project, branch)
        head = pull_requests.fetch_head(project, pr, report)
        pull_requests.warn_if_lacking(project, branch, pr, head, report)
        if scripts and not pr_scripts:
            report.info("no scripts run for a pull request, unless you add --scripts")
            scripts = False
    request = Request(
        branch=naming.invent() if branch is None else branch,
        base=base,
        start=head,
        pull_request=pr or 0,
        owner=resolve_owner(owner),
        takeover=takeover,
        deps=deps,
        scripts=scripts,
        guard=guard,
        fetch=fetch,
        carry=carry,
        place=project.place,
    )
    created = with_nested(project, request, [nested] if isinstance(nested, str) else nested, report)
    if created.created and len(created.deps) > 1:
        # The command line has room for only the first install's step.
        projects = [_describe_project(each) for each in created.deps]
        report.info(f"installed {len(projects)} projects: {some(projects)}")
    if entry := project.find(created.branch):
        environment.warn_of_callers_environment(project, entry, created.path, report)
    return replace(created, warnings=tuple(report.warnings))


def with_nested(project: Project, request: Request, wanted: Sequence[str], report: Reporter) -> Created:
    """The tree, and those of the nested repositories that `wanted` or the config names."""
    chosen = nested_repositories.select(project, [*wanted, *project.config.repo.nested])
    before = registry.read(project.state).find(request.branch)
    for relative, inner in chosen.items():
        after_crash.recover(inner, report)
        naming.check(inner, request.branch)
        nested_repositories.refuse_tree_elsewhere(
            inner, request.branch, Path(before.path, relative) if before else None
        )
    search = None if before and before.phase == "ready" else nested_repositories.find_meanwhile(project)
    created = ensure_ready(project, request, report)
    if before and any(not files.children(created.path / relative) for relative in chosen):
        _warn_of_unfinished_restore(project, created.branch, report)
    trees = []
    for relative, inner in chosen.items():
        report.info(f"nested repository {relative}:")
        inner_report = Reporter(report.progress)
        inner_request = replace(
            request, base=None, start="", pull_request=0, carry=False, place=created.path / relative
        )
        known = inner.find(request.branch)
        outer = None if known and known.phase == "ready" else project.find(request.branch)
        with unsynced.nesting(project.state, outer):
            trees.append(with_nested(inner, inner_request, ["all"] if "all" in wanted else [], inner_report))
        nested_repositories.refuse_tree_elsewhere(inner, request.branch, created.path / relative)
        report.warnings += [f"{relative}: {warning}" for warning in inner_report.warnings]
    if left_out := [name for name in (search() if search else ()) if not (created.path / name).exists()]:
        flags = ["--owner", created.owner] if created.owner else []
        if not request.scripts:
            flags.append("--no-scripts")
        command = project.command("create", created.branch, "--nested", "all", *flags)
        report.warn(f"nested repositories left out: {', '.join(left_out)}. To add them:  {command}")
    return replace(created, nested=tuple(trees), warnings=tuple(report.warnings))


def _describe_project(deps: Deps) -> str:
    place = "the top folder" if deps.dir == "." else deps.dir
    return f"{place} ({deps.manager})"


def _warn_of_unfinished_restore(project: Project, branch: str, report: Reporter) -> None:
    from wtsafe.rescue import records, unpack  # here, so that most creates don't load them

    entry = project.find(branch)
    source = unpack.restored_from(registry.git_dir_of(project.state, entry)) if entry else ""
    if source and (record := records.find(project, source)) and record.inner:
        again = records.restore_command(project, source)
        report.warn(f"a restore was interrupted before its nested trees. To get their work back:  {again}")
