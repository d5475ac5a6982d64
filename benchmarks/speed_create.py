"""Making one tree, finding it again, and removing it."""

import contextlib
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from benchmarks import timing
from benchmarks.timing import (
    ADD,
    ADD_AND_INSTALL,
    creating,
    few,
    headline,
    interleave,
    names,
    report,
    report_size,
    settle,
    several,
    shell,
    sources,
    stocked_web_app,
    timed,
    web_app,
)
from tests.support import npm, processes
from tests.support.repos import Repo, run
from tests.support.tools import ROOT

RELEASE = "d25b790"  # 0.1.0
HUSKY = "husky@9.1.7"

BARE = shlex.join([sys.executable, "-c", "pass"])
# What any create must load. The collector is off, as it nearly is in wtsafe.
IMPORTS = shlex.join(
    [sys.executable, "-c", "import gc; gc.disable(); import git, msgspec, portalocker, tomllib; gc.freeze()"]
)
OWN_PEAK = """
import resource, sys
from wtsafe.cli.main import main
assert main(sys.argv[1:]) == 0
if sys.platform == "linux":  # where ru_maxrss starts at the peak of the process that ran this one
    print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024)
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@headline
def case_claim(folder, rounds):
    repo = stocked_web_app(folder, spares=1)
    contenders = {
        "ours": creating(repo, ["spare"]),
        "bare": shell(BARE, repo),
        "imports": shell(IMPORTS, repo),
    }
    medians = interleave(several(rounds), contenders)
    report("create, spare ready", medians["ours"], "python -c pass", medians["bare"], 12)
    report("create, spare ready", medians["ours"], "importing the libraries", medians["imports"])


@headline
def case_repeat(folder, rounds):
    repo = stocked_web_app(folder, spares=0)
    repo.wtsafe("create", "without", "--deps", "none")
    scripts = {
        "create": "wtsafe create first",
        "without": "wtsafe create without",
        "path": "wtsafe path first",
        "imports": IMPORTS,
        "bare": BARE,
    }
    medians = interleave(rounds * 5, {name: shell(script, repo) for name, script in scripts.items()})
    report("repeated create", medians["create"], "python -c pass", medians["bare"], 8)
    report("repeated create, no dependencies", medians["without"], "python -c pass", medians["bare"])
    report("path", medians["path"], "python -c pass", medians["bare"], 8)
    report("importing the libraries", medians["imports"], "python -c pass", medians["bare"])


@contextlib.contextmanager
def served(repo):
    """Give the repository an origin that `git daemon` serves on loopback."""
    origin = repo.path.with_name("origin.git")
    repo.git("clone", "-q", "--bare", ".", origin)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    daemon = Path(repo.git("--exec-path"), "git-daemon")
    options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={origin.parent}"]
    # Without the mark, or `settle` would wait for it.
    env = {name: value for name, value in os.environ.items() if name != processes.MARK}
    with subprocess.Popen([daemon, *options], env=env) as server:
        try:
            repo.git("remote", "add", "origin", f"git://127.0.0.1:{port}/origin.git")
            processes.wait_for(lambda: repo.try_git("fetch", "origin").returncode == 0, 30)
            yield
        finally:
            server.terminate()


@headline
def case_husky(folder, rounds):
    plain, repo = stocked_web_app(folder, spares=1), web_app(folder)
    run("npm", "install", "--package-lock-only", "--ignore-scripts", "--save-dev", HUSKY, cwd=repo)
    run("npm", "pkg", "set", "scripts.prepare=husky", cwd=repo)
    repo.commit({".husky/pre-commit": "npm test\n"})
    repo.configure("[deps]\nspares = 1")
    with served(repo):
        first = json.loads(repo.wtsafe("create", "first", "--json").stdout)
        assert Path(first["path"], ".husky/_/pre-commit").exists(), first
        assert not any("fetch" in warning for warning in first["warnings"]), first
        medians = interleave(
            several(rounds), {"ours": creating(repo, ["spare"]), "plain": creating(plain, ["spare"])}
        )
    report("create, with husky and a remote", medians["ours"], "create without them", medians["plain"], 2)


def case_create(folder, rounds):
    stocked, plain = stocked_web_app(folder, spares=0), web_app(folder)

    def first():
        # With the default of one spare, so that starting the refill counts.
        repo = web_app(folder / next(names))
        repo.configure("[deps]\nspares = 1")
        return creating(repo, ["install"])()

    medians = interleave(few(rounds), {"first": first, "install": shell(ADD_AND_INSTALL, plain)})
    installed = shlex.quote(str(next(folder.glob("plain/*/node_modules"))))
    medians |= interleave(
        rounds,
        {
            "spare": creating(stocked, ["spare"], lambda: stocked_web_app(folder, spares=1)),
            "store": creating(stocked, ["store"], lambda: stocked_web_app(folder, spares=0)),
            "link": shell(f'{ADD}; cp -al {installed} "../plain/$1/"', plain),
            "copy": shell(f'{ADD}; cp -a {installed} "../plain/$1/"', plain),
        },
    )
    report("create, spare ready", medians["spare"], "add + npm ci", medians["install"], 1 / 12)
    report("create, spare ready", medians["spare"], "add + cp -al", medians["link"], 1)
    report("create from the store", medians["store"], "add + cp -a", medians["copy"], 1)
    report("first create, empty store", medians["first"], "add + npm ci", medians["install"], 1.3)


def case_large(folder, rounds):
    repo = Repo.init(folder / "shop", files=sources(50_000))
    repo.configure("[deps]\nspares = 1")
    repo.wtsafe("warm")

    def move_on():
        # So that the claim has a diff to apply.
        settle()
        assert list(folder.glob("shop.worktrees/.wtsafe/spares/*/*"))
        repo.commit({"news.txt": next(names)})

    medians = interleave(rounds, {"ours": creating(repo, [], move_on), "add": shell(ADD, repo)})
    report("50,000 files, spare ready", medians["ours"], "git worktree add", medians["add"], 0.35)


def earlier_release(folder):
    """The `wtsafe` command of release 0.1.0, from this repository's history, with the packages that we have."""
    source = folder / "source"
    source.mkdir(parents=True)
    run("git", "archive", "-o", folder / "source.tar", RELEASE, cwd=ROOT)
    run("tar", "-xf", folder / "source.tar", "-C", source)
    run(sys.executable, "-m", "compileall", "-q", source / "wtsafe")
    python = ["env", f"PYTHONPATH={source}", sys.executable, "-P"]
    loaded = run(*python, "-c", "import wtsafe; print(wtsafe.__file__)").stdout
    assert loaded.startswith(str(source)), loaded
    return shlex.join([*python, "-m", "wtsafe"])


