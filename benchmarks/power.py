"""The soak's power cuts: copy a disk at random moments of a command, then recover and audit each copy."""

import argparse
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import fleet, images, ledger
from benchmarks.agent import STEPS, Agent, wtsafe
from tests.support import processes, sandbox
from tests.support.repos import Repo, run
from wtsafe.system import disk

COMMANDS = ("remove", "restore", "carry", "repair", "land", "create")
CUTS_A_ROUND = 5
# What a ready tree must have, and what that starts with.
_WHOLE = {"package.json": "{", "node_modules/greet/index.js": "module.exports", ".env.setup": "2"}


class Machine:
    """A folder with a home, a disk's image and the place where that is mounted."""

    def __init__(self, folder, options):
        self.folder, self.options = folder, options
        self.image, self.disk = folder / "disk.img", folder / "disk"
        self.shop = Repo(self.disk / "work/shop")
        self.tally, self.faults = Counter(), []

    def template(self, *, large):
        """An image with a repository and a filled store. A `large` one has a submodule, LFS and more."""
        template = self.folder / f"template-{large}.img"
        if not template.exists():
            images.make(template)
            with images.mounted(template, self.disk):
                spares = 0 if self.options.no_syncs else 1
                fleet.build(self.disk, agents=1, large=large, spares=spares)
                self.wait_for_background()
                # Unmounting writes nothing while another mount namespace has the disk too.
                run("sync", "--file-system", self.disk)
        return template

    def wait_for_background(self):
        processes.wait_for(lambda: not processes.leftovers(self.folder), 900)

    def play(self, number):
        """One round: an agent works, one command runs under the cuts, and each cut is audited."""
        seed = f"{self.options.seed}/{number}"
        chance = random.Random(seed)
        command = COMMANDS[number % len(COMMANDS)]
        large = number // len(COMMANDS) % 4 == 3
        books, cuts = self.folder / f"books-{number}", self.folder / f"cuts-{number}"
        books.mkdir()
        cuts.mkdir()
        images.copy(self.template(large=large), self.image)
        # Without it, ext4 starts writing a file that is renamed over another. Other filesystems don't.
        options = ["noauto_da_alloc"] if chance.random() < 0.5 else []
        with images.mounted(self.image, self.disk, *options):
            agent = Agent(0, seed, self.shop, books, kill_rate=0, large=large, synced=True)
            args = getattr(self, f"before_{command}")(agent)
            self.wait_for_background()
            run("sync", "--file-system", self.disk)
            # Git syncs no commit, so until wtsafe has, a cut can break the repository without any help.
            late_commit = command in ("remove", "land") and chance.random() < 0.5
            cutter = Cutter(self, cuts, chance, after_first_sync=late_commit)
            if late_commit:
                agent.commit_unsynced("first")
            status, _, errors = wtsafe(args, self.shop, around=cutter)
            if status:
                self.faults.append(f"round {number}: wtsafe {' '.join(args)} exited {status}\n{errors}")
            self.wait_for_background()
        self.faults += agent.faults
        for image in sorted(cuts.glob("*.img")):
            with images.mounted(image, self.disk):
                faults = self.audit(books, args)
                self.wait_for_background()
            self.tally.update(["power cuts", f"cuts in {command}"])
            self.faults += [
                f"round {number} ({' '.join(args)}), cut {image.stem}: {fault}" for fault in faults
            ]
            if not faults:
                image.unlink()

    # Each of these sets the scene, and returns the command to cut.

    def before_create(self, agent):
        if agent.chance.random() < 0.3:
            shutil.rmtree(self.disk / "work/shop.worktrees/.wtsafe/spares", ignore_errors=True)
            if agent.chance.random() < 0.5:
                shutil.rmtree(self.disk / "work/shop.worktrees/.wtsafe/store")
        self.work(agent, 2)
        return ["create", "second"]

    def before_remove(self, agent):
        self.work(agent, 8)
        return ["remove", "first", "--force"]

    def before_restore(self, agent):
        assert wtsafe(self.before_remove(agent), self.shop)[0] == 0
        return ["restore", "first"]

    def before_carry(self, agent):
        self.work_in_shared_checkout(agent)
        return ["create", "carried", "--carry"]

    def before_repair(self, agent):
        self.shop.try_git("switch", "-qc", "drift")
        agent.ledger.write(self.shop / "drift.txt")
        self.shop.commit({})
        self.work_in_shared_checkout(agent)
        return ["watchdog", "run"]

    def before_land(self, agent):
        self.work(agent, 4)
        tree = agent.trees["first"]
        agent.ledger.write(tree / "a0.txt", append=True)
        tree.commit({})
        if agent.chance.random() < 0.6:
            agent.ledger.write(self.shop / "news.txt")
            self.shop.commit({})
        return ["land", "first", *agent.chance.choice([[], ["--remove"], ["--remove", "--squash"]])]

    def work(self, agent, steps):
        agent.trees["first"] = Repo(self.disk / "work/shop.worktrees/first")
        for _ in range(steps):
            agent.chance.choice([agent.edit, agent.edit, agent.commit, agent.tinker])("first")

    def work_in_shared_checkout(self, agent):
        for name in ("shared-a0.txt", "stray.txt", "staged.txt", ".env-shared"):
            agent.ledger.write(self.shop / name, append=True)
        self.shop.git("add", "staged.txt")

    def audit(self, books, args):
        faults = []

        def must(repo, *args):
            return fleet.must(faults, repo, *args)

        try:
            # Before any recovery, which is when an orchestrator would believe it.
            trees = must(self.shop, "list").get("trees", ())
            faults += [fault for tree in trees if tree["state"] == "ready" for fault in self.damage(tree)]
            self.tally["trees that were not trusted"] += sum(tree["state"] != "ready" for tree in trees)
            # As git's own message says to, after a crash.
            for lock in self.disk.glob("work/**/.git/**/*.lock"):
                if "wtsafe" not in str(lock.relative_to(self.disk)):
                    lock.unlink()
            repositories = fleet.repositories(self.shop)
            fleet.recover(repositories, must)
            if args[0] == "land" and self.shop.try_git("rev-parse", "--verify", "first").returncode == 0:
                must(self.shop, *args)
            for tree in must(self.shop, "list").get("trees", ()):
                faults += self.damage(tree) if tree["state"] == "ready" else [f"{tree} is not ready"]
            faults += [f"{path} is empty" for path in _blank_files(self.shop.path)]
            if args[0] == "land" and (status := self.shop.git("status", "--short", "--ignore-submodules")):
                faults.append(f"the shared checkout has changes:\n{status}")
            self.tally["rescues restored"] += fleet.restore_all(repositories, must, faults)
        except (AssertionError, KeyError) as error:
            faults.append(f"the recovery failed: {error!r}")
        expected, lost = ledger.audit(books, self.disk / "work")
        self.tally.update({"writes audited": expected, "writes lost": len(lost)})
        return faults + lost

    def damage(self, tree):
        """What is wrong with a tree that is said to be ready."""
        self.tally["ready trees examined"] += 1
        top = Repo(tree["path"])
        wrong = [f"{path} is empty" for path in _blank_files(top.path)]
        for name, start in _WHOLE.items():
            if not ((top / name).is_file() and (top / name).read_text().startswith(start)):
                wrong.append(f"{name} is not whole")
        if (status := top.try_git("--no-optional-locks", "status")).returncode:
            wrong.append(status.stderr)
        self.tally["ready trees that were not"] += bool(wrong)
        return [f"NOT READY {top}: {wrong}"] if wrong else []


