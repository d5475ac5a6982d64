"""npm's and Yarn's settings, read as they would read them, but without starting node."""

import os
import re
import shutil
from pathlib import Path

from wtsafe.deps import managers
from wtsafe.deps.discover import MANIFEST_BYTES, Subproject

# Credentials, and what changes only how an install is fetched or reported. Anything else may matter.
_HARMLESS = (
    r"//.*|_.*|.*(auth.*|token|password|proxy|timeout|config)|(fetch|init|logs?)[-.].*"
    r"|audit.*|ca|cache|cafile|cert|color|editor|email|fund|key|loglevel|maxsockets|node-gyp|npm-version"
    r"|offline|prefer-o(ff|n)line|(global-|local-)?prefix|progress|strict-ssl|update-notifier|user-agent|yes"
    r"|call|package|lastupdatecheck"
)


def npm(project: Subproject) -> dict[str, str]:
    """The settings in force: the environment's, then the project's, the user's and the machine's."""
    found = {
        name[11:].lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_") and value
    }
    found = _read_npmrc(project.path / ".npmrc") | found
    found = _read_npmrc(Path(os.path.expanduser(found.get("userconfig", "~/.npmrc")))) | found
    node = Path(os.path.realpath(shutil.which("node") or "/"))
    prefix = os.path.expanduser(found.get("prefix") or os.environ.get("PREFIX") or node.parent.parent)
    return _read_npmrc(Path(found.get("globalconfig", f"{prefix}/etc/npmrc"))) | found


def that_matter(project: Subproject) -> list[str]:
    """Every setting that may change the installed files. Secrets may be among them: hash, never store."""
    found = [
        f"{name}={value}" for name, value in sorted(npm(project).items()) if not re.fullmatch(_HARMLESS, name)
    ]
    prefixes = (
        "NODE_ENV",
        "ESBUILD_",
        "SHARP_",
        "SWC_",
        *(("YARN_",) if project.manager.program == "yarn" else ()),
    )
    found += sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(prefixes))
    for line in yarn(project).splitlines():
        if line.strip() and not re.search(r"lastUpdateCheck|npmAuth|^#", line):
            found.append(line)
    return found


def yarn(project: Subproject) -> str:
    """The text of Yarn's settings files, nearest first."""
    if project.manager.program != "yarn":
        return ""
    name = ".yarnrc.yml" if project.manager is managers.BERRY else ".yarnrc"
    places = dict.fromkeys([project.path, *project.path.parents, Path.home()])
    return "\n".join(line for place in places for line in _lines(place / name))


def yarn_linker(project: Subproject) -> str:
    chosen = re.search(r"""^nodeLinker:\s*["']?([\w-]+)""", yarn(project), re.MULTILINE)
    return os.environ.get("YARN_NODE_LINKER") or (chosen[1] if chosen else "pnp")


def ignores_scripts(project: Subproject) -> bool:
    return project.manager is managers.NPM and npm(project).get("ignore-scripts") == "true"


def omitted(project: Subproject) -> set[str]:
    """The kinds of dependency that npm leaves out here."""
    found = npm(project)
    production = (
        (os.environ.get("NODE_ENV") == "production" and "omit" not in found)
        or found.get("production") == "true"
        or found.get("only", "").startswith("prod")
    )
    kinds = {*found.get("omit", "").split(), *(["dev"] if production else [])}
    return kinds - set(found.get("include", "").split())


def _lines(path: Path) -> list[str]:
    """The managers take any encoding, and pass over a file that they can't read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
        return stream.read(MANIFEST_BYTES).splitlines()


def _read_npmrc(path: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in _lines(path):
        name, has_value, value = (part.strip() for part in re.sub(r"(^|\s)[#;].*", "", line).partition("="))
        value = re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), value.strip("\"'"))
        if name.endswith("[]"):
            found[name[:-2]] = f"{found.get(name[:-2], '')} {value}"
        elif name:
            found[name] = value if has_value else "true"
    return found
