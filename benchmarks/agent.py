"""One scripted agent of the soak: what it does, and how its wtsafe commands are run and killed."""

import contextlib
import itertools
import json
import os
import random
import signal
import sys
import tempfile
import threading
import traceback
from collections import Counter
from pathlib import Path

from benchmarks.ledger import Ledger
from tests.support import payloads
from tests.support.repos import Repo
from wtsafe.cli.main import main

COMPLETE = ("package.json", "node_modules/greet/index.js", "lib/lib.txt", "inner/inner.txt", ".env.setup")
STEPS = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir"}
_HUNG_SECONDS = 900


def wtsafe(args, cwd, chance=None, around=lambda command: command()):
    """Run the command line in a fork, which spares it the imports. With `chance`, it may get SIGKILL.

    `around` is called in the fork, to run the command.
    Returns its status (negative for a signal), its JSON, and its stderr.
    """
    step, delay = (chance.randint(1, 60), None) if chance else (0, None)
    if chance and chance.random() < 0.4:
        step, delay = 0, chance.uniform(0, 3)
    whole_group = bool(chance) and chance.random() < 0.5
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        pid = os.fork()
        if pid == 0:
            os.setsid()
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            os.chdir(cwd)
            signal.alarm(_HUNG_SECONDS)
            _doom(step, delay, whole_group)
            try:
                os._exit(around(lambda: main([*map(str, args), "--json"])))
            except BaseException:
                traceback.print_exc()
                os._exit(70)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        out.seek(0)
        err.seek(0)
        printed = out.read()
        return (
            status,
            json.loads(printed) if printed and status >= 0 else {},
            err.read().decode(errors="replace"),
        )


def _doom(step, delay, whole_group):
    me, steps = os.getpid(), itertools.count(1)

    def die():
        (os.killpg if whole_group else os.kill)(me, signal.SIGKILL)

    if delay is not None:
        threading.Timer(delay, die).start()
    if step:
        sys.addaudithook(lambda event, _: event in STEPS and next(steps) == step and die())