@headline
def case_remove(folder, rounds):
    def removing(command, repo):
        def sample():
            name = next(names)
            tree = Path(run("sh", "-c", f"{command} create {name}", cwd=repo).stdout.strip())
            assert (tree / "node_modules/react").is_dir()
            elapsed, (output,) = timed(f"{command} remove {name} --json 2>/dev/null", repo)
            assert not tree.exists() and json.loads(output)["results"][0]["rescue"] is None, output
            return elapsed

        return sample

    # Both start in the same way.
    ours = shlex.join(["env", f"PYTHONPATH={ROOT}", sys.executable, "-P", "-m", "wtsafe"])
    contenders = {
        "ours": removing(ours, stocked_web_app(folder, spares=0)),
        "earlier": removing(earlier_release(folder / "release"), web_app(folder / "earlier")),
    }
    medians = interleave(several(rounds), contenders)
    report("remove, untouched tree", medians["ours"], "wtsafe 0.1.0", medians["earlier"], 1.5)


def case_memory(folder, rounds):
    files = {f"lib/d{number // 50}/f{number}.js": f"// {number}\n" for number in range(26_000)}
    tenfold = npm.npm_repo(
        folder / "tenfold/shop", {f"p{n}": npm.package(f"p{n}", files=files) for n in range(10)}
    )
    tenfold.commit(sources(50_000))
    for name, repo, limit in (("web-app", web_app(folder), 120), ("ten times the files", tenfold, 300)):
        creates = (
            run(sys.executable, "-c", OWN_PEAK, "create", branch, cwd=repo) for branch in ("fill", "copy")
        )
        report_size(f"peak memory, {name}", max(int(done.stdout.split()[-1]) for done in creates), limit)


def case_disk(folder, rounds):
    repo = stocked_web_app(folder, spares=0)
    settle()
    before = shutil.disk_usage(repo).used
    repo.wtsafe("create", next(names))
    settle()
    report_size("disk per tree", shutil.disk_usage(repo).used - before)


def case_hook(folder, rounds):
    repo = Repo.init(folder / "shop")
    tree = repo.wtsafe("create", "a").stdout.strip()
    repo.wtsafe("agents", "install", "claude")
    settings = json.loads((repo / ".claude/settings.local.json").read_text())
    handler = shlex.split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"])
    Repo(tree).write({"draft.txt": "not committed"})

    def direct(command, payload, expected):
        began = timing.clock()
        done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, check=True)
        elapsed = timing.clock() - began
        assert expected in done.stdout
        assert done.stderr == ""
        return elapsed

    def call(event, script, expected="{}"):
        payload = {"hook_event_name": event, "session_id": "s1", "cwd": tree, "tool_name": "Bash"}
        return lambda: direct(handler, {**payload, "tool_input": {"command": script}}, expected)

    calls = {
        "a denial": call("PreToolUse", f"npm test 2>&1 | tail && cd {repo} && git checkout other", "deny"),
        "an allowed call": call("PreToolUse", "npx prettier --write src && git commit -am x"),
        "a reset with nothing at stake": call("PreToolUse", "git reset --hard"),
        "after a call": call("PostToolUse", "npm test"),
    }
    bare = [sys.executable, "-c", "pass"]
    medians = interleave(rounds * 10, {**calls, "bare": lambda: direct(bare, {}, "")})
    assert repo.git("for-each-ref", "refs/wtsafe/rescue") == ""
    for name in calls:
        report(f"agent hook, {name}", medians[name], "python -c pass", medians["bare"], 5)
