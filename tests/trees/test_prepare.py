"""Every way to a tree prepares it alike."""

import pytest

from tests.support.guarded import refuses_commits
from tests.support.landing import outcomes, work
from tests.support.repos import Repo
from wtsafe import WtsafeError, adopt, create, env, land, log, remove, restore, run, sync_deps

DISPLACE = "git config core.hooksPath /nowhere"


def by_create(repo):
    create("new", repo=repo)


def by_adopt(repo):
    repo.git("worktree", "add", "-q", "-b", "new", "../new")
    adopt(repo / "../new")


def by_restore(repo):
    remove("a", repo=repo, force=True)
    restore("a", repo=repo)


def by_sync(repo):
    sync_deps("a", repo=repo)


def by_check(repo):
    land("a", repo=repo, check="true")


WAYS = [by_check, by_sync, by_create, by_adopt, by_restore]


@pytest.mark.repeats
@pytest.mark.parametrize("way", WAYS)
def test_same_set_up_runs_and_the_guard_is_verified_even_after_a_failure(repo, tmp_path, way):
    work(repo, "a")
    note = f"echo build >>{tmp_path}/log"
    repo.configure(
        f'[trees]\nsetup = ["{note}", "echo generate >>{tmp_path}/log", "{note}", "{DISPLACE}; false"]'
    )
    try:
        way(repo)
    except WtsafeError as error:
        assert error.code == "setup_failed" and way not in (by_check, by_sync)
    assert (tmp_path / "log").read_text().split() == ["build", "generate", "build"]
    assert refuses_commits(repo)


def test_guard_is_verified_after_the_check_command_itself(repo):
    work(repo, "a")
    assert outcomes(land("a", repo=repo, check=f"{DISPLACE}; false")) == ["check_failed"]
    assert refuses_commits(repo)


def test_check_installs_no_guard_where_there_was_none(repo):
    work(repo, "a", guard=False)
    assert land("a", repo=repo, check="true").warnings == ()
    assert not refuses_commits(repo)


@pytest.mark.quick
def test_set_up_that_was_skipped_is_named_and_the_advice_runs_it_once(repo):
    repo.configure('[trees]\nsetup = ["echo done >>.env"]')
    tree = Repo(create("a", repo=repo, scripts=False).path)
    (warning,) = create("a", repo=repo).warnings
    assert "`echo done >>.env` has not run" in warning and not (tree / ".env").exists()
    for _ in range(2):
        run("a", ["sh", "-c", warning.partition("To run it:  ")[2]], repo=repo)
    assert (tree / ".env").read_text() == "done\n"
    assert create("a", repo=repo).warnings == ()


def test_no_scripts_runs_none_of_the_branchs_git_hooks(repo, tmp_path):
    repo.git("switch", "-qc", "theirs")
    for name in ("post-checkout", "post-index-change", "reference-transaction"):
        repo.write({f".githooks/{name}": f"#!/bin/sh\necho {name} >>{tmp_path}/ran\n"})
        (repo / ".githooks" / name).chmod(0o755)
    repo.commit({})
    repo.git("switch", "-q", "main")
    repo.git("config", "core.hooksPath", ".githooks")
    create("theirs", repo=repo, scripts=False)
    assert not (tmp_path / "ran").exists()
    create("trusted", "theirs", repo=repo)
    assert "post-checkout" in (tmp_path / "ran").read_text()


def test_scratch_tree_is_set_up_and_torn_down_under_an_identity_of_its_own(repo, tmp_path):
    work(repo, "a", owner="agent1")
    agents = {f"{name}={value}" for name, value in env("a", repo=repo).env.items()}
    show = "env | grep -E '^(WTSAFE_(BRANCH|TREE|OWNER|PORT|ID)|PORT|COMPOSE_PROJECT_NAME|TMPDIR)=' | sort"
    repo.configure(f'[trees]\nsetup = ["{show} >{tmp_path}/up"]\nteardown = ["{show} >{tmp_path}/down"]')
    assert outcomes(land("a", repo=repo, check='test "$WTSAFE_BRANCH" = a')) == ["landed"]
    scratch = (tmp_path / "up").read_text().splitlines()
    assert len(scratch) >= 6 and not agents.intersection(scratch)
    assert (tmp_path / "down").read_text().splitlines() == scratch


@pytest.mark.parametrize(
    "take",
    [
        lambda repo: env("a", repo=repo, owner="agent2", takeover=True),
        lambda repo: create("a", repo=repo, owner="agent2", takeover=True),
        lambda repo: adopt(repo.worktrees()[0], owner="agent2", takeover=True),
    ],
)
def test_takeover_passes_the_tree_on_and_is_logged(repo, take):
    create("a", repo=repo, owner="agent1")
    take(repo)
    assert env("a", repo=repo).env["WTSAFE_OWNER"] == "agent2"
    assert [(e["before"], e["owner"]) for e in log(repo=repo, kinds=["takeover"]).events] == [
        ("agent1", "agent2")
    ]
