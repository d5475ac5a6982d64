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
    agent1, agent2, agent3 = (Agent(shared, name) for name in ("agent1", "agent2", "agent3"))
    agent1.add_dependency("left")
    agent2.add_dependency("right")
    agent3.commit({"api.js": "one\n"})
    agent3.commit({"api.js": "one\ntwo\n"})
    agent4 = Agent(shared, "agent4", "agent3")
    agent4.commit({"api.js": "one\ntwo\nthree\n", "bug": ""})
    assert agent4.wtsafe("diff", "--name-only") == "api.js\nbug\n"

    # The second dependency conflicts with the first, until the hint is followed.
    agent1.wtsafe("land", "--push")
    trees = fleet(shared)
    assert "package.json" in trees["agent2"]["conflicts"]
    assert (trees["agent1"]["landed"], trees["agent4"]["parent"]) == (True, "agent3")
    hint = re.search(r"`(wtsafe sync.*?)`", agent2.wtsafe("land", "--push", status=1))[1]
    run("sh", "-c", hint, cwd=agent2.tree, env=agent2.env)
    assert npm.loads(agent2.tree, "left") == "left 1.0.0"
    agent2.wtsafe("land", "--push")

    # The child must wait for its parent, which is reviewed and squashed on the remote.
    assert "agent3's branch" in agent4.wtsafe("land", "--push", status=3)
    agent3.tree.git("push", "origin", "agent3")
    forge = clone_of(tmp_path / "origin.git", tmp_path / "forge")
    forge.git("merge", "--squash", "origin/agent3")
    forge.git("commit", "-m", "Add the API")
    forge.git("push", "origin", "main", ":agent3")

    # The child catches up, with a draft in its tree, and fails the check once.
    agent4.tree.write({"notes.txt": "draft\n"})
    agent4.wtsafe("sync")
    assert agent4.wtsafe("diff", "--name-only") == "api.js\nbug\nnotes.txt\n"
    assert "found a bug" in agent4.wtsafe("land", "--push", status=1)
    (agent4.tree / "bug").unlink()
    agent4.commit({})
    agent4.wtsafe("land", "--push")

    # Clean-up, with a server that was left running.
    with sleeper(agent4.tree):
        shared.wtsafe("remove", "agent4", "--stop", "--owner", "agent4")
    shared.wtsafe("gc", "--landed")
    assert (fleet(shared), shared.worktrees(), shared.status()) == ({}, [], "")
    assert shared.git("branch", "--format=%(refname:short)") == "main"
    assert shared.head() == Repo(tmp_path / "origin.git").head("main")
    assert (shared / "api.js").read_text() == "one\ntwo\nthree\n"
    assert (shared / "notes.txt").read_text() == "draft\n"
    assert not (shared / "bug").exists()
    npm.npm_ci(shared)
    assert [npm.loads(shared, name) for name in ("left", "right")] == ["left 1.0.0", "right 1.0.0"]
