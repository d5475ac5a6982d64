"""A team's whole day, through the installed command. Agents need no git beyond add, commit and push."""

import json
import re

import pytest

from tests.support import npm
from tests.support.processes import sleeper
from tests.support.repos import Repo, clone_of, clone_with_origin, run

CHECK = "node test.js"
TEST = """\
for (const name in require('./package.json').dependencies) require(name);
if (require('fs').existsSync('bug')) throw new Error('found a bug');
"""


class Agent:
    """Works inside its own tree, and so never names its branch."""

    def __init__(self, shared, name, *base):
        self.env = {"WTSAFE_OWNER": name}
        self.tree = Repo(shared.wtsafe("create", name, *base, env=self.env).stdout.strip())

    def wtsafe(self, *args, status=0):
        done = self.tree.wtsafe(*args, env=self.env, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def commit(self, files):
        self.tree.write(files)
        self.tree.git("add", "-A")
        self.tree.git("commit", "-m", "Work")

    def add_dependency(self, name):
        self.tree.write({f"vendor/{name}.tgz": npm.tarball(npm.package(name))})
        self.wtsafe("exec", "--", "npm", "install", f"./vendor/{name}.tgz")
        self.commit({})


def fleet(shared):
    return {tree["branch"]: tree for tree in json.loads(shared.wtsafe("list", "--json").stdout)["trees"]}


@pytest.mark.full
def test_a_day(tmp_path):
    config = f"[land]\ncheck = '{CHECK}'\n"
    shared = clone_with_origin(
        tmp_path / "shop", {**npm.npm_files(), "test.js": TEST, ".wtsafe.toml": config}
    )

    # Two agents each add a dependency. A third builds on the work of a fourth.
    ann, bob, cat = (Agent(shared, name) for name in ("ann", "bob", "cat"))
    ann.add_dependency("left")
    bob.add_dependency("right")
    cat.commit({"api.js": "one\n"})
    cat.commit({"api.js": "one\ntwo\n"})
    dan = Agent(shared, "dan", "cat")
    dan.commit({"api.js": "one\ntwo\nthree\n", "bug": ""})
    assert dan.wtsafe("diff", "--name-only") == "api.js\nbug\n"

    # The second dependency conflicts with the first, until the hint is followed.
    ann.wtsafe("land", "--push")
    trees = fleet(shared)
    assert "package.json" in trees["bob"]["conflicts"]
    assert (trees["ann"]["landed"], trees["dan"]["parent"]) == (True, "cat")
    hint = re.search(r"`(wtsafe sync.*?)`", bob.wtsafe("land", "--push", status=1))[1]
    run("sh", "-c", hint, cwd=bob.tree, env=bob.env)
    assert npm.loads(bob.tree, "left") == "left 1.0.0"
    bob.wtsafe("land", "--push")

    # The child must wait for its parent, which is reviewed and squashed on the remote.
    assert "cat's branch" in dan.wtsafe("land", "--push", status=3)
    cat.tree.git("push", "origin", "cat")
    forge = clone_of(tmp_path / "origin.git", tmp_path / "forge")
    forge.git("merge", "--squash", "origin/cat")
    forge.git("commit", "-m", "Add the API")
    forge.git("push", "origin", "main", ":cat")

    # The child catches up, with a draft in its tree, and fails the check once.
    dan.tree.write({"notes.txt": "draft\n"})
    dan.wtsafe("sync")
    assert dan.wtsafe("diff", "--name-only") == "api.js\nbug\nnotes.txt\n"
    assert "found a bug" in dan.wtsafe("land", "--push", status=1)
    (dan.tree / "bug").unlink()
    dan.commit({})
    dan.wtsafe("land", "--push")

    # Clean-up, with a server that was left running.
    with sleeper(dan.tree):
        shared.wtsafe("remove", "dan", "--stop", "--owner", "dan")
    shared.wtsafe("gc", "--landed")
    assert (fleet(shared), shared.worktrees(), shared.status()) == ({}, [], "")
    assert shared.git("branch", "--format=%(refname:short)") == "main"
    assert shared.head() == Repo(tmp_path / "origin.git").head("main")
    assert (shared / "api.js").read_text() == "one\ntwo\nthree\n"
    assert (shared / "notes.txt").read_text() == "draft\n"
    assert not (shared / "bug").exists()
    npm.npm_ci(shared)
    assert [npm.loads(shared, name) for name in ("left", "right")] == ["left 1.0.0", "right 1.0.0"]