class Cutter:
    """Runs in the command's process. It cuts before random steps, at a random time, and at the end."""

    def __init__(self, machine, folder, chance, *, after_first_sync):
        self.machine, self.folder, self.chance = machine, folder, chance
        self.armed = not after_first_sync
        self.busy = threading.Lock()

    def __call__(self, command):
        # A rehearsal would cost as much again. So each step is as likely to replace an earlier choice as in
        # reservoir sampling, which needs no count of the steps.
        steps, places = itertools.count(1), CUTS_A_ROUND - 2
        stamp = self.machine.shop / ".git/wtsafe/synced"

        def before_step(event, args):
            if event not in STEPS or self.busy.locked() or not processes.writes(event, args):
                return
            if str(args[0]).startswith(tempfile.gettempdir()):
                return
            self.armed = self.armed or stamp.exists()
            if not self.armed:
                return
            step = next(steps)
            place = step - 1 if step <= places else self.chance.randrange(step)
            if place < places:
                self.cut(f"step-{place}")

        if not self.armed:
            stamp.unlink(missing_ok=True)
        sys.addaudithook(before_step)
        timer = threading.Timer(self.chance.uniform(0, 1.5), lambda: self.armed and self.cut("timed"))
        timer.start()
        status = command()
        timer.cancel()
        self.cut("end")
        return status

    def cut(self, name):
        with self.busy:
            commit = self.chance.random() < 0.8
            images.cut(self.machine.image, self.machine.disk, self.folder / f"{name}.img", commit=commit)


def _blank_files(top):
    """No file of this repository is empty, unless a cut has made it so."""
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (Path(folder, name) for name in names if not Path(folder, name).read_bytes().strip(b"\0"))


def turn_syncs_off():
    """In this process and its forks. wtsafe itself has no such switch."""
    os.environ["GIT_TEST_FSYNC"] = "0"
    disk._fsync = lambda descriptor: None
    disk._syncfs = lambda descriptor: True


def play_share(options, job):
    """Play every `jobs`th round, until this job has made its share of the cuts."""
    folder = Path(tempfile.mkdtemp(prefix="wtsafe-cuts-", dir=options.dir)).resolve()
    sandbox.enter(folder)
    tempfile.tempdir = None
    machine = Machine(folder, options)
    if options.no_syncs:
        turn_syncs_off()
    # So that the disk is unmounted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for number in itertools.count(options.first_round + job, options.jobs):
            if machine.tally["power cuts"] * options.jobs >= options.cuts:
                break
            known = len(machine.faults)
            machine.play(number)
            for fault in machine.faults[known:]:
                print(fault, file=sys.stderr, flush=True)
    finally:
        processes.end_leftovers(folder)
        if not (machine.faults and options.keep):
            shutil.rmtree(folder)
    return machine.tally, machine.faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cuts", type=int, default=200, help="at least this many")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--dir", default="/dev/shm", help="where the images go")
    parser.add_argument("--keep", action="store_true", help="keep the images whose audit failed")
    parser.add_argument("--no-syncs", action="store_true", help="show that the audit notices a loss")
    options = parser.parse_args()
    began = time.monotonic()
    fleet.load_for_forks()
    with ProcessPoolExecutor(options.jobs) as pool:
        shares = list(pool.map(play_share, [options] * options.jobs, range(options.jobs)))
    tally = Counter()
    for share, _ in shares:
        tally.update(share)
    for name, number in (*sorted(tally.items()), ("seconds", round(time.monotonic() - began))):
        print(f"{number:6}  {name}")
    faults = [fault for _, found in shares for fault in found]
    faults += [f"no {name}" for name in ("writes audited", "ready trees examined") if not tally[name]]
    if faults:
        sys.exit(f"FAILED with {len(faults)} faults. The last:\n{faults[-1]}")
    print(f"seed {options.seed}: passed")


if __name__ == "__main__":
    main()
