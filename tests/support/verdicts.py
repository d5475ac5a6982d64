"""Two projects in which another checkout's node_modules gives the wrong verdict, with real vitest and tsc.

False red: vitest runs first whatever failed last time, so a donor's failure reorders an intact suite.
Empty build: tsc finds the donor's record of its build, and writes nothing.
"""

import shutil

from tests.support.repos import FIXTURES, Repo, run

TEST = "node_modules/.bin/vitest run --no-file-parallelism"
BREAK = "echo 'test(\"broken\", () => expect(1).toBe(2));' >> b-reads.test.js"
BUILD = "node_modules/.bin/tsc"
BUILT = ["add.js", "index.js"]


def false_red_repo(path):
    return _repo("false-red", path)


def empty_build_repo(path):
    return _repo("empty-build", path)


def _repo(name, path):
    shutil.copytree(FIXTURES / "verdicts" / name, path)
    common = (".gitignore", "package.json", "package-lock.json")
    return Repo.init(path, files={file: (FIXTURES / "verdicts" / file).read_bytes() for file in common})


def run_suite(checkout):
    """Only a checkout's first run can be wrong."""
    return run("sh", "-c", TEST, cwd=checkout, check=False)


def fail_suite(donor):
    """Break the donor's second test file, and have vitest record that."""
    run("sh", "-c", BREAK, cwd=donor)
    done = run_suite(donor)
    assert done.returncode == 1 and "broken" in done.stderr, done.stderr


def build(checkout):
    """Run tsc, which must succeed. Returns the names in `dist`."""
    run("sh", "-c", BUILD, cwd=checkout)
    return sorted(path.name for path in (checkout / "dist").glob("*"))


def plain_copy(donor, path):
    """A fresh worktree of the donor's HEAD, given `cp -a` of its node_modules."""
    Repo(donor).git("worktree", "add", "-q", "--detach", path)
    run("cp", "-a", donor / "node_modules", path / "node_modules")
    return Repo(path)
