"""Times wtsafe against its baselines: whole processes, interleaved, as ratios within one run."""

import argparse
import itertools
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import npm, processes, sandbox
from tests.support.repos import Repo, run
from tests.support.tools import ROOT

RELEASE = "d25b790"  # 0.1.0

_names = (f"b{number}" for number in itertools.count())

EMPTY_COMMAND = """
import git, portalocker, tomli_w, typer
def main(branch: str) -> None: pass
typer.run(main)
"""
OWN_PEAK = """
import resource, sys
from wtsafe.cli.main import main
assert main(sys.argv[1:]) == 0
if sys.platform == "linux":  # where ru_maxrss starts at the peak of the process that ran this one
    print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024)
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def sources(count):
    return {
        f"src/generated/m{number // 100}/f{number}.ts": f"export const value{number} = {number};\n" * 20
        for number in range(count)
    }


def web_app(folder):
    repo = Repo.from_fixture("web-app", folder / "shop")
    repo.commit(sources(5000))
    return repo


def settle():
    """Background work and dirty pages belong to no sample."""
    processes.wait_for(lambda: not processes.leftovers(os.environ[processes.MARK]), 1800)
    os.sync()


def timed(script, cwd, copies=1):
    """Seconds for `copies` of a shell line at once. In it, $1 is a name that is never used again."""
    settle()
    began = time.perf_counter()
    options = {"cwd": cwd, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    children = [subprocess.Popen(["sh", "-ec", script, "sh", next(_names)], **options) for _ in range(copies)]
    outputs = [child.communicate()[0] for child in children]
    elapsed = time.perf_counter() - began
    for child, output in zip(children, outputs, strict=True):
        assert child.returncode == 0, f"{script}\n{output}"
    return elapsed, outputs


def interleave(rounds, contenders):
    """Median seconds by name. Each round runs everyone once, in rotating order."""
    samples = {name: [] for name in contenders}
    order = list(contenders)
    for turn in range(rounds):
        for name in order[turn % len(order) :] + order[: turn % len(order)]:
            samples[name].append(contenders[name]())
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def shell(script, cwd, copies=1):
    return lambda: timed(script, cwd, copies)[0]


def creating(repo, methods, before=lambda: None, copies=1):
    """A create, which must really have gone the way that the case is about."""

    def sample():
        before()
        elapsed, outputs = timed('wtsafe create "$1" --json 2>/dev/null', repo, copies)
        assert all([deps["method"] for deps in json.loads(out)["deps"]] == methods for out in outputs), (
            outputs
        )
        return elapsed

    return sample


def report(case, ours, baseline, theirs, limit):
    verdict = "holds" if ours / theirs <= limit else "MISSED"
    print(
        f"{case:<34} {ours:7.3f} s  {baseline:<25} {theirs:7.3f} s  "
        f"ratio {ours / theirs:5.3f}  target {limit:5.3f}  {verdict}",
        flush=True,
    )


ADD = 'git worktree add -q -b "$1" "../plain/$1"'
ADD_AND_INSTALL = f'{ADD}; cd "../plain/$1"; npm ci'


def case_create(folder, rounds):
    spared, stored, plain = (web_app(folder / name) for name in ("spared", "stored", "plain"))
    spared.configure("[deps]\nspares = 1")
    run("npm", "ci", cwd=plain)
    for repo in (spared, stored):
        repo.wtsafe("create", "first")

    def first():
        # With the default of one spare, so that starting the refill counts.
        repo = web_app(folder / next(_names))
        repo.configure("[deps]\nspares = 1")
        return creating(repo, ["install"])()

    medians = interleave(
        rounds,
        {
            "spare": creating(spared, ["spare"]),
            "store": creating(stored, ["store"]),
            "first": first,
            "install": shell(ADD_AND_INSTALL, plain),
            "link": shell(f'{ADD}; cp -al node_modules "../plain/$1/"', plain),
            "copy": shell(f'{ADD}; cp -a node_modules "../plain/$1/"', plain),
        },
    )
    report("create, spare ready", medians["spare"], "add + npm ci", medians["install"], 1 / 12)
    report("create, spare ready", medians["spare"], "add + cp -al", medians["link"], 1)
    report("create from the store", medians["store"], "add + cp -a", medians["copy"], 1)
    report("first create, empty store", medians["first"], "add + npm ci", medians["install"], 1.3)


def case_repeat(folder, rounds):
    repo = web_app(folder)
    repo.wtsafe("create", "again")
    empty = shlex.join([sys.executable, "-c", EMPTY_COMMAND, "again"])
    medians = interleave(
        rounds * 3, {"ours": shell("wtsafe create again", repo), "empty": shell(empty, repo)}
    )
    report("repeated create", medians["ours"], "empty typer command", medians["empty"], 1.3)


def case_large(folder, rounds):
    repo = Repo.init(folder / "shop", files=sources(50_000))
    repo.configure("[deps]\nspares = 1")
    repo.wtsafe("create", "first")

    def move_on():
        # So that the claim has a diff to apply.
        settle()
        assert list(folder.glob("shop.worktrees/.wtsafe/spares/*/*"))
        repo.commit({"news.txt": next(_names)})

    medians = interleave(rounds, {"ours": creating(repo, [], move_on), "add": shell(ADD, repo)})
    report("50,000 files, spare ready", medians["ours"], "git worktree add", medians["add"], 0.35)


def case_fleet(folder, rounds):
    ours, plain = web_app(folder / "ours"), web_app(folder / "plain")
    ours.wtsafe("create", "first")
    # Simultaneous adds can fail, which is not what is measured here.
    install = f'{ADD} || git worktree add -qf --detach "../plain/$1"; cd "../plain/$1"; npm ci'
    contenders = {"ours": creating(ours, ["store"], copies=16), "install": shell(install, plain, 16)}
    medians = interleave(max(1, rounds // 3), contenders)
    report("16 at once, store filled", medians["ours"], "16 x (add + npm ci)", medians["install"], 1 / 6)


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


def case_remove(folder, rounds):
    def removing(command, repo):
        def sample():
            name = next(_names)
            tree = Path(run("sh", "-c", f"{command} create {name}", cwd=repo).stdout.strip())
            assert (tree / "node_modules/react").is_dir()
            elapsed, (output,) = timed(f"{command} remove {name} --json 2>/dev/null", repo)
            assert not tree.exists() and json.loads(output)["results"][0]["rescue"] is None, output
            return elapsed

        return sample

    # Both start in the same way.
    ours = shlex.join(["env", f"PYTHONPATH={ROOT}", sys.executable, "-P", "-m", "wtsafe"])
    contenders = {
        "ours": removing(ours, web_app(folder / "ours")),
        "earlier": removing(earlier_release(folder / "release"), web_app(folder / "earlier")),
    }
    medians = interleave(rounds, contenders)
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
        peak = max(int(done.stdout.split()[-1]) for done in creates) / 1e6
        print(
            f"{f'peak memory, {name}':<34} {peak:5.0f} MB  target {limit} MB  {'holds' if peak < limit else 'MISSED'}"
        )


def case_disk(folder, rounds):
    repo = web_app(folder)
    repo.wtsafe("create", "first")
    settle()
    before = shutil.disk_usage(folder).used
    for _ in range(rounds):
        repo.wtsafe("create", next(_names))
    settle()
    print(f"{'disk per tree':<34} {(shutil.disk_usage(folder).used - before) / rounds / 1e6:5.0f} MB")


def case_list(folder, rounds):
    from wtsafe import create

    contenders = {}
    for count in (10, 55, 100):
        repo = web_app(folder / str(count))
        for number in range(count):
            tree = Repo(create(f"t{number}", repo=repo, deps="none").path)
            tree.commit({f"src/own{number}.ts": ""})
            tree.write({"src/math.ts": "// edited\n"})
        repo.commit({"news.txt": ""})
        contenders[count] = shell("wtsafe list", repo)
    time.sleep(1)
    contenders["loop"] = shell('for tree in ../shop.worktrees/*; do git -C "$tree" status; done', repo)
    # Refresh every index once, as an agent's own git commands would have.
    for tree in folder.glob("*/shop.worktrees/t*"):
        Repo(tree).status()
    medians = interleave(rounds * 3, contenders)
    report("list, 100 trees", medians[100], "loop of git status", medians["loop"], 1)
    slopes = [(medians[more] - medians[fewer]) / 45 * 1000 for fewer, more in ((10, 55), (55, 100))]
    print(
        f"{'list, each further tree':<34} {slopes[0]:.1f} ms from 10 to 55, {slopes[1]:.1f} ms from 55 to 100"
    )


def case_hook(folder, rounds):
    repo = Repo.init(folder / "shop")
    tree = repo.wtsafe("create", "a").stdout.strip()
    repo.wtsafe("agents", "install", "claude")
    settings = json.loads((repo / ".claude/settings.local.json").read_text())
    handler = shlex.split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"])
    script = f"npm test 2>&1 | tail && cd {repo} && git checkout other"
    payload = {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": script},
        "cwd": tree,
    }

    def direct(command, expected):
        began = time.perf_counter()
        done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, check=True)
        assert expected in done.stdout
        return time.perf_counter() - began

    bare = [sys.executable, "-c", "pass"]
    medians = interleave(
        rounds * 10, {"ours": lambda: direct(handler, "deny"), "bare": lambda: direct(bare, "")}
    )
    report("agent hook, a denial", medians["ours"], "python -c pass", medians["bare"], 5)


CASES = {
    name.removeprefix("case_"): case for name, case in list(globals().items()) if name.startswith("case_")
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; default: all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--dir", help="a folder on the filesystem to measure, with 30 GB free")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    # Nothing is deleted until the end: ext4 is slow to allocate inodes beside freshly freed ones.
    with tempfile.TemporaryDirectory(prefix="wtsafe-bench-", dir=options.dir) as scratch:
        sandbox.enter(Path(scratch).resolve())
        for name in options.cases or CASES:
            CASES[name](Path(scratch, name).resolve(), options.rounds)
        settle()


if __name__ == "__main__":
    main()
