"""Times wtsafe against its baselines: whole processes, interleaved, as ratios within one run.

A case is a function `case_NAME(folder, rounds)` in one of the files `speed_*.py` beside this one.
"""

import argparse
import importlib
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import timing
from tests.support import processes, sandbox


def every_case():
    cases = {}
    for file in sorted(Path(__file__).parent.glob("speed_*.py")):
        for name, case in vars(importlib.import_module(f"benchmarks.{file.stem}")).items():
            if name.startswith("case_"):
                cases[name.removeprefix("case_")] = case
    return cases


def delete(scratch):
    """Deleting mostly waits for the disk, so many `rm` at once finish long before one would."""
    trees = [
        *scratch.glob("*/*.worktrees/*"),
        *scratch.glob("*/*/*.worktrees/*"),
        *scratch.glob("*/*/plain/*"),
    ]
    for paths in (trees, scratch.glob("*/*"), [scratch]):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda path: subprocess.run(["rm", "-rf", path], check=True), paths))


def main():
    cases = every_case()
    headlines = [name for name, case in cases.items() if hasattr(case, "is_headline")]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; default: all")
    parser.add_argument(
        "--quick", action="store_true", help=f"few rounds, and by default only {', '.join(headlines)}"
    )
    parser.add_argument("--rounds", type=int, help="default: 3, or 1 with --quick; short cases take more")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a machine that is busy")
    parser.add_argument("--dir", help="a folder on the filesystem to measure, with 20 GB free")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.rounds is None:
        options.rounds = 1 if options.quick else 3
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.cpu:
        timing.clock = timing.children_cpu

    began = time.monotonic()
    scratch = Path(tempfile.mkdtemp(prefix="wtsafe-bench-", dir=options.dir)).resolve()
    sandbox.enter(scratch)
    # Nothing is deleted until the end: ext4 is slow to allocate inodes beside freshly freed ones.
    try:
        for name in dict.fromkeys(options.cases or (headlines if options.quick else cases)):
            cases[name](scratch / name, options.rounds)
    finally:
        processes.end_leftovers(scratch)
        measured = time.monotonic()
        delete(scratch)
    print(f"{measured - began:.0f} s to measure, and {time.monotonic() - measured:.0f} s to delete the files")


if __name__ == "__main__":
    main()
