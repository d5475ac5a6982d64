"""Pinned outside tools, fetched on first use into `.tools/`. One that can't be had fails the test."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import portalocker

ROOT = Path(__file__).parents[2]
# Resolved, since several checkouts may link to one folder, and a venv records its path.
TOOLS = (ROOT / ".tools").resolve()
NEW_GIT = "2.56.0"

# Taken before any test replaces HOME: fetching needs the machine's own registry settings.
_REAL = dict(os.environ)


def package_environment():
    """Lets package managers in a scratch HOME reach their registries, through caches that tests share."""
    return {
        "npm_config_userconfig": _REAL.get("npm_config_userconfig", Path(_REAL["HOME"], ".npmrc")),
        "npm_config_cache": TOOLS / "npm-cache",
        "npm_config_prefer_offline": "true",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        "npm_config_omit_lockfile_registry_resolved": "true",
        "NODE_COMPILE_CACHE": TOOLS / "node-cache",
    }


def certificates_for_npm_alone(monkeypatch):
    """Node reads NODE_EXTRA_CA_CERTS at every start, which takes longer than most of our scripts run."""
    if certificates := _REAL.get("NODE_EXTRA_CA_CERTS"):
        monkeypatch.setenv("npm_config_cafile", certificates)
        monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)


def certificates_for_all(monkeypatch):
    """Undo that, for a manager that doesn't read npm's settings."""
    if certificates := _REAL.get("NODE_EXTRA_CA_CERTS"):
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", certificates)


def once(name, fetch):
    """The folder `.tools/<name>`, filled by `fetch(folder)` unless that has been done."""
    folder = TOOLS / name
    done = folder / ".fetched"
    if not done.exists():
        TOOLS.mkdir(exist_ok=True)
        with portalocker.Lock(TOOLS / f"{name}.lock", timeout=1800):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fetch(folder)
                done.touch()
    return folder


def npm_tool(*specs):
    """The `.bin` folder of these pinned npm packages, such as "pnpm@12.30.1"."""
    name = "+".join(specs).replace("/", "-").replace("@", "-").lstrip("-")
    return (
        once(name, lambda folder: _fetch("npm", "install", "--prefix", folder, *specs)) / "node_modules/.bin"
    )


def python_tool(spec):
    """The `bin` folder of a venv that holds this pinned package, such as "poetry==2.2.1"."""

    def fetch(folder):
        _fetch(sys.executable, "-m", "venv", folder)
        _fetch(folder / "bin/pip", "install", "-q", spec)

    return once(spec, fetch) / "bin"


def conda_tool(spec):
    """The `bin` folder of this pinned conda-forge package, such as "git=2.56.0"."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    assert conda, f"{spec} comes from conda-forge: install micromamba"
    options = ("-q", "-y", "--override-channels", "-c", "conda-forge")
    return (
        once(spec.replace("=", "-"), lambda folder: _fetch(conda, "create", *options, "-p", folder, spec))
        / "bin"
    )


def debian_tool(name):
    """The folder of a program that conda-forge lacks: the machine's own, or else that of Debian's package."""
    if found := shutil.which(name):
        return Path(found).parent

    def fetch(folder):
        _fetch("apt-get", "download", name)
        for archive in TOOLS.glob(f"{name}_*.deb"):
            _fetch("dpkg-deb", "-x", archive, folder)
            archive.unlink()

    return once(name, fetch) / "usr/bin"


def new_git():
    return conda_tool(f"git={NEW_GIT}")


def _fetch(*command):
    done = subprocess.run(list(map(str, command)), env=_REAL, cwd=TOOLS, capture_output=True, text=True)
    assert done.returncode == 0, f"could not fetch a tool: {command}\n{done.stdout}{done.stderr}"
