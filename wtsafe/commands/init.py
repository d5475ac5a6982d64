"""`init`: write a starter config."""

from pathlib import Path

import msgspec
import tomli_w

from wtsafe import config, layout
from wtsafe.errors import UsageError
from wtsafe.model import Record
from wtsafe.project import Project, RepoPath, operation


class Initialised(Record, frozen=True):
    path: Path
    created: bool  # False if there was one, which was left alone


class Defaults(Record, frozen=True):
    toml: str


@operation
def init(*, repo: RepoPath = None) -> Initialised:
    """Write `.wtsafe.toml` in the shared checkout, unless it exists."""
    project = Project.open(repo)
    if project.shared is None:
        raise UsageError(
            "no_shared_checkout",
            f"no worktree holds {project.protected}, so there is no place for {layout.REPO_CONFIG}.",
            f"Add one with `git worktree add`, or use {layout.user_config()}.",
        )
    path = project.shared.root / layout.REPO_CONFIG
    text = _starter_config(project.protected)
    try:
        with open(path, "x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        return Initialised(path, created=False)
    return Initialised(path, created=True)


def default_config() -> Defaults:
    """Every config key with its default."""
    return Defaults(tomli_w.dumps(msgspec.to_builtins(config.Config())))


def _starter_config(protected: str) -> str:
    sections = msgspec.to_builtins(config.Config())
    del sections["notify"]
    lines = ["# wtsafe's settings. Each commented line shows a default.", ""]
    for line in tomli_w.dumps(sections).splitlines():
        if line == 'protected = ""':
            lines.append(tomli_w.dumps({"protected": protected}).strip())
        elif "=" in line:
            # Commented out, because a default that is written here would beat the user's own file.
            lines.append(f"# {line}")
        else:
            lines.append(line)
    return "\n".join(lines) + "\n"
