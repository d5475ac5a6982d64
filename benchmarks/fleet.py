"""The soak: a fleet of scripted agents on one repository, with wtsafe killed at random, and an audit."""

import argparse
import importlib
import json
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from benchmarks import ledger
from benchmarks.agent import Agent, wtsafe
from tests.support import npm, processes, sandbox
from tests.support.repos import Repo, clone_with_origin
from wtsafe.cli.app import build as build_commands
from wtsafe.rescue import rebuildable

CONFIG = """
[repo]
nested = ["inner"]
[trees]
setup = ["echo $PORT > .env.setup"]
[deps]
spares = 2
[watchdog]
grace = "0s"
"""


def build(folder, agents):
    tracked = {f"{kind}a{number}.txt": "\n" for number in range(agents) for kind in ("", "shared-")}
    ignore = {".gitignore": "node_modules/\n.env*\n/inner/\n"}
    shop = clone_with_origin(folder / "work/shop", npm.npm_files() | tracked | ignore)
    library = Repo.init(folder / "library", files={"lib.txt": "lib\n", **ignore})
    shop.git("submodule", "add", "-q", library, "lib")
    shop.commit({".wtsafe.toml": CONFIG})
    shop.git("push", "-q")
    inner = Repo.init(shop / "inner", files={"inner.txt": "inner\n", **tracked, **ignore})
    inner.commit({".wtsafe.toml": '[watchdog]\ngrace = "0s"'})
    shop.wtsafe("create", "first")
    return shop


def release_fleet(shop, books, options):
    """Each agent is a process, so that it can fork its commands."""
    pids = []
    for number in range(options.agents):
        if pid := os.fork():
            pids.append(pid)
            continue
        agent = Agent(number, options.seed, shop, books, options.kill_rate)
        try:
            agent.live(-(-options.operations // options.agents))
        except BaseException:
            agent.faults.append(traceback.format_exc())
        (books / f"{number}.json").write_text(json.dumps([agent.tally, agent.faults]))
        os._exit(0)
    for pid in pids:
        os.waitpid(pid, 0)
    reports = [json.loads((books / f"{number}.json").read_text()) for number in range(options.agents)]
    return sum((Counter(tally) for tally, _ in reports), Counter()), [
        f for _, faults in reports for f in faults
    ]


def recover(shop, must):
    """What a person would do afterwards: the watchdog, `doctor --fix`, and the commands that it advises."""
    for repo in (shop, Repo(shop / "inner")):
        wtsafe(["doctor", "--fix"], repo)
        wtsafe(["watchdog", "run"], repo)
        for rescue in must(repo, "restore")["rescues"]:
            if rescue["reason"] == "carry" and (repo / ".git/wtsafe/carries" / rescue["id"]).exists():
                must(repo, "create", rescue["branch"], "--carry", "--takeover")
        for tree in must(repo, "list")["trees"]:
            if tree["state"] == "incomplete":
                must(repo, "create", tree["branch"], "--takeover")
        for tree in must(repo, "list")["trees"]:
            if tree["state"] == "moved":
                Repo(tree["path"]).git("switch", "-qC", tree["branch"])


def audit(folder, shop, books):
    faults = []

    def must(repo, *args):
        status, result, errors = wtsafe(args, repo)
        if status:
            found = [
                f for check in result.get("checks", ()) for f in check["findings"] if f["level"] == "problem"
            ]
            faults.append(f"afterwards, wtsafe {' '.join(args)} exited {status}\n{errors}{found or ''}")
        return result

    processes.wait_for(lambda: not processes.leftovers(folder), 900)
    recover(shop, must)
    processes.wait_for(lambda: not processes.leftovers(folder), 900)
    dependencies = [
        path for path in folder.glob("work/shop.worktrees/*/node_modules/**/*") if not path.is_dir()
    ]
    faults += [f"{path} is shared" for path in dependencies if path.lstat().st_nlink > 1 or path.is_symlink()]
    restored = 0
    for repo in (shop, Repo(shop / "inner")):
        must(repo, "doctor")
        repo.git("reflog", "expire", "--expire=now", "--all")
        repo.git("gc", "--quiet", "--prune=now")
        if (fsck := repo.try_git("fsck", "--no-dangling")).returncode:
            faults.append(f"git fsck in {repo}: {fsck.stdout}{fsck.stderr}")
        # A write counts as rescued only if one command brings it back.
        for rescue in must(repo, "restore")["rescues"]:
            must(repo, "restore", rescue["id"], "--deps", "none", "--no-scripts")
            restored += 1
    expected, present = ledger.expected(books), ledger.present(folder / "work")
    lost = [
        f"LOST {token.decode()} written to {path}" for token, path in expected.items() if token not in present
    ]
    evidence = {
        "writes audited": len(expected),
        "rescues restored": restored,
        "dependency files": len(dependencies),
    }
    faults += [f"nothing to examine: {name}" for name, number in evidence.items() if not number]
    return {**evidence, "writes lost": len(lost)}, faults + lost


def break_rescues():
    """The mistake that the ledger must notice: ignored files are taken for something that can be rebuilt."""
    sound = rebuildable.is_rebuildable
    rebuildable.is_rebuildable = lambda path: path.name.startswith(".env") or sound(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--agents", type=int, default=32)
    parser.add_argument("--operations", type=int, default=2000)
    parser.add_argument(
        "--kill-rate", type=float, default=0.2, help="the share of commands marked for SIGKILL"
    )
    parser.add_argument("--break-rescues", action="store_true", help="show that the ledger notices a loss")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="wtsafe-soak-")).resolve()
    sandbox.enter(folder)
    # Loaded once here, and not in each of the forks.
    for module in ("git", "portalocker", "psutil", "tomli_w", "platformdirs", "typer._adapters"):
        importlib.import_module(module)
    build_commands()
    if options.break_rescues:
        break_rescues()
    began, books = time.monotonic(), folder / "books"
    books.mkdir()
    shop = build(folder, options.agents)
    tally, faults = release_fleet(shop, books, options)
    evidence, more = audit(folder, shop, books)
    for name, number in (
        *sorted(tally.items()),
        *evidence.items(),
        ("seconds", round(time.monotonic() - began)),
    ):
        print(f"{number:6}  {name}")
    if faults := faults + more:
        sys.exit("\n".join([*faults, f"FAILED with {len(faults)} faults. Everything is left in {folder}"]))
    processes.wait_for(lambda: not processes.leftovers(folder), 900)
    shutil.rmtree(folder)
    print(f"seed {options.seed}: passed")


if __name__ == "__main__":
    main()
