"""Many trees in one repository."""

import json

import wtsafe
from benchmarks.timing import (
    ADD,
    creating,
    few,
    headline,
    interleave,
    names,
    report,
    shell,
    stocked_web_app,
    timed,
    web_app,
)
from tests.support.repos import Repo

AT_ONCE = 4


def case_burst(folder, rounds):
    ours, plain = stocked_web_app(folder, spares=0), web_app(folder)
    # Simultaneous adds can fail, which is not what is measured here.
    install = f'{ADD} || git worktree add -qf --detach "../plain/$1"; cd "../plain/$1"; npm ci'
    contenders = {
        "ours": creating(ours, ["store"], copies=AT_ONCE),
        "install": shell(install, plain, AT_ONCE),
    }
    medians = interleave(few(rounds), contenders)
    baseline = f"{AT_ONCE} x (add + npm ci)"
    report(f"{AT_ONCE} at once, store filled", medians["ours"], baseline, medians["install"], 1 / 6)


@headline
def case_list(folder, rounds):
    repo = web_app(folder)
    for number in range(100):
        tree = Repo(wtsafe.create(f"t{number}", repo=repo, deps="none").path)
        tree.write({f"src/own{number}.ts": "", "src/math.ts": "// edited\n"})
        tree.git("add", f"src/own{number}.ts")
        tree.git("commit", "-qm", "work")
    repo.commit({"news.txt": ""})
    loop = shell('for tree in ../shop.worktrees/*; do git -C "$tree" status; done', repo)
    loop()  # which refreshes every index, for both contenders
    medians = interleave(rounds * 3, {"ours": shell("wtsafe list", repo), "loop": loop})
    report("list, 100 trees", medians["ours"], "loop of git status", medians["loop"], 0.6)


def landed_trees(folder, count):
    """A small repository whose trees have one commit each, all merged."""
    repo = Repo.init(folder / "shop")
    branches = [f"t{number}" for number in range(count)]
    for branch in branches:
        Repo(wtsafe.create(branch, repo=repo).path).commit({f"{branch}.txt": branch})
        repo.git("-c", "core.hooksPath=/dev/null", "merge", "-q", "--no-edit", "--no-ff", branch)
    return repo


@headline
def case_gc(folder, rounds):
    def collecting(count):
        def sample():
            repo = landed_trees(folder / next(names), count)
            elapsed, (output,) = timed("wtsafe gc --landed --json", repo)
            removed = [each for each in json.loads(output)["decisions"] if each["action"] == "removed"]
            assert sum(each["kind"] == "tree" for each in removed) == count, output
            return elapsed

        return sample

    medians = interleave(few(rounds), {count: collecting(count) for count in (20, 200)})
    report("gc, 200 landed trees", medians[200], "gc, 20 landed trees", medians[20], 10)
