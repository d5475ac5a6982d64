import itertools
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.npm import loads, npm_repo
from tests.support.processes import at_once, killed_at, wait_for, writes
from tests.support.repos import Repo, clone_of, run
from wtsafe import Refused, create, list_trees, remove


def assert_git_and_registry_agree(repo, branches):
    trees = list_trees(repo=repo).trees
    assert sorted((tree.branch, tree.state) for tree in trees) == sorted((name, "ready") for name in branches)
    assert sorted(tree.path for tree in trees) == sorted(repo.worktrees())
    assert all(tree.changes == 0 for tree in trees)
    assert "locked" not in repo.git("worktree", "list", "--porcelain")


def all_succeed(repo, count):
    names = [f"feat/{number}" for number in range(count)]
    done = at_once([("create", name) for name in names], repo)
    assert [each.stderr for each in done if each.returncode or "warning" in each.stderr] == []
    assert [Repo(each.stdout.strip()).branch() for each in done] == names
    assert_git_and_registry_agree(repo, names)
    assert len(repo.git("branch").splitlines()) == count + 1


@pytest.mark.repeats
@pytest.mark.parametrize("count", [12, 64])
def test_simultaneous_creates_all_succeed(clone, count):
    all_succeed(clone, count)


@pytest.mark.full
def test_64_simultaneous_creates_with_reftable(new_git, clone, tmp_path):
    all_succeed(clone_of(tmp_path / "origin.git", tmp_path / "table", "--ref-format=reftable"), 64)


@pytest.mark.repeats
@pytest.mark.parametrize("count", [4, 16])
def test_simultaneous_creates_of_one_branch_all_get_one_complete_tree(tmp_path, count):
    repo = npm_repo(tmp_path / "shop")
    repo.configure('[trees]\nsetup = ["sleep 1; echo ran >> .env.setup"]')

    def create_and_look(_):
        return run("sh", "-c", 'WT=$(wtsafe create x) && cd "$WT" && pwd && cat .env.setup', cwd=repo).stdout

    with ThreadPoolExecutor(count) as pool:
        assert set(pool.map(create_and_look, range(count))) == {f"{tmp_path}/shop.worktrees/x\nran\n"}
    assert loads(tmp_path / "shop.worktrees/x", "greet") == "greet 1.0.0"
    assert_git_and_registry_agree(repo, ["x"])


def test_foreign_config_lock_is_waited_for_and_never_deleted(clone):
    clone.git("push", "-q", "origin", "main:theirs")
    lock = clone / ".git/config.lock"
    lock.write_text("foreign")
    seen = []
    timer = threading.Timer(1, lambda: (seen.append(lock.read_text()), lock.unlink()))
    timer.start()
    names = ["theirs", *(f"b{number}" for number in range(15))]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda name: create(name, repo=clone), names))
    timer.join()
    assert seen == ["foreign"]
    assert_git_and_registry_agree(clone, names)


def test_creates_mixed_with_removes_keep_the_registry_true(repo):
    repo.configure('[trees]\nsetup = ["echo $PORT > .env.port"]')
    for number in range(6):
        create(f"old{number}", repo=repo)
    with ThreadPoolExecutor(18) as pool:
        removals = [pool.submit(remove, [f"old{number}"], repo=repo) for number in range(6)]
        made = list(pool.map(lambda number: create(f"new{number}", repo=repo), range(12)))
    for removal in removals:
        removal.result()
    assert_git_and_registry_agree(repo, [each.branch for each in made])
    assert len({(each.path / ".env.port").read_text() for each in made}) == 12


def kill_at_every_step(make_repo, check, stride=1):
    """Each round has a new repository, so that the first create's own steps are covered too."""
    for step in itertools.count(1, stride):
        repo = make_repo(step)
        if not killed_at(step, lambda repo=repo: create("x", repo=repo), writes):
            break
        tree = Repo(create("x", repo=repo).path)
        assert (tree.branch(), tree.status(), tree.path.name) == ("x", "", "x"), step
        assert (tree / ".env").read_text() == "secret", step
        assert (tree / ".env.setup").exists(), step
        assert "refused" in repo.try_git("commit", "--allow-empty", "-m", "x").stderr, step
        assert_git_and_registry_agree(repo, ["x"])
        assert list(tree.path.parent.glob(".wtsafe/scratch/*-????????????")) == [], step
        check(tree)
    assert step > 20


