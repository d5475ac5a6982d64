import contextlib
import http.server
import json
import os
import shutil
import subprocess
import threading

import pytest

from tests.support.npm import loads, npm_ci, npm_files, npm_repo, package, registry_repo
from tests.support.provisioning import Yard
from tests.support.repos import Repo, run
from wtsafe import WtsafeError
from wtsafe.deps.store import entries


@pytest.fixture
def shop(tmp_path):
    return npm_repo(tmp_path / "shop")


@contextlib.contextmanager
def programs_started(monkeypatch):
    started = []
    real = subprocess.Popen.__init__
    with monkeypatch.context() as patch:
        patch.setattr(
            subprocess.Popen,
            "__init__",
            lambda self, args, **kw: started.append(args) or real(self, args, **kw),
        )
        yield started


def test_repository_without_projects_costs_at_most_one_git_call(repo, monkeypatch):
    yard = Yard(repo)
    tree = yard.provide().tree
    with programs_started(monkeypatch) as started:
        assert yard.provide(tree=tree).deps == ()
    assert len(started) <= 1


def test_prepared_copy_starts_nothing_but_git(shop, monkeypatch):
    yard = Yard(shop)
    prepared, tree = yard.spare(), yard.checkout()
    with programs_started(monkeypatch) as started:
        assert yard.provide(tree=tree, prepared=prepared).methods == ["spare"]
    assert ["git" in command for command in started] == [True, True]
    assert loads(tree, "greet") == "greet 1.0.0"


@pytest.mark.quick
def test_install_is_plain_and_none_is_nothing(shop):
    yard = Yard(shop)
    assert loads(yard.provide("install").tree, "greet") == "greet 1.0.0"
    assert not (yard.provide("none").tree / "node_modules").exists()
    assert entries.entries(yard.storage) == []


def test_several_projects_and_unignored_folders_leave_status_clean(repo):
    repo.commit(npm_files(dir="a") | npm_files({}, dir="b é") | {".gitignore": "", "a/.gitignore": ""})
    made = Yard(repo).provide()
    assert [deps.dir for deps in made.deps] == ["a", "b é"]
    assert made.tree.status() == "" and made.warnings == ""
    assert made.outdated() == []


def test_without_a_lockfile_it_installs_writes_none_and_warns(repo):
    repo.commit({name: text for name, text in npm_files().items() if name != "package-lock.json"})
    made = Yard(repo).provide()
    assert loads(made.tree, "greet") == "greet 1.0.0"
    assert made.tree.status() == "" and "no lockfile" in made.warnings


def test_failed_script_is_named_and_the_next_call_finishes(tmp_path):
    yard = Yard(npm_repo(tmp_path / "shop", scripts={"postinstall": f"test -e {tmp_path}/mended"}))
    tree = yard.checkout()
    with pytest.raises(WtsafeError, match="`npm ci") as error:
        yard.provide(tree=tree)
    assert error.value.code == "install_failed"
    (tmp_path / "mended").touch()
    assert loads(yard.provide(tree=tree).tree, "greet") == "greet 1.0.0"


def test_lockfile_with_conflict_markers_is_named(shop):
    shop.commit({"package-lock.json": "{\n<<<<<<< ours\n}"})
    with pytest.raises(WtsafeError, match="conflict markers"):
        Yard(shop).provide()


