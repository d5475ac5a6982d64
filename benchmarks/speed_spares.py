"""Claiming a spare with each package manager, a changed lockfile, and what a refill costs."""

import contextlib
import json
import os
import shlex
import sys
from unittest import mock

from benchmarks.timing import (
    ADD,
    creating,
    few,
    interleave,
    names,
    report,
    settle,
    shell,
    stocked_web_app,
    timed,
)
from tests.support import tools
from tests.support.python_projects import POETRY_2
from tests.support.repos import Repo, run
from wtsafe.deps.ecosystems.node.managers import BUN, PNPM
from wtsafe.deps.ecosystems.python.managers import PIP, POETRY, UV
from wtsafe.project import Project

BASELINE = "add + install, copying"


@contextlib.contextmanager
def on_path(folder, program):
    """Only that program: Poetry's folder has a Python too."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / program.name).symlink_to(program)
    with mock.patch.dict(os.environ, PATH=f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"):
        yield


def set_spares_aside(repo):
    settle()
    storage = Project.open(repo).storage
    if storage.spares.exists():
        storage.spares.rename(storage.dir / f"set-aside-{next(names)}")


def refill(repo):
    """One refill, in the foreground. It has no target, so one sample will do."""
    set_spares_aside(repo)
    elapsed, _ = timed(shlex.join([sys.executable, "-m", "wtsafe.trees.spares", str(repo.path)]), repo)
    assert list(Project.open(repo).storage.spares.glob("*/*/deps/*/"))
    return elapsed


def locked(folder, fixture, *command):
    repo = Repo.from_fixture(fixture, folder / "shop")
    run(*command, cwd=repo)
    (repo / "package-lock.json").unlink(missing_ok=True)
    repo.commit({})
    repo.configure("[deps]\nspares = 1")
    return repo


def compare(name, repo, install, rounds, limit):
    # Both sides use the caches that `warm` fills.
    caches = Project.open(repo).storage.caches
    places = shlex.join([f"UV_CACHE_DIR={caches / UV.name}", f"{BUN.cache_variable}={caches / BUN.name}"])
    baseline = shell(f'export {places}; {ADD}; cd "../plain/$1"; {install}', repo)
    repo.wtsafe("warm")
    claim = creating(repo, ["spare"], lambda: repo.wtsafe("warm"))
    medians = interleave(rounds, {"install": baseline, "claim": claim})
    report(f"create, {name}, spare ready", medians["claim"], BASELINE, medians["install"], limit)
    report(f"refill, {name}", refill(repo), BASELINE, medians["install"])


def command_of(manager):
    return shlex.join(["env", *(f"{name}={value}" for name, value in manager.env.items()), *manager.install])


def case_uv(folder, rounds):
    repo = locked(folder, "py-app", "uv", "lock")
    compare("uv", repo, command_of(UV), rounds, 0.35)


def case_outrun(folder, rounds):
    """Four creates at once, of which only one can have a spare."""
    repo = locked(folder, "py-app", "uv", "lock")
    repo.wtsafe("warm")

    def burst(spares):
        settle()
        repo.configure(f"[deps]\nspares = {spares}")
        if spares:
            repo.wtsafe("warm")
        elapsed, outputs = timed('wtsafe create "$1" --json 2>/dev/null', repo, copies=4)
        methods = sorted(json.loads(output)["deps"][0]["method"] for output in outputs)
        assert methods == ["install"] * (4 - spares) + ["spare"] * spares, outputs
        return elapsed

    medians = interleave(rounds, {"one": lambda: burst(1), "none": lambda: burst(0)})
    report("4 creates at once, uv, one spare", medians["one"], "with spares off", medians["none"], 1)


def case_poetry(folder, rounds):
    with on_path(folder, tools.python_tool(POETRY_2) / "poetry"):
        repo = locked(folder, "py-app", "poetry", "lock")
        compare("Poetry", repo, command_of(POETRY), few(rounds), 0.1)


def case_pip(folder, rounds):
    pin = ("uv", "pip", "compile", "pyproject.toml", "--group=dev", "--output-file=requirements.txt")
    repo = locked(folder, "py-app", *pin)
    install = f"python3 -m venv .venv; {command_of(PIP)}; .venv/bin/pip install -e ."
    compare("pip", repo, install, few(rounds), 0.03)


def case_pnpm(folder, rounds):
    with on_path(folder, tools.npm_tool("pnpm@10.34.10") / "pnpm"):
        repo = locked(folder, "web-app", "pnpm", "import")
        compare("pnpm 10", repo, command_of(PNPM), few(rounds), 0.1)


def case_bun(folder, rounds):
    with on_path(folder, tools.npm_tool("bun@1.5.0") / "bun"):
        repo = locked(folder, "web-app", "bun", "install", "--lockfile-only")
        compare("bun", repo, command_of(BUN), rounds, 0.35)


def case_near_miss(folder, rounds):
    repo = stocked_web_app(folder, spares=1)
    repo.git("worktree", "add", "-q", "-b", "one-more", folder / "one-more")
    changed = Repo(folder / "one-more")
    run("npm", "install", "--package-lock-only", "--ignore-scripts", "left-pad@1.3.0", cwd=changed)
    changed.commit({})

    def create():
        repo.wtsafe("warm")
        elapsed, (output,) = timed('wtsafe create "$1" one-more --json 2>/dev/null', repo)
        assert '"spare"' in output, output
        return elapsed

    def install():
        place = folder / next(names)
        repo.git("worktree", "add", "-q", "--detach", place, "one-more")
        return timed("npm ci", place)[0]

    medians = interleave(few(rounds), {"install": install, "create": create})
    report("one package added, spare ready", medians["create"], "npm ci", medians["install"], 0.3)
    report("refill, npm", refill(repo), "npm ci", medians["install"])
