"""Work among the dependencies, through each command that deletes them."""

import os
import shlex
import signal

import pytest

import wtsafe
from tests.support.npm import loads, npm_files, npm_repo, package
from tests.support.repos import Repo, run
from wtsafe.deps import install_times

WORK = {
    "node_modules/greet/index.js": "module.exports = 'patched'",
    "node_modules/greet/lib/added.js": "added",
    "packages/lib/node_modules/stub/index.js": "stub",
}


@pytest.fixture
def shop(tmp_path):
    return npm_repo(tmp_path / "shop", members={"packages/lib": package("lib")})


def worked_in(shop):
    tree = Repo(wtsafe.create("work", repo=shop).path)
    tree.write(WORK)
    return tree


def has_the_work(path):
    on_a_fresh_install = (path / "node_modules/greet/package.json").is_file()
    return on_a_fresh_install and {name: (path / name).read_text() for name in WORK} == WORK


def test_remove_rescues_only_the_work_and_again_after_a_restore(shop):
    commit = Repo.init(worked_in(shop) / "node_modules/greet/node_modules/fork").head()
    for _ in range(2):
        rescue = wtsafe.remove("work", repo=shop).results[0].rescue
        assert not os.path.exists(f"{rescue.archive}/dependencies/node_modules/greet/package.json")
        back = wtsafe.restore("work", repo=shop).path
        assert has_the_work(back) and Repo(back / "node_modules/greet/node_modules/fork").head() == commit
        assert not wtsafe.rescues(repo=shop).rescues


@pytest.mark.repeats
@pytest.mark.parametrize("origin", ["spare", "no record"])
def test_what_installs_and_set_up_made_needs_no_rescue(shop, origin):
    if origin == "spare":
        setup = "echo made >node_modules/greet/generated.js"
        shop.configure(f'[deps]\nspares = 1\n[trees]\nsetup = ["{setup}"]\n')
        wtsafe.warm(repo=shop)
    made = wtsafe.create("work", repo=shop)
    if origin == "spare":
        assert made.deps[0].method == "spare"
        assert len(install_times.read(shop / ".git/worktrees/work")) == 3
    else:
        (shop / ".git/worktrees/work" / install_times.FILE).unlink()
    assert wtsafe.remove("work", repo=shop).results[0].rescue is None


def test_sync_rescues_the_work_and_its_warning_brings_it_back(shop):
    tree = worked_in(shop)
    (warning,) = wtsafe.sync_deps("work", repo=shop, force=True).warnings
    assert loads(tree, "greet") == "greet 1.0.0"
    (rescue,) = wtsafe.rescues(repo=shop).rescues
    assert rescue.id in warning
    back = run("bash", "-c", warning.rpartition(":  ")[2] + " && pwd", cwd=shop).stdout.strip()
    assert has_the_work(Repo(back).path)


@pytest.mark.full
def test_a_failed_sync_puts_the_work_back_and_a_killed_one_leaves_it_rescued(shop):
    tree = worked_in(shop)
    members = {"packages/lib": package("lib")}
    tree.write(npm_files(members=members, scripts={"postinstall": "exit 1"}))
    with pytest.raises(wtsafe.WtsafeError):
        wtsafe.sync_deps("work", repo=shop)
    assert has_the_work(tree.path) and not wtsafe.rescues(repo=shop).rescues

    tree.write(npm_files(members=members, scripts={"postinstall": "kill -9 $VICTIM"}))
    done = run("bash", "-c", "VICTIM=$$ exec wtsafe deps sync", cwd=tree, check=False)
    assert done.returncode == -signal.SIGKILL
    wtsafe.gc(repo=shop)
    (rescue,) = wtsafe.rescues(repo=shop).rescues
    assert has_the_work(wtsafe.restore(rescue.id, repo=shop, scripts=False).path)


def test_scrub_saves_what_no_known_tool_made(shop, home):
    tree = Repo(wtsafe.create("work", repo=shop).path)
    files = {"node_modules/notes.md": "mine", "node_modules/.vite/deps/a.js": "cache"}
    tree.write(files)
    wtsafe.scrub_deps(tree)
    (rescue,) = wtsafe.rescues(repo=shop).rescues
    assert os.listdir(f"{rescue.archive}/dependencies/node_modules") == ["notes.md"]

    run("cp", "-a", tree / "node_modules", shop)
    shop.write(files)
    (warning,) = wtsafe.scrub_deps(shop).warnings
    (saved,) = home.rglob("notes.md")
    assert str(saved.parents[1]) in warning and not (shop / "node_modules/notes.md").exists()


def link_elsewhere(tree):
    os.rename(tree / "node_modules", tree.path.parent / "elsewhere")
    os.symlink(tree.path.parent / "elsewhere", tree / "node_modules")


DAMAGE = {
    "missing": lambda tree: os.unlink(tree / "node_modules/greet/index.js"),
    "edited": lambda tree: tree.write({"node_modules/greet/index.js": "x"}),
    "shared": lambda tree: os.link(tree / "node_modules/greet/index.js", tree.path.parent / "other.js"),
    "linked": link_elsewhere,
}


@pytest.mark.repeats
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_repeated_create_warns_of_damage_with_a_command_that_mends_it(shop, damage):
    tree = Repo(wtsafe.create("work", repo=shop, owner="agent1").path)
    tree.write({"node_modules/.vite/deps/a.js": "cache"})
    assert not wtsafe.create("work", repo=shop, owner="agent1").warnings
    DAMAGE[damage](tree)
    (warning,) = wtsafe.create("work", repo=shop, owner="agent1").warnings
    run(*shlex.split(warning.rpartition(":  ")[2]), cwd=shop)
    assert not wtsafe.create("work", repo=shop, owner="agent1").warnings
    assert loads(tree, "greet") == "greet 1.0.0"
