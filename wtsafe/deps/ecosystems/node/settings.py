"""The managers' settings, read as they would read them, but without starting node."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from wtsafe.deps.ecosystems import manifests
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import managers, workspaces
from wtsafe.errors import WtsafeError

# Credentials, and what changes only how an install is fetched or reported. Anything else may matter.
_HARMLESS = (
    r"//.*|_.*|.*(auth.*|token|password|proxy|timeout|config)|(fetch|init|logs?)[-.].*"
    r"|audit.*|ca|cache|cafile|cert|color|editor|email|fund|key|loglevel|maxsockets|node-gyp|npm-version"
    r"|offline|prefer-o(ff|n)line|(global-|local-)?prefix|progress|strict-ssl|update-notifier|user-agent|yes"
    r"|call|package|lastupdatecheck"
)
_ABOUT_SCRIPTS = r"(?i)(ignore|enable)[-_]?(dep[-_]?)?scripts|script[-_]?shell|node[-_]?options"
_OWN_VARIABLES = {"yarn": ("YARN_",), "pnpm": ("PNPM_", "pnpm_config_", "XDG_DATA_HOME"), "bun": ("BUN_",)}


def npm(project: Subproject) -> dict[str, str]:
    """The settings in force: the environment's, then the project's, the user's, the machine's and npm's own."""
    return with_files_outside(in_environment_or(in_project(project)))


def in_project(project: Subproject) -> dict[str, str]:
    return _read_npmrc(project.path / ".npmrc")


def in_environment_or(own: dict[str, str]) -> dict[str, str]:
    names = (name for name in os.environ if name.lower().startswith("npm_config_") and os.environ[name])
    return own | {
        name.lower().removeprefix("npm_config_").replace("_", "-"): os.environ[name] for name in names
    }


def with_files_outside(found: dict[str, str]) -> dict[str, str]:
    found, built_in = _with_the_users(found), _built_in()
    return built_in | _read_npmrc(_machines_file(built_in | found)) | found


def _with_the_users(found: dict[str, str]) -> dict[str, str]:
    return _read_npmrc(Path(os.path.expanduser(found.get("userconfig", "~/.npmrc")))) | found


def _built_in() -> dict[str, str]:
    """The file in npm's own folder, where Homebrew and Linux distributions set its prefix."""
    program = _real_path("npm")
    return _read_npmrc(program.parent.parent / "npmrc") if program.name == "npm-cli.js" else {}


def _machines_file(found: dict[str, str]) -> Path:
    prefix = found.get("prefix") or os.environ.get("PREFIX") or _real_path("node").parent.parent
    return Path(os.path.expanduser(found.get("globalconfig", f"{prefix}/etc/npmrc")))


def _real_path(program: str) -> Path:
    return Path(os.path.realpath(shutil.which(program) or "/"))


def that_matter(project: Subproject) -> list[str]:
    """Every setting that may change the installed files. Secrets may be among them: hash, never store."""
    found = [
        f"{name}={value}" for name, value in sorted(npm(project).items()) if not re.fullmatch(_HARMLESS, name)
    ]
    # Release 0.1 missed this file, so it may have stored an install under another's key.
    above = _with_the_users(in_environment_or(in_project(project)))
    machines_file = _machines_file(_built_in() | above)
    if machines_file != _machines_file(above) and os.path.exists(machines_file):
        found.append("with the global npmrc")
    prefixes: tuple[str, ...] = ("NODE_ENV", "ESBUILD_", "SHARP_", "SWC_")
    prefixes += _OWN_VARIABLES.get(project.manager.program, ())
    found += sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(prefixes))
    for path in yarn_files(project) or _own_files(project):
        for line in lines(path):
            if line.strip() and not re.search(r"lastUpdateCheck|npmAuth|^#", line):
                found.append(line)
    return found


def yarn_linker(project: Subproject) -> str:
    if chosen := os.environ.get("YARN_NODE_LINKER"):
        return chosen
    for path in yarn_files(project):
        if found := lines(path):
            # Yarn itself reports a file that is no YAML, when it installs.
            with contextlib.suppress(WtsafeError):
                for document in manifests.yaml_mappings("\n".join(found), path):
                    if linker := document.get("nodeLinker"):
                        return str(linker)
    return "pnp"


def yarn_files(project: Subproject) -> list[Path]:
    """Where Yarn looks for its settings, nearest first."""
    if project.manager.program != "yarn":
        return []
    name = ".yarnrc.yml" if project.manager is managers.BERRY else ".yarnrc"
    places = dict.fromkeys([project.path, *project.path.parents, Path.home()])
    return [place / name for place in places]


def _own_files(project: Subproject) -> list[Path]:
    """Where pnpm and bun have settings, besides npm's files."""
    home, config = Path.home(), manifests.user_config()
    if project.manager is managers.BUN:
        return [project.path / "bunfig.toml", home / ".bunfig.toml", config / ".bunfig.toml"]
    if project.manager is managers.PNPM:
        folders = (config / "pnpm", home / "Library/Preferences/pnpm")
        users = [folder / name for folder in folders for name in ("rc", "config.yaml")]
        return [project.path / workspaces.PNPM_FILE, *users]
    return []


def steer_scripts(project: Subproject) -> bool:
    """Whether a setting may turn scripts off, or change how the manager runs them."""
    return any(re.search(_ABOUT_SCRIPTS, line) for line in that_matter(project))


def ignores_scripts(project: Subproject) -> bool:
    return project.manager is managers.NPM and npm(project).get("ignore-scripts") == "true"


def omitted(project: Subproject) -> set[str]:
    """The kinds of dependency that npm leaves out here."""
    found = npm(project)
    kinds = set(found.get("omit", "").split())
    if os.environ.get("NODE_ENV") == "production" and "omit" not in found:
        kinds.add("dev")
    if found.get("production") == "true" or found.get("only", "").startswith("prod"):
        kinds.add("dev")
    return kinds - set(found.get("include", "").split())


def lines(path: Path) -> list[str]:
    """The managers take any encoding, and pass over a file that they can't read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
        return stream.read(manifests.MANIFEST_BYTES).splitlines()


def _read_npmrc(path: Path) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for line in lines(path):
        uncommented = re.sub(r"(^|\s)[#;].*", "", line)
        name, has_value, value = map(str.strip, uncommented.partition("="))
        value = re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), value.strip("\"'"))
        if name.endswith("[]"):
            found.setdefault(name[:-2], [""]).append(value)
        elif name:
            found[name] = [value if has_value else "true"]
    return {name: " ".join(values) for name, values in found.items()}
