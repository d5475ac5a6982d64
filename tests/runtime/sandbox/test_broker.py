"""`wtsafe` from inside a confinement."""

import json
import shlex
import subprocess
import sys

import pytest

import wtsafe
from tests.support import payloads
from tests.support.confinement import READ_ONLY, confined, each_fails, hook, tree_of
from tests.support.repos import Repo
from wtsafe.cli import app, confined_rules
from wtsafe.layout import PrivateState
from wtsafe.project import Project
from wtsafe.state import confined as confined_state

pytestmark = pytest.mark.linux


@pytest.mark.repeats
@pytest.mark.parametrize(
    "line",
    [
        "remove --force other",
        "remove --force --takeover ../other",
        "land other",
        "land parked",
        "land mine other --batch",
        "sync other",
        "sync --all",
        "stop other",
        "deps sync other",
        "create other --takeover",
        "create new --carry",
        "env other --owner me --takeover",
        "gc",
        "--verbose gc",
        "-- gc",
        "doctor --fix",
        "guard uninstall",
        "override --reason x -- true",
    ],
)
def test_what_is_others_is_refused(repo, line, monkeypatch, capfd):
    mine = tree_of(repo, deps="none")
    tree_of(repo, "other", deps="none")
    repo.git("branch", "parked")
    private = PrivateState(repo / ".git/worktrees/mine")
    caller = confined_state.ConfinedCaller(private, mine.path)
    monkeypatch.setattr(confined_state, "caller", caller)
    monkeypatch.chdir(mine)
    assert confined_rules.run(caller, line.split()) == 3
    assert "you are confined" in capfd.readouterr().err
    assert len(repo.worktrees()) == 2


def test_every_rule_names_a_real_command_and_real_parameters():
    for name, allowance in confined_rules._ALLOWED.items():
        command = app.build(name.split()[:1])
        for word in name.split():
            command = command.commands[word]
        named = {*allowance.without, *filter(None, [allowance.own_trees, allowance.own_rescues])}
        assert named <= {parameter.name for parameter in command.params}, name


@pytest.mark.full
def test_set_up_and_check_are_confined(repo):
    attempt = f"touch ran; touch {repo}/oops"
    mine = tree_of(repo)
    repo.configure(f'[trees]\nsetup = ["{attempt} || git commit --allow-empty -m set-up"]\n')
    mine.commit({"a": "a"})
    done = confined(mine, f"wtsafe create sub; wtsafe land mine --check '{attempt}'", check=False)
    assert done.returncode != 0
    assert READ_ONLY in done.stdout
    assert repo.git("log", "-1", "--format=%s", "sub") == "set-up"
    assert repo.status() == ""
    assert not (repo / "a").exists()


@pytest.mark.full
def test_queries_see_the_real_world(repo):
    mine, other = tree_of(repo), tree_of(repo, "other")
    with subprocess.Popen(["sleep", "60"], cwd=other) as server:
        done = confined(mine, f"cd /; wtsafe list --repo {repo} | grep other")
        server.kill()
    assert "busy" in done.stdout
    confined(mine, "wtsafe --verbose guard status")
    missing = confined(mine, "wtsafe path nothing --json", check=False)
    assert (missing.returncode, json.loads(missing.stdout)["error"]["code"]) == (1, "no_tree")


@pytest.mark.full
def test_exec_from_inside_stays_inside(repo):
    mine = tree_of(repo)
    tree_of(repo, "other")
    script = each_fails(
        "wtsafe exec other -- touch oops", f"wtsafe exec --no-confine mine -- touch {repo}/oops"
    )
    done = confined(
        mine, f"{script}\nwtsafe exec --create sub -- sh -c 'touch a; wtsafe path; exit 7'", check=False
    )
    assert (done.returncode, done.stdout) == (7, f"{mine.path.with_name('sub')}\n")
    assert (mine.path.with_name("sub") / "a").exists()


@pytest.mark.full
def test_agent_hook_creates_trees_and_logs(repo):
    mine = tree_of(repo)
    create = {
        "hook_event_name": "WorktreeCreate",
        "name": "agent-a12345",
        "cwd": str(mine),
        "session_id": "s",
    }
    denied = hook(payloads.shell("claude", f"git -C {repo} checkout -b x", mine))
    pop = hook(payloads.shell("claude", "git stash pop", mine))
    script = f"{denied} | grep deny\n{each_fails(f'{pop} | grep deny')}\n"
    confined(mine, script + f'cd "$({hook(create)})"; git commit --allow-empty -m sub')
    assert repo.git("log", "-1", "--format=%s", "agent-a12345") == "sub"
    assert "agent_denied" in Project.open(repo).state.events.read_text()


@pytest.mark.full
def test_python_api_is_refused_but_works_on_other_repositories(repo, tmp_path):
    elsewhere = Repo.init(tmp_path / "elsewhere")
    program = (
        "import wtsafe\n"
        f"print(wtsafe.list_trees(repo='{elsewhere}').trees)\n"
        "try: wtsafe.create('sub')\n"
        "except wtsafe.Refused as error: print(error.code, error.hint)\n"
    )
    done = confined(tree_of(repo), shlex.join([sys.executable, "-c", program]))
    assert done.stdout.startswith("()\nconfined ")
    assert "wtsafe's API never works in here" in done.stdout


def test_config_makes_it_the_default(repo):
    mine = tree_of(repo)
    repo.configure("[exec]\nconfine = true\n")
    touch = ["touch", str(repo / "oops")]
    assert wtsafe.run("mine", touch, repo=repo).status == 1
    assert mine.wtsafe("shell", input=shlex.join(touch), env={"SHELL": "sh"}, check=False).returncode == 1
    assert repo.status() == ""
    mine.wtsafe("exec", "--no-confine", "--", *touch)
