"""What the cases of `benchmarks/run` share: repositories, whole-process samples, and reporting."""

import functools
import itertools
import json
import os
import resource
import statistics
import subprocess
import time

from tests.support import processes
from tests.support.repos import Repo

ADD = 'git worktree add -q -b "$1" "../plain/$1"'
ADD_AND_INSTALL = f'{ADD}; cd "../plain/$1"; npm ci'
# The report is the table of docs/performance.md.
TABLE_HEAD = """\
| Case | What | wtsafe | Baseline | Its time | Ratio | Target |
|---|---|--:|---|--:|--:|--:|"""

clock = time.perf_counter  # `--cpu` makes it `children_cpu`
running_case = ""
names = (f"b{number}" for number in itertools.count())


def headline(case):
    """Marks a case that `--quick` runs."""
    case.is_headline = True
    return case


def few(rounds):
    """The rounds of a sample that takes many seconds, and so varies little."""
    return max(1, rounds // 3)


def several(rounds):
    """The rounds of a brief sample that takes long to set up."""
    return max(3, rounds)


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sources(count):
    return {
        f"src/generated/m{number // 100}/f{number}.ts": f"export const value{number} = {number};\n" * 20
        for number in range(count)
    }


def web_app(folder):
    repo = Repo.from_fixture("web-app", folder / "shop")
    repo.commit(sources(5000))
    return repo


def stocked_web_app(folder, *, spares):
    """The web-app with its store filled, and a tree `first`. Cases share it, since an install takes long."""
    repo = _stocked(folder.parent / "stocked")
    repo.configure(f"[deps]\nspares = {spares}")
    if spares:
        repo.wtsafe("warm")
    return repo


@functools.cache
def _stocked(folder):
    repo = web_app(folder)
    repo.wtsafe("create", "first")
    return repo


def settle():
    """Background work and dirty pages belong to no sample."""
    wait_for_background_work()
    os.sync()


def wait_for_background_work():
    while running := processes.leftovers(os.environ[processes.MARK]):
        processes.wait_for(lambda: all(processes.is_gone(each.pid) for each in running), 1800)


def timed(script, cwd, copies=1):
    """Seconds for `copies` of a shell line at once. In it, $1 is a name that is never used again."""
    settle()
    began = clock()
    options = {"cwd": cwd, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    children = [subprocess.Popen(["sh", "-ec", script, "sh", next(names)], **options) for _ in range(copies)]
    outputs = [child.communicate()[0] for child in children]
    elapsed = clock() - began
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


def report(what, ours, baseline, theirs, limit=None):
    ratio = ours / theirs
    target = f"{limit:.3g}{_verdict(ratio, limit)}" if limit else ""
    _row(what, _duration(ours), baseline, _duration(theirs), f"{ratio:.3g}", target)


def report_size(what, size, limit=None):
    """`size` is in bytes, and `limit` in MB."""
    target = f"{limit} MB{_verdict(size / 1e6, limit)}" if limit else ""
    _row(what, f"{size / 1e6:.0f} MB", "", "", "", target)


def _verdict(figure, limit):
    return "" if figure <= limit else ", **missed**"


def _duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _row(*cells):
    print(f"| `{running_case}` | {' | '.join(cells)} |", flush=True)
