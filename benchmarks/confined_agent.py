"""An agent of the soak that does the work in its trees under `exec --confine`."""

import shlex

from benchmarks.agent import Agent, git_in, wtsafe

_FROM_INSIDE = ("land", "sync", "remove")


class ConfinedAgent(Agent):
    def prefix(self, branch):
        """Empty for a tree that `exec` would refuse, so that such a tree still gets removed."""
        tree = self.trees.get(branch)
        if tree is None or git_in(tree, "symbolic-ref", "-q", "HEAD").returncode:
            return []
        return ["exec", "--confine", branch, "--owner", self.name, "--"]

    def call(self, args, chance):
        """A kill hits the parent, which takes the command and the process that serves it along."""
        prefix = self.prefix(args[1]) if args[0] in _FROM_INSIDE else []
        if not prefix:
            return super().call(args, chance)
        self.tally["commands from inside a confinement"] += 1
        return self.checked(args[1], super().call([*prefix, "wtsafe", *args], chance))

    def script(self, branch, lines):
        """Whether the shell lines succeeded. They are never killed, since git would leave its lock files."""
        if not (prefix := self.prefix(branch)):
            return False
        # What they print is no JSON.
        outcome = wtsafe([*prefix, "sh", "-ec", f"exec >&2; {lines}"], self.shop)
        return self.checked(branch, outcome)[0] == 0

    def checked(self, branch, outcome):
        """`exec` has no JSON, so its own failures show only in its words."""
        errors = outcome[2]
        broken = any(text in errors for text in ("Traceback", "could not be set up:", "can't be confined"))
        if broken and (self.trees[branch] / ".git").exists():
            self.faults.append(f"{self.name}: confining {branch} failed\n{errors}")
        return outcome

    def batch_mates(self):
        """Its other trees were made outside, and are not this confinement's."""
        return []

    def commit(self, branch):
        if not self.prefix(branch):
            return super().commit(branch)
        where = self.chance.choice([".", ".", ".", ".", *self.repositories])
        if self.ledger.write(self.trees[branch] / where / self.fresh("new")):
            lines = f"cd {where}; git add -A -- . ':!lib'; git commit -qm {self.fresh('commit')}"
            self.tally["confined commits"] += self.script(branch, lines)
        return None

    def tinker(self, branch):
        """Half the time, leave a write in the private stash and nowhere else."""
        if self.chance.random() < 0.5:
            super().tinker(branch)
        elif self.ledger.write(self.trees[branch] / (name := self.fresh("new"))):
            self.tally["private stashes"] += self.script(branch, f"git stash push -qu -- {name}")

    def blunder(self):
        if not self.trees:
            return self.create()
        branch = self.chance.choice(sorted(self.trees))
        stray = shlex.quote(str(self.shop / self.chance.choice([".", "inner"]) / self.fresh("stray")))
        passed = self.trees[branch] / self.fresh("passed")
        lines = f"if touch {stray}; then touch {passed.name}; exit 1; fi"
        self.tally["writes stopped by a confinement"] += self.script(branch, lines)
        if passed.exists():
            self.faults.append(f"{self.name}: a confined command wrote {stray}")
        return None