class Agent:
    def __init__(self, number, seed, shop, books, kill_rate, *, large=True, synced=False):
        self.name = f"a{number}"
        self.chance = random.Random(f"{seed}/{number}")
        self.shop, self.kill_rate = shop, kill_rate
        self.ledger = Ledger(books, self.name, synced=synced)
        self.large = large  # see `fleet.build`
        self.repositories = ["lib", "inner"] if large else []
        self.serial = itertools.count()
        self.trees, self.removed = {}, []
        self.tally, self.faults = Counter(), []

    def live(self, operations):
        anywhere = {
            self.create: 3,
            self.restore: 8,
            self.blunder: 8,
            self.watchdog: 4,
            self.gc: 2,
            self.carry: 2,
        }
        in_tree = {
            self.edit: 32,
            self.tinker: 10,
            self.commit: 14,
            self.land: 7,
            self.batch: 3,
            self.sync: 6,
            self.discard: 3,
            self.remove: 9,
            self.detach: 1,
            self.again: 3,
        }
        for _ in range(operations):
            self.trees = {branch: tree for branch, tree in self.trees.items() if (tree / ".git").exists()}
            choices = anywhere | (in_tree if self.trees else {self.create: 60})
            (action,) = self.chance.choices(list(choices), list(choices.values()))
            self.tally["operations"] += 1
            action(*([self.chance.choice(sorted(self.trees))] if action in in_tree else []))

    def run(self, *args):
        """A wtsafe command. After a kill the agent usually runs it again, and sometimes walks away."""
        while True:
            doomed = self.chance.random() < self.kill_rate
            status, result, errors = self.call(args, self.chance if doomed else None)
            self.tally["commands"] += 1
            if status != -signal.SIGKILL:
                break
            self.tally["kills"] += 1
            if self.chance.random() < 0.25:
                return None
        error = result.get("error", {})
        self.tally[f"{args[0]}: {error.get('code', f'exit {status}')}"] += 1
        self.count_outcomes(result)
        # A refusal is wtsafe doing its job. A crash, a hang or a failed system call is not.
        if status not in (0, 1, 3) or (status == 1 and error and error["code"] not in _EXPECTED):
            self.faults.append(f"{self.name}: wtsafe {' '.join(map(str, args))} exited {status}\n{errors}")
        return result if status == 0 else None

    def call(self, args, chance):
        return wtsafe(args, self.shop, chance)

    def count_outcomes(self, result):
        """An exit status doesn't tell whether the risky part was reached."""
        findings = [finding for repo in result.get("repositories", ()) for finding in repo["findings"]]
        self.tally["shared checkouts put back"] += sum(
            (finding["kind"], finding["action"]) == ("drift", "repaired") for finding in findings
        )
        for landing in result.get("results", ()):
            self.tally["trees synced"] += landing.get("outcome") == "synced"
            self.tally["checks failed"] += landing.get("outcome") == "check_failed"
            self.tally["landings with new commits"] += (
                landing.get("outcome") == "landed" and not landing["detail"]
            )
            if "could not fetch" in landing.get("detail", ""):
                self.faults.append(f"{self.name}: the remote is there, yet {landing}")
        self.faults += [
            f"{self.name}: {text}" for text in result.get("warnings", ()) if "could not fetch" in text
        ]

    def fresh(self, kind):
        return f"{kind}-{self.name}-{next(self.serial)}"

    def receive(self, result, needs=COMPLETE):
        if result:
            tree = Repo(result["path"])
            lacking = [name for name in needs if not (tree / name).exists()]
            if lacking and (tree / ".git").exists():
                self.faults.append(f"{self.name}: {tree} was handed out without {lacking}")
            self.tally["trees handed out"] += 1
            self.trees[result["branch"]] = tree

    def create(self):
        self.receive(self.run("create", self.fresh("work"), "--owner", self.name))

    def again(self, branch):
        self.receive(self.run("create", branch, "--owner", self.name))

    def carry(self):
        self.receive(self.run("create", self.fresh("carried"), "--carry", "--owner", self.name))

    def edit(self, branch):
        tree = self.trees[branch]
        where = self.chance.choice([".", ".", ".", *self.repositories])
        name = self.chance.choice(
            [self.fresh("new"), self.fresh(".env"), f"{self.name}.txt", f".env-{self.name}"]
        )
        if (
            self.ledger.write(tree / where / name, append=self.chance.random() < 0.5)
            and self.chance.random() < 0.3
        ):
            git_in(tree / where, "add", name)

    def commit(self, branch):
        folder = self.trees[branch] / self.chance.choice([".", ".", ".", ".", *self.repositories])
        if self.ledger.write(folder / self.fresh("new")):
            git_in(folder, "add", "-A", "--", ".", ":!lib")
            git_in(folder, "commit", "-qm", self.fresh("commit"))

    def commit_unsynced(self, branch):
        """Commit a file that is on disk, with a git that syncs nothing, as by default."""
        name = self.fresh("new")
        self.ledger.write(self.trees[branch] / name)
        git_in(self.trees[branch], "add", name)
        git_in(self.trees[branch], "commit", "-qm", self.fresh("commit"))

    def tinker(self, branch):
        """Work where a rescue could overlook it: in dependencies, in a clone of the agent's own, or in LFS."""
        tree = self.trees[branch]
        kind = self.chance.choice(["patch", "new file", "clone", *(["LFS", "LFS"] if self.large else [])])
        self.tally[f"writes: {kind}"] += 1
        if kind == "patch":
            if (tree / "node_modules/greet/index.js").exists():
                self.ledger.write(tree / "node_modules/greet/index.js", append=True)
        elif kind == "new file":
            self.ledger.write(
                tree / self.chance.choice(["node_modules", "node_modules/greet"]) / self.fresh("new")
            )
        elif kind == "clone":
            clone = tree / self.chance.choice([".", "node_modules"]) / self.fresh("clone")
            with contextlib.suppress(FileNotFoundError):
                clone.mkdir()
            if (
                self.ledger.write(clone / "committed")
                and git_in(clone, "init", "-q", "--template=").returncode == 0
            ):
                git_in(clone, "add", "-A")
                # From here on, only the clone's commit has it.
                if git_in(clone, "commit", "-qm", "own").returncode == 0:
                    git_in(clone, "rm", "-q", "committed")
        else:
            name = f"{self.fresh('asset')}.bin"
            if self.ledger.write(tree / name) and git_in(tree, "add", name).returncode == 0:
                step = self.chance.choice(["stage", "commit", "edit again"])
                if step == "commit":
                    git_in(tree, "commit", "-qm", self.fresh("commit"), "--", name)
                elif step == "edit again":
                    self.ledger.write(tree / name, append=True)

    def detach(self, branch):
        git_in(self.trees[branch], "switch", "-q", "--detach")
        self.commit(branch)
        self.remove(branch, force=True)

    def land(self, branch):
        options = self.chance.choice(
            [[], [], ["--squash"], ["--push"], ["--remove"], ["--check", "test -d lib"]]
        )
        self.run("land", branch, "--owner", self.name, *options)

    def batch(self, branch):
        """All agents give the same check, so those that wait at the same time share a run."""
        others = self.batch_mates()
        # It fails for the branches of one agent in ten.
        check = "case $WTSAFE_BRANCHES in *1-*) exit 1 ;; esac"
        self.run("land", branch, *others, "--batch", "--check", check, "--owner", self.name)

    def batch_mates(self):
        return self.chance.sample(sorted(self.trees), min(2, len(self.trees)))

    def sync(self, branch):
        self.run("sync", branch, "--owner", self.name)

    def discard(self, branch):
        """Throw work away as an agent tool would: after asking the hook, whose checkpoint must hold it."""
        self.edit(branch)
        tree = self.trees[branch]
        call = payloads.shell("claude", "git reset --hard && git clean -fd", str(tree))
        answer = self.shop.wtsafe("hook", "claude", input=json.dumps({**call, "session_id": self.name}))
        # Any other answer is a denial, or says that no checkpoint was taken.
        if json.loads(answer.stdout) == {} and git_in(tree, "reset", "--hard").returncode == 0:
            git_in(tree, "clean", "-fd")
            self.tally["discards after a checkpoint"] += 1

    def remove(self, branch, force=False):
        self.removed.append(branch)
        force = force or self.chance.random() < 0.7
        self.run("remove", branch, "--owner", self.name, *(["--force"] if force else []))

    def restore(self):
        if not self.removed:
            return self.create()
        branch = self.removed.pop(self.chance.randrange(len(self.removed)))
        # A restore brings back what the tree had, which after a killed removal may lack the nested tree.
        return self.receive(self.run("restore", branch, "--owner", self.name), COMPLETE[:3])

    def gc(self):
        self.run("gc", *self.chance.choice([["--idle", "30s"], ["--landed"]]))

    def watchdog(self):
        self.run("watchdog", "run")

    def blunder(self):
        """The usual mistakes in a shared checkout."""
        shared = self.shop / self.chance.choice([".", ".", "inner"])
        name = self.chance.choice([self.fresh("stray"), self.fresh(".env"), f"shared-{self.name}.txt"])
        self.ledger.write(shared / name, append=self.chance.random() < 0.5)
        mistake = self.chance.choice(["edit", "switch", "stage", "commit"])
        if mistake == "switch":
            git_in(shared, "checkout", "-qb", self.fresh("drift"))
        elif mistake != "edit":
            git_in(shared, "add", name)
        if (
            mistake == "commit"
            and git_in(shared, "commit", "--allow-empty", "--no-verify", "-m", "x").returncode == 0
        ):
            self.faults.append(f"{self.name}: the guard let a commit through in {shared}")


_EXPECTED = ("no_rescue", "changed_meanwhile")


def git_in(folder, *args):
    # By -C, since the folder may have gone.
    return Repo(Path("/")).try_git("-C", folder, *args)
