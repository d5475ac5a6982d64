"""Times wtsafe against its baselines: whole processes, interleaved, as ratios within one run.

A case is a function `case_NAME(folder, rounds)` in one of the files `speed_*.py` beside this one.
"""

import argparse
import contextlib
import importlib
import os
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks import images, timing
from tests.support import processes, sandbox


def every_case():
    cases = {}
    for file in sorted(Path(__file__).parent.glob("speed_*.py")):
        for name, case in vars(importlib.import_module(f"benchmarks.{file.stem}")).items():
            if name.startswith("case_"):
                cases[name.removeprefix("case_")] = case
    return cases


@contextlib.contextmanager
def in_image():
    """A new filesystem. Dropping it takes seconds, where deleting its millions of files can take many minutes."""
    with tempfile.TemporaryDirectory(prefix="wtsafe-bench-") as folder:
        image, scratch = Path(folder, "ext4.img"), Path(folder, "mounted").resolve()
        images.make_large(image)
        with images.mounted(image, scratch):
            yield scratch


@contextlib.contextmanager
def in_folder(parent):
    scratch = Path(tempfile.mkdtemp(prefix="wtsafe-bench-", dir=parent)).resolve()
    try:
        yield scratch
    finally:
        delete(scratch)


def delete(scratch):
    """Deleting mostly waits for the disk, so many `rm` at once finish long before one would."""
    for depth in (5, 4, 3, 1):
        paths = ["find", scratch, "-mindepth", str(depth), "-maxdepth", str(depth), "-print0"]
        listed = subprocess.run(paths, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["xargs", "-0", "-P32", "-n8", "rm", "-rf"], input=listed, check=True)
    scratch.rmdir()


def measure(cases, scratch, rounds):
    # Nothing is deleted between cases: ext4 is slow to allocate inodes beside freshly freed ones.
    print(timing.TABLE_HEAD, flush=True)
    took, failed = [], []
    for name, case in cases.items():
        began = time.monotonic()
        timing.running_case = name
        try:
            case(scratch / name, rounds)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        finally:
            # The refill after the last sample serves nobody.
            processes.end_leftovers(scratch)
        took.append(f"{name} {time.monotonic() - began:.0f}")
    print(f"\nSeconds for each case: {', '.join(took)}", flush=True)
    return failed


def main():
    cases = every_case()
    headlines = [name for name, case in cases.items() if hasattr(case, "is_headline")]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; default: all")
    parser.add_argument(
        "--quick", action="store_true", help=f"few rounds, and by default only {', '.join(headlines)}"
    )
    parser.add_argument(
        "--rounds", type=int, help="default: 3, or 1 with --quick; short cases take more, and long ones fewer"
    )
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a machine that is busy")
    parser.add_argument(
        "--dir", help="measure in this folder; default: in a new ext4 image, which needs root"
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.rounds is None:
        options.rounds = 1 if options.quick else 3
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.dir is None and (sys.platform != "linux" or os.geteuid() != 0):
        parser.error("mounting an image needs root on Linux. Name a folder with --dir")
    if options.dir is not None and not os.path.isdir(options.dir):
        parser.error(f"{options.dir} is not a folder")
    if options.cpu:
        timing.clock = timing.children_cpu

    chosen = {name: cases[name] for name in options.cases or (headlines if options.quick else cases)}
    began = time.monotonic()
    with in_image() if options.dir is None else in_folder(options.dir) as scratch:
        sandbox.enter(scratch)
        failed = measure(chosen, scratch, options.rounds)
        measured = time.monotonic()
    print(f"{measured - began:.0f} s to measure, and {time.monotonic() - measured:.0f} s to clean up")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
