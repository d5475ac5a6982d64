from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from wtsafe.cli import options, output
from wtsafe.commands.deps.check import check_deps
from wtsafe.commands.deps.scrub import Scrubbed, scrub_deps
from wtsafe.commands.deps.sync import sync_deps
from wtsafe.deps.audit import Audit
from wtsafe.text import count

app = typer.Typer()
group = typer.Typer(help="Audit, update or scrub dependencies.")
app.add_typer(group, name="deps")

_SHOWN = 10  # findings of one kind
_AUDIT_EXIT = {"clean": 0, "problems": 1, "inconclusive": 4}

Folder = Annotated[
    str | None,
    typer.Argument(
        metavar="PATH", help="A checkout, a project or a node_modules. Default: the checkout around here."
    ),
]


@group.command("sync")
def sync(
    branch: options.BranchOrHere = None,
    *,
    force: Annotated[
        bool, typer.Option("--force", help="Also replace dependencies that are up to date.")
    ] = False,
    deps: options.Deps = None,
    no_scripts: options.NoScripts = False,
    owner: options.Owner = None,
    takeover: options.Takeover = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Bring a tree's dependencies up to date with its lockfiles."""
    with output.progress() as progress:
        result = sync_deps(
            branch,
            repo=repo,
            deps=deps,
            force=force,
            owner=owner,
            takeover=takeover,
            scripts=not no_scripts,
            progress=progress,
        )
    lines = []
    for synced in result.deps:
        outcome = "up to date" if synced.method == "kept" else f"updated ({synced.method})"
        lines.append(f"{synced.dir} ({synced.manager}): {outcome}")
    output.emit(result, lines or [f"{result.branch} has no project with dependencies."], as_json=as_json)


@group.command("check")
def check(
    path: Folder = None,
    *,
    allow_state: Annotated[
        bool, typer.Option("--allow-state", help="Accept tools' caches, which any checkout in use has.")
    ] = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Audit a checkout's dependencies for shared files, wrong versions, edits and tool state.

    Changes nothing. Exits 1 if it finds a problem, and 4 if there was nothing to examine.
    """
    with output.progress() as progress:
        result = check_deps(path, repo=repo, tool_state=not allow_state, progress=progress)
    output.emit(result, _audit_lines(result), as_json=as_json)
    raise typer.Exit(_AUDIT_EXIT[result.verdict])


@group.command("scrub")
def scrub(
    path: Folder = None,
    *,
    dry_run: options.DryRun = False,
    no_scripts: options.NoScripts = False,
    repo: options.Repo = None,
    as_json: options.Json = False,
) -> None:
    """Strip tool state from node_modules in place, and run the install scripts again.

    Needs no git repository, so it can follow a CI cache restore. Exits 1 if packages differ from the
    lockfile, and 4 if none are installed.
    """
    with output.progress() as progress:
        result = scrub_deps(path, repo=repo, dry_run=dry_run, scripts=not no_scripts, progress=progress)
    output.emit(result, _scrub_lines(result), as_json=as_json)
    raise typer.Exit(1 if result.mismatches else 0)


def _audit_lines(result: Audit) -> Iterator[str]:
    for rule, total in Counter(finding.rule for finding in result.findings).items():
        shown = [finding for finding in result.findings if finding.rule == rule][:_SHOWN]
        yield f"{rule}:"
        yield from (f"  {finding.path} {finding.message}" for finding in shown)
        if total > _SHOWN:
            yield f"  and {total - _SHOWN} more, which --json lists"
        yield from (f"  Fix: {fix}" for fix in dict.fromkeys(finding.fix for finding in shown))
    yield (
        f"Examined {count(result.files_examined, 'file')} and {count(result.packages_examined, 'package')} "
        f"in {result.path} (versions compared: {result.versions_compared}, contents: {result.contents_compared})."
    )
    if result.verdict == "inconclusive":
        yield "Inconclusive: there are no installed packages to examine."
    else:
        yield f"Problems found: {len(result.findings) or 'none'}."


def _scrub_lines(result: Scrubbed) -> Iterator[str]:
    removed, ran = ("would remove", "would run") if result.dry_run else ("removed", "ran")
    for item in result.removed:
        tool = f" ({item.tool})" if item.tool else ""
        yield f"{removed} {item.path}{tool}"
    yield from (f"{ran} the install scripts of {result.path / folder}" for folder in result.replayed)
    yield f"Kept {count(result.packages_kept, 'package')}; {removed} {count(len(result.removed), 'other item')}."
    if result.mismatches:
        yield from result.mismatches[:_SHOWN]
        yield f"Packages that differ from the lockfile: {len(result.mismatches)}. Run a clean install."
