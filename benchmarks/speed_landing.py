"""The queue of landings."""

import subprocess
import time

from benchmarks.timing import few, interleave, names, report, settle
from tests.support.landing import work
from tests.support.repos import Repo

CALLERS = 16


def case_batch(folder, rounds):
    def landing(option):
        repo = Repo.init(folder / next(names) / "shop")
        branches = [f"agent{number}" for number in range(CALLERS)]
        for branch in branches:
            work(repo, branch)
        settle()
        began = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = ["wtsafe", "land", option, "--check", "sleep 5"]
        callers = [subprocess.Popen([*command, branch], cwd=repo, **quiet) for branch in branches]
        assert [caller.wait() for caller in callers] == [0] * CALLERS
        elapsed = time.perf_counter() - began
        assert len(list(repo.path.glob("agent*.txt"))) == CALLERS
        return elapsed

    contenders = {"batch": lambda: landing("--batch"), "one by one": lambda: landing("--no-batch")}
    medians = interleave(few(rounds), contenders)
    report(
        f"{CALLERS} callers, a 5-second check", medians["batch"], "--no-batch", medians["one by one"], 1 / 4
    )
