"""The soak: a fleet of scripted agents on one repository, with wtsafe killed at random, and an audit."""

import argparse
import functools
import importlib
import json
import os
import pkgutil
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from benchmarks import ledger
from benchmarks.agent import Agent, wtsafe
from benchmarks.confined_agent import ConfinedAgent
from tests.support import npm, processes, sandbox, tools
from tests.support.repos import Repo, clone_with_origin
from wtsafe.cli.app import build as build_commands
from wtsafe.rescue import rebuildable
from wtsafe.system.host import native

CONFIG = """
[repo]
nested = {nested}
[trees]
setup = ["echo $PORT > .env.setup"]
[deps]
spares = {spares}
[watchdog]
grace = "0s"
"""


def build(folder, agents, *, large=True, spares=2):
    """An npm project with one tree. A `large` one has a remote, a submodule, a nested repository and LFS."""
    tracked = {f"{kind}a{number}.txt": "\n" for number in range(agents) for kind in ("", "shared-")}
    ignore = {".gitignore": "node_modules/\n.env*\n/inner/\nclone-*/\n"}
    project = npm.npm_files() | tracked | ignore
    config = {".wtsafe.toml": CONFIG.format(nested=["inner"] if large else [], spares=spares)}
    if large:
        shop = clone_with_origin(folder / "work/shop", project)
        library = Repo.init(folder / "library", files={"lib.txt": "lib\n", **ignore})
        shop.git("submodule", "add", "-q", library, "lib")
        os.environ["PATH"] = f"{tools.conda_tool('git-lfs=3.7.1')}{os.pathsep}{os.environ['PATH']}"
        shop.git("lfs", "install", "--local", "--skip-repo")
        shop.commit({".gitattributes": "*.bin filter=lfs -text\n", **config})
        shop.git("push", "-q")
        inner = Repo.init(shop / "inner", files={"inner.txt": "inner\n", **tracked, **ignore})
        inner.commit({".wtsafe.toml": '[watchdog]\ngrace = "0s"'})
    else:
        shop = Repo.init(folder / "work/shop", "--template=", files=project | config)
    shop.wtsafe("create", "first")
    return shop


def repositories(shop):
    return [shop, Repo(shop / "inner")] if (shop / "inner").exists() else [shop]


def load_for_forks():
    """Load once here what each fork would."""
    for module in ("git", "portalocker", "psutil", "tomli_w", "platformdirs", "typer._adapters"):
        importlib.import_module(module)
    for module in pkgutil.walk_packages([str(tools.ROOT / "wtsafe")], "wtsafe."):
        if not module.name.startswith(("wtsafe.__main__", "wtsafe.agents.shell")):
            importlib.import_module(module.name)
    build_commands()


def release_fleet(shop, books, options):
    """Each agent is a process, so that it can fork its commands."""
    pids = []
    for number in range(options.agents):
        if pid := os.fork():
            pids.append(pid)
            continue
        kind = ConfinedAgent if options.confine and number % 4 == 2 else Agent
        agent = kind(number, options.seed, shop, books, options.kill_rate)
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


def must(faults, repo, *args):
    """Run a command of the audit, and add its failure to `faults`."""
    status, result, errors = wtsafe(args, repo)
    found = [f for check in result.get("checks", ()) for f in check["findings"] if f["level"] == "problem"]
    # The agents do edit their dependencies, and doctor is right to say so.
    only_edits = found and all(finding["rule"] == "edited" for finding in found)
    if status and not only_edits:
        faults.append(f"afterwards, wtsafe {' '.join(args)} exited {status}\n{errors}{found or ''}")
    return result


def recover(repos, must):
    """What a person would do afterwards: `doctor --fix`, the watchdog, and the commands that they advise."""
    for repo in repos:
        wtsafe(["doctor", "--fix"], repo)
        wtsafe(["watchdog", "run"], repo)
        if list(repo.path.glob(".git/wtsafe/carries/*")):
            for rescue in must(repo, "restore")["rescues"]:
                if rescue["reason"] == "carry" and (repo / ".git/wtsafe/carries" / rescue["id"]).exists():
                    must(repo, "create", rescue["branch"], "--carry", "--takeover")
        trees = must(repo, "list")["trees"]
        if unfinished := [tree["branch"] for tree in trees if tree["state"] == "incomplete"]:
            for branch in unfinished:
                must(repo, "create", branch, "--takeover")
            trees = must(repo, "list")["trees"]
        for tree in trees:
            if tree["state"] == "moved":
                Repo(tree["path"]).git("switch", "-qC", tree["branch"])


def restore_all(repos, must, faults):
    """Check each repository, prune all that can be pruned, and restore every rescue. Returns how many."""
    restored = 0
    for repo in repos:
        must(repo, "doctor")
        repo.git("reflog", "expire", "--expire=now", "--all")
        repo.git("gc", "--quiet", "--prune=now")
        if (repo / ".git/lfs").exists():
            repo.try_git("lfs", "prune")
        if (fsck := repo.try_git("fsck", "--no-dangling")).returncode:
            faults.append(f"git fsck in {repo}: {fsck.stdout}{fsck.stderr}")
        # A write counts as rescued only if one command brings it back.
        for rescue in must(repo, "restore")["rescues"]:
            restore = ("restore", rescue["id"], "--deps", "none", "--no-scripts")
            # An interrupted restore doesn't overwrite what has changed in its tree, and advises a second one.
            if any("The rescue stays" in text for text in must(repo, *restore).get("warnings", ())):
                must(repo, *restore, "--branch", f"restored-{rescue['id']}")
            restored += 1
    return restored


def audit(folder, shop, books):
    faults = []
    checked = functools.partial(must, faults)
    processes.wait_for(lambda: not processes.leftovers(folder), 900)
    recover(repositories(shop), checked)
    processes.wait_for(lambda: not processes.leftovers(folder), 900)
    dependencies = [
        path for path in folder.glob("work/shop.worktrees/*/node_modules/**/*") if not path.is_dir()
    ]
    faults += [f"{path} is shared" for path in dependencies if path.lstat().st_nlink > 1 or path.is_symlink()]
    restored = restore_all(repositories(shop), checked, faults)
    expected, lost = ledger.audit(books, folder / "work")
    evidence = {
        "writes audited": expected,
        "rescues restored": restored,
        "dependency files": len(dependencies),
    }
    faults += [f"nothing to examine: {name}" for name, number in evidence.items() if not number]
    return {**evidence, "writes lost": len(lost)}, faults + lost


def break_rescues():
    """The mistake that the ledger must notice: ignored files are taken for something that can be rebuilt."""
    sound = rebuildable.sift

    def sift(*args):
        sifted = sound(*args)
        dropped = [name for name in sifted.unique if name.startswith(".env")]
        return sifted._replace(rebuildable=sifted.rebuildable + dropped)

    rebuildable.sift = sift


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--agents", type=int, default=32)
    parser.add_argument("--operations", type=int, default=2000)
    parser.add_argument(
        "--kill-rate", type=float, default=0.2, help="the share of commands marked for SIGKILL"
    )
    parser.add_argument(
        "--confine",
        action=argparse.BooleanOptionalAction,
        default=native.CAN_CONFINE,
        help="one agent in four works confined; the default on Linux",
    )
    parser.add_argument("--break-rescues", action="store_true", help="show that the ledger notices a loss")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="wtsafe-soak-")).resolve()
    sandbox.enter(folder)
    load_for_forks()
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
