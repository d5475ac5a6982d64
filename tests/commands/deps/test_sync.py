import itertools

import pytest

from tests.support.npm import loads, npm_files, npm_repo, package
from tests.support.processes import killed_at
from tests.support.repos import Repo
from wtsafe import Refused, UsageError, WtsafeError, create, sync_deps

NEWER = {"greet": package("greet", "2.0.0")}


@pytest.fixture
def shop(tmp_path):
    return npm_repo(tmp_path / "shop")


@pytest.mark.quick
def test_create_only_warns_and_sync_updates_what_changed(shop):
    shop.commit(npm_files(dir="other"))
    tree = Repo(create("work", repo=shop).path)
    tree.write(npm_files(NEWER) | {"other/node_modules/.mine": ""})
    assert "deps sync" in create("work", repo=shop).warnings[0]
    assert loads(tree, "greet") == "greet 1.0.0"

    lines = tree.wtsafe("deps", "sync").stdout.splitlines()

    assert lines == [". (npm): updated (install)", "other (npm): up to date"]
    assert loads(tree, "greet") == "greet 2.0.0" and (tree / "other/node_modules/.mine").exists()
    assert create("work", repo=shop).warnings == ()
    assert [deps.method for deps in sync_deps(repo=tree, force=True).deps] == ["store", "store"]
    assert not (tree / "other/node_modules/.mine").exists()


def test_sync_names_damage_in_a_project_that_it_keeps(shop):
    tree = create("work", repo=shop).path
    (tree / "node_modules/greet/index.js").unlink()
    (warning,) = sync_deps(repo=tree).warnings
    assert "greet/index.js" in warning and warning.endswith("--force")


def test_sync_gives_dependencies_to_a_tree_that_had_none(shop):
    tree = create("work", repo=shop, deps="none", owner="agent-1").path
    with pytest.raises(Refused):
        sync_deps("work", repo=shop)
    with pytest.raises(UsageError, match="not one of wtsafe's trees"):
        sync_deps(repo=shop)
    sync_deps(repo=tree)
    assert loads(tree, "greet") == "greet 1.0.0" and create("work", repo=shop, owner="agent-1").warnings == ()


def test_sync_runs_the_scripts_that_create_left_out(tmp_path):
    shop = npm_repo(tmp_path / "shop", scripts={"postinstall": "touch .env.ran"})
    tree = create("work", repo=shop, scripts=False).path
    assert [deps.method for deps in sync_deps(repo=tree, scripts=False).deps] == ["kept"]
    assert not (tree / ".env.ran").exists()
    sync_deps(repo=tree)
    assert (tree / ".env.ran").exists() and [deps.method for deps in sync_deps(repo=tree).deps] == ["kept"]


def test_failed_sync_puts_the_old_dependencies_back(shop):
    tree = Repo(create("work", repo=shop).path)
    tree.write(npm_files(NEWER))
    (tree / "vendor/greet-2.0.0.tgz").unlink()
    tree.write(
        {"package-lock.json": (tree / "package-lock.json").read_text().replace("sha512-", "sha512-AAAA")}
    )
    with pytest.raises(WtsafeError, match="failed"):
        sync_deps(repo=tree)
    assert loads(tree, "greet") == "greet 1.0.0"


def test_killed_sync_never_passes_for_up_to_date(tmp_path):
    tree = create("work", repo=npm_repo(tmp_path / "shop", members={"lib": package("lib")})).path
    for step in itertools.count(1):
        killed = killed_at(
            step, lambda: sync_deps(repo=tree, force=True), lambda e, _: e in ("os.rename", "os.symlink")
        )
        sync_deps(repo=tree)
        assert (tree / "node_modules/lib/index.js").exists() and (
            tree / "node_modules/greet/index.js"
        ).exists()
        if not killed:
            break
    assert step > 4