def furnished(repo):
    repo.write({".env": "secret"})
    repo.configure('[trees]\ninclude = [".env"]\nsetup = ["touch .env.setup"]')
    return repo


@pytest.mark.full
def test_kill_at_every_step_is_finished_by_the_next_call(tmp_path, stride):
    library = Repo.init(tmp_path / "library", files={"lib.txt": "lib"})
    origin = Repo.init(tmp_path / "origin")
    origin.git("submodule", "add", "-q", library, "lib")
    origin.commit({})
    origin.git("branch", "x")

    def check(tree):
        assert (tree / "lib/lib.txt").exists()
        assert tree.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/x"

    kill_at_every_step(
        lambda step: furnished(clone_of(origin, tmp_path / f"{step}/shop", "--recursive")), check, stride
    )


@pytest.mark.full
def test_kill_at_every_step_with_dependencies(tmp_path):
    def check(tree):
        assert loads(tree, "greet") == "greet 1.0.0"

    kill_at_every_step(lambda step: furnished(npm_repo(tmp_path / f"{step}/shop")), check)


def test_retry_waits_for_a_setup_command_that_outlived_its_killed_caller(repo, tmp_path):
    log = tmp_path / "log"
    repo.configure(f'[trees]\nsetup = ["echo begin >> {log}; sleep 1.5; echo end >> {log}"]')
    first = subprocess.Popen(["wtsafe", "create", "x"], cwd=repo, stdout=subprocess.PIPE)
    wait_for(log.exists)
    os.kill(first.pid, signal.SIGKILL)
    assert first.communicate()[0] == b""
    create("x", repo=repo)
    assert log.read_text().split() == ["begin", "end", "begin", "end"]


def kill_before(repo, branch, renamed):
    """Kill a create just before it renames something whose path ends like this."""
    assert killed_at(
        1,
        lambda: create(branch, repo=repo),
        lambda event, args: event == "os.rename" and str(args[0]).endswith(renamed),
    )


def test_what_a_killed_git_leaves_is_healed_by_any_create(clone):
    kill_before(clone, "x", "/x/.git")
    (clone / ".git/worktrees/x/commondir").write_text("")
    clone.git("update-ref", "-d", "refs/heads/x")
    (clone / ".git/refs/heads/x.lock").touch()
    assert clone.try_git("worktree", "list").returncode
    assert create("y", repo=clone).warnings == ()
    create("x", repo=clone)
    assert_git_and_registry_agree(clone, ["x", "y"])


def test_files_that_someone_put_in_an_unfinished_tree_survive(repo, tmp_path):
    assert killed_at(1, lambda: create("x", repo=repo), lambda event, args: "post-checkout" in str(args[1:2]))
    tree = Repo(tmp_path / "shop.worktrees/x")
    tree.write({"README.md": "edited", "new.txt": "new"})
    with pytest.raises(Refused):
        remove(["x"], repo=repo)
    assert create("x", repo=repo).path == tree.path
    assert tree.status() == " M README.md\n?? new.txt"


@pytest.mark.parametrize("before", ["read-tree", "/x/.git'"])
def test_stray_file_in_a_tree_that_never_got_its_files_is_no_checkout(repo, tmp_path, before):
    assert killed_at(1, lambda: create("x", repo=repo), lambda event, args: before in str(args[:2]))
    stray = tmp_path / "shop.worktrees/x/notes.txt"
    stray.write_text("mine")
    tree = Repo(create("x", repo=repo).path)
    assert (tree.status(), (tree / "README.md").exists()) == ("", True)
    assert (list(stray.parent.iterdir()), stray.read_text()) == ([stray], "mine")