def test_missing_manager_is_named(shop, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for program in ("git", "node"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(WtsafeError, match="npm is not on PATH") as error:
        Yard(shop).provide()
    assert error.value.hint == "Install npm."


def test_scripts_can_be_turned_off_by_flag_or_by_npmrc(tmp_path):
    noisy = package("noisy", scripts={"postinstall": "touch built"})
    members = {"lib": package("lib", scripts={"postinstall": "touch ../.env.member"})}
    yard = Yard(
        npm_repo(tmp_path / "shop", {"noisy": noisy}, members=members, scripts={"prepare": "touch ran"})
    )

    def ran(made):
        return {(made.tree / name).exists() for name in ("node_modules/noisy/built", "ran", ".env.member")}

    normal, quiet = yard.provide(), yard.provide(scripts=False)
    assert ran(normal) == {True} and "git doesn't ignore: ran" in normal.warnings
    assert ran(quiet) == {False} and quiet.deps[0].key != normal.deps[0].key
    yard.repo.commit({".npmrc": b"# caf\xe9\r\nignore-scripts=true\r\n"})
    assert ran(yard.provide()) == {False}


def test_linked_node_modules_is_replaced_and_its_target_kept(shop):
    shop.write({"node_modules/greet/index.js": "mine"})
    yard = Yard(shop)
    tree = yard.checkout()
    (tree / "node_modules").symlink_to(shop / "node_modules")
    yard.provide("install", tree)
    assert not (tree / "node_modules").is_symlink()
    assert (shop / "node_modules/greet/index.js").read_text() == "mine"


def test_link_that_leaves_the_tree_is_reported_and_not_stored(tmp_path):
    Repo(tmp_path / "shop-trees/lib").write(package("lib"))
    Repo(tmp_path / "lib").write(package("lib"))
    made = Yard(registry_repo(tmp_path / "shop", {"lib": "file:../lib"})).provide()
    assert "node_modules/lib links outside the tree" in made.warnings and made.deps[0].key == ""


def test_outdated_sees_manifests_lockfile_and_a_missing_folder(tmp_path):
    made = Yard(npm_repo(tmp_path / "shop", members={"lib": package("lib")})).provide()
    for name in ("package.json", "package-lock.json", "lib/package.json"):
        assert made.outdated() == []
        made.tree.write({name: "{"})
        assert made.outdated() == ["."]
        made.tree.git("checkout", name)
    shutil.rmtree(made.tree / "node_modules")
    assert made.outdated() == ["."]


def test_copy_takes_only_what_the_lockfile_names(tmp_path):
    maker = package("maker", scripts={"postinstall": "pwd > ../.made"})
    shop = npm_repo(
        tmp_path / "shop", {"tmp": package("tmp"), "@x/cache": package("@x/cache"), "maker": maker}
    )
    npm_ci(shop)
    state = [".vite/vitest/results.json", "odd-tool/state", "@x/extra/cli.js", "tmp/node_modules/.cache/a"]
    shop.write({f"node_modules/{name}": "x" for name in state})
    (shop / "node_modules/.bin").mkdir(exist_ok=True)
    (shop / "node_modules/.bin/extra").symlink_to("../@x/extra/cli.js")
    (shop / "node_modules/linked").symlink_to(tmp_path)

    made = Yard(shop).provide("copy")

    modules = made.tree / "node_modules"
    assert not [name for name in [*state, "linked", ".bin/extra"] if os.path.lexists(modules / name)]
    assert loads(made.tree, "@x/cache") == "@x/cache 1.0.0"
    assert (modules / "tmp/index.js").stat().st_nlink == 1
    assert (modules / ".made").read_text().startswith(str(made.tree))
    assert "edits inside packages are not verified" in made.warnings and "linked is a link" in made.warnings


def test_copy_that_does_not_match_the_lockfile_is_an_error(shop):
    yard = Yard(shop)
    with pytest.raises(WtsafeError, match="no node_modules to copy"):
        yard.provide("copy")
    npm_ci(shop)
    cases = {
        r"greet is 1\.0\.0, where the lockfile has 2\.0\.0": {"greet": package("greet", "2.0.0")},
        "greet came from another archive": {"greet": package("greet", files={"new.js": ""})},
        "other is missing": {"greet": package("greet"), "other": package("other")},
    }
    for message, packages in cases.items():
        shop.commit(npm_files(packages))
        with pytest.raises(WtsafeError, match=message):
            yard.provide("copy")


def test_copy_reads_a_version_1_lockfile(tmp_path):
    shop = registry_repo(tmp_path / "shop", {"ms": "2.1.3"}, {".npmrc": "lockfile-version=1\n"})
    assert json.loads((shop / "package-lock.json").read_text())["lockfileVersion"] == 1
    npm_ci(shop)
    assert loads(Yard(shop).provide("copy").tree, "ms/package.json")


class Failing(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(self.server.status)

    def log_message(self, *args):
        pass


def test_only_an_unreachable_registry_falls_back_to_a_copy(tmp_path, monkeypatch):
    shop = registry_repo(tmp_path / "shop", {"ms": "2.1.3"})
    npm_ci(shop)
    yard = Yard(shop)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "empty"))
        monkeypatch.setenv("npm_config_fetch_retries", "0")
        server.status = 404
        with pytest.raises(WtsafeError, match="404"):
            yard.provide()
        server.status = 503
        made = yard.provide()
        assert made.methods == ["copy"] and "registry can't be reached" in made.warnings
        shop.write({"node_modules/ms/package.json": '{"version": "2.0.0"}'})
        with pytest.raises(WtsafeError, match=r"no copy can stand in.*ms is 2\.0\.0"):
            yard.provide()
        server.shutdown()


@pytest.mark.repeats
@pytest.mark.parametrize("prepare", ["husky", "husky >/dev/null"])
def test_husky_that_lost_the_race_for_git_config_is_run_again(tmp_path, prepare):
    lock = tmp_path / "shop/.git/config.lock"
    scripts = {"prepare": prepare, "postprepare": f"rm -f {lock}"}
    shop = registry_repo(
        tmp_path / "shop", {"husky": "9.1.7"}, {".husky/pre-commit": "exit 1\n"}, scripts=scripts
    )
    lock.touch()
    run("npm", "ci", cwd=shop)
    assert not (shop / ".husky/_").exists()

    lock.touch()
    tree = Yard(shop).provide("install").tree

    assert tree.try_git("commit", "--allow-empty", "-m", "x").returncode == 1
