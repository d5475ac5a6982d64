import itertools
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import verdicts
from tests.support.npm import contents, loads, npm_files, npm_repo, package
from tests.support.processes import killed_at, leftovers, wait_for, writes
from tests.support.repos import Repo, clone_with_origin
from wtsafe import create, warm, watchdog_run
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.trees import spares

ON = "[deps]\nspares = 1\n"


@pytest.fixture
def no_refill(monkeypatch):
    monkeypatch.setattr(spares, "refill_later", lambda *_: None)


@pytest.fixture
def shop(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    repo.configure(ON)
    return repo


def ready(repo):
    return sorted(Project.open(repo).storage.spares.glob("*/*"))


def methods(created):
    return [deps.method for deps in created.deps]


@pytest.mark.quick
def test_spare_is_unknown_to_git_and_equals_a_plain_install(shop, no_refill):
    assert warm(repo=shop).spares == 1
    assert shop.worktrees() == []
    inode = (ready(shop)[0] / "tree/package.json").stat().st_ino
    claimed, plain = create("a", repo=shop), create("b", repo=shop, deps="install")
    assert (methods(claimed), ready(shop)) == (["spare"], [])
    assert (claimed.path / "package.json").stat().st_ino == inode
    assert {**contents(claimed.path), ".git": None} == {**contents(plain.path), ".git": None}
    assert Repo(claimed.path).git("diff-files", "--name-only") == ""


def test_claim_applies_the_diff_and_a_changed_lockfile_wastes_only_the_dependencies(shop, no_refill):
    shop.commit({"kept.txt": "", "gone.txt": "", "folder/file": ""})
    warm(repo=shop)
    inode = (ready(shop)[0] / "tree/kept.txt").stat().st_ino
    (shop / "gone.txt").unlink()
    shutil.rmtree(shop / "folder")
    shop.commit({"folder": "now a file", **npm_files({"greet": package("greet", "2.0.0")})})
    created = create("a", repo=shop)
    tree = Repo(created.path)
    assert (methods(created), loads(tree, "greet")) == (["install"], "greet 2.0.0")
    assert (tree / "kept.txt").stat().st_ino == inode
    assert (tree.status(), (tree / "gone.txt").exists(), (tree / "folder").is_file()) == ("", False, True)


@pytest.mark.full
def test_scripts_included_files_and_setup_come_after_the_claim(tmp_path, no_refill):
    repo = npm_repo(tmp_path / "shop", scripts={"postinstall": "pwd > .env.script"})
    repo.configure(f'{ON}[trees]\ninclude = [".env"]\nsetup = ["pwd > .env.setup"]')
    repo.write({".env": "old"})
    warm(repo=repo)
    assert list(ready(repo)[0].rglob(".env*")) == []
    repo.write({".env": "new"})
    created = create("a", repo=repo)
    assert methods(created) == ["spare"]
    seen = [(created.path / name).read_text().strip() for name in (".env", ".env.script", ".env.setup")]
    assert seen == ["new", str(created.path), str(created.path)]


@pytest.mark.repeats
@pytest.mark.parametrize("change", ["attributes", "info", "config", "umask", "sparse"])
def test_spare_that_would_differ_from_a_checkout_is_not_used(repo, no_refill, change):
    repo.configure(ON)
    repo.commit({"web/a.txt": "a\n", "api/b.txt": "b\n"})
    warm(repo=repo)
    umask = os.umask(0o077 if change == "umask" else 0o022)
    try:
        if change == "attributes":
            repo.commit({"web/.gitattributes": "*.txt eol=crlf\n"})
        elif change == "info":
            repo.write({".git/info/attributes": "*.txt eol=crlf\n"})
        elif change == "config":
            repo.git("config", "core.autocrlf", "true")
        elif change == "sparse":
            repo.git("sparse-checkout", "set", "web")
        tree = create("a", repo=repo, guard=False).path
        repo.git("worktree", "add", "-q", "--detach", tree.with_name("plain"))
    finally:
        os.umask(umask)
    assert {**contents(tree), ".git": None} == {**contents(tree.with_name("plain")), ".git": None}


@pytest.mark.full
def test_each_spare_has_one_winner(shop, no_refill):
    warm(3, repo=shop)
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda number: create(f"b{number}", repo=shop), range(8)))
    assert sorted(method for each in made for method in methods(each)) == ["spare"] * 3 + ["store"] * 5
    assert len({(each.path / "node_modules/greet/index.js").stat().st_ino for each in made}) == 8


def test_refill_is_detached_and_at_low_priority(shop, tmp_path):
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    # This filter holds the refill's checkout, and no other, until the test lets it go.
    smudge = f"case $PWD in *-spare/*) nice > {tmp_path}/nice; cat {gate};; esac; cat"
    shop.git("config", "filter.hold.smudge", smudge)
    shop.commit({".gitattributes": "held.txt filter=hold\n", "held.txt": "x"})
    shop.wtsafe("create", "a")
    assert ready(shop) == []
    gate.write_text("")
    wait_for(lambda: ready(shop))
    assert (tmp_path / "nice").read_text() == "19\n"
    assert methods(create("b", repo=shop)) == ["spare"]


@pytest.mark.repeats
@pytest.mark.parametrize("why", ["nothing to save", "turned off", "disk nearly full"])
def test_no_spare_is_kept_where_it_would_not_help(tmp_path, monkeypatch, why):
    repo = (Repo.init if why == "nothing to save" else npm_repo)(tmp_path / "shop")
    repo.configure("" if why == "turned off" else ON)
    if why == "disk nearly full":
        monkeypatch.setattr(spares, "MIN_FREE_BYTES", shutil.disk_usage(tmp_path).total)
    create("a", repo=repo)
    wait_for(lambda: not leftovers(tmp_path))
    assert ready(repo) == []
    if why != "nothing to save":
        warmed = warm(2, repo=repo)
        assert (warmed.spares, len(warmed.stored), len(warmed.warnings)) == (0, 1, 1)


@pytest.mark.full
def test_kill_during_a_claim_never_hands_out_a_partial_tree(shop, no_refill, tmp_path):
    warm(repo=shop)
    shutil.copytree(ready(shop)[0], tmp_path / "model", symlinks=True)
    place = ready(shop)[0]
    shop.commit({"newer.txt": "newer"})
    expected = contents(create("model", repo=shop).path)
    for step in itertools.count(1):
        if not place.exists():
            shutil.copytree(tmp_path / "model", place, symlinks=True)
            shop.git(
                f"--work-tree={place}/tree",
                "update-index",
                "--refresh",
                env={"GIT_INDEX_FILE": place / "index"},
            )
        killed = killed_at(step, lambda step=step: create(f"b{step}", repo=shop), writes)
        tree = create(f"b{step}", repo=shop).path
        assert {**contents(tree), ".git": None} == {**expected, ".git": None}, step
        assert Repo(tree).status() == ""
        if not killed:
            break
    assert step > 10 and not place.exists()


def test_kill_during_a_refill_publishes_nothing_partial(shop, no_refill, monkeypatch):
    keys = warm(0, repo=shop).stored
    monkeypatch.setattr(spares, "_AGEING_SECONDS", 0)
    for step in itertools.count(1):
        killed = killed_at(step, lambda: spares.fill(Project.open(shop), 1, keys, Reporter()), writes)
        if ready(shop):
            created = create(f"b{step}", repo=shop)
            assert (methods(created), loads(created.path, "greet")) == (["spare"], "greet 1.0.0")
            assert Repo(created.path).status() == ""
        if not killed:
            break
    assert step > 3 and spares.stale(Project.open(shop)) == []


@pytest.mark.full
def test_spares_give_both_verdicts_right(tmp_path, no_refill):
    red, empty = verdicts.false_red_repo(tmp_path / "red"), verdicts.empty_build_repo(tmp_path / "empty")
    trees = []
    for repo, use in ((red, verdicts.fail_suite), (empty, verdicts.build)):
        repo.configure(ON)
        use(create("donor", repo=repo).path)
        warm(repo=repo)
        trees.append(create("next", repo=repo))
    assert [methods(tree) for tree in trees] == [["spare"]] * 2
    assert verdicts.run_suite(trees[0].path).returncode == 0
    assert verdicts.build(trees[1].path) == verdicts.BUILT


@pytest.mark.repeats
@pytest.mark.parametrize("listed", [True, False], ids=["with its list of folders", "of the first release"])
@pytest.mark.parametrize("swept", ["deps/*/files/node_modules/greet/index.js", "tree/vendor/*.tgz"])
def test_spare_that_has_lost_a_file_is_not_handed_out(shop, no_refill, swept, listed):
    warm(2, repo=shop)
    damaged, whole = ready(shop)
    next(damaged.glob(swept)).unlink()
    if not listed:
        (damaged / "folders").unlink()
        (whole / "folders").unlink()
    created = create("a", repo=shop)
    assert (methods(created), ready(shop), Repo(created.path).status()) == (["spare"], [], "")
    assert loads(created.path, "greet") == "greet 1.0.0"


@pytest.mark.full
def test_refill_is_for_the_protected_branch_not_for_the_caller(shop):
    shop.git("branch", "old")
    shop.commit(npm_files({"greet": package("greet", "2.0.0")}))
    create("old", repo=shop)
    wait_for(lambda: ready(shop), 120)
    created = create("new", repo=shop)
    assert (methods(created), loads(created.path, "greet")) == (["spare"], "greet 2.0.0")


@pytest.mark.full
@pytest.mark.parametrize("change", ["attributes", "config", "lost file"])
def test_dependencies_are_kept_when_only_the_checkout_is_unusable(shop, no_refill, change):
    shop.commit({"a.txt": "a\n"})
    warm(repo=shop)
    if change == "attributes":
        shop.commit({".gitattributes": "*.txt eol=crlf\n"})
    elif change == "config":
        shop.write({".git/info/attributes": "*.txt eol=crlf\n"})
    else:
        (ready(shop)[0] / "tree/a.txt").unlink()
    created = create("a", repo=shop)
    assert (methods(created), Repo(created.path).status()) == (["spare"], "")
    assert (created.path / "a.txt").read_bytes() == (b"a\n" if change == "lost file" else b"a\r\n")


@pytest.mark.full
def test_refill_leaves_no_lent_setting_and_no_changed_mode(tmp_path, no_refill):
    lib = package("lib", files={"cli.js": ""}, bin={"lib": "cli.js"})
    repo = npm_repo(tmp_path / "shop", members={"lib": lib})
    repo.configure(ON)
    repo.write({".git/info/exclude": ".npmrc\n", ".npmrc": "legacy-peer-deps=true\n"})
    assert spares.fill(Project.open(repo), 1, None, Reporter()) == 1
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "plain")
    assert contents(ready(repo)[0] / "tree") | {".git": None} == contents(tmp_path / "plain") | {".git": None}
    assert methods(create("a", repo=repo)) == ["spare"]


def test_spares_that_nobody_claims_expire(repo, monkeypatch):
    monkeypatch.setattr(spares, "_AGEING_SECONDS", 0)
    repo.configure(ON)
    warm(3, repo=repo)
    left = []
    for days in (0.5, 2, 8):
        for folder in ready(repo):
            os.utime(folder, (time.time() - days * 86400,) * 2)
        watchdog_run(repo=repo)
        left.append(len(ready(repo)))
    assert left == [3, 1, 0]


@pytest.fixture
def cloned(tmp_path):
    repo = clone_with_origin(tmp_path / "shop", files={"src/a.txt": "", "src/b.txt": ""})
    repo.configure(ON)
    warm(repo=repo)
    return repo


def test_a_spare_is_inspected_once_while_the_fetch_runs(cloned, tmp_path, no_refill, monkeypatch):
    spare, looks, look = ready(cloned)[0], [], spares._changed_parts
    inode = (spare / "tree/src/a.txt").stat().st_ino
    looked = tmp_path / "looked"
    monkeypatch.setattr(spares, "_INSPECTION_HOLDS_SECONDS", 600)
    monkeypatch.setattr(spares, "_changed_parts", lambda at: looks.append(at) or looked.touch() or look(at))
    # The remote answers only after the look.
    cloned.git(
        "config", "remote.origin.uploadpack", f"until [ -e '{looked}' ]; do sleep 0.1; done; git-upload-pack"
    )
    created = create("a", repo=cloned)
    assert (looks, created.warnings) == ([spare], ())
    assert (created.path / "src/a.txt").stat().st_ino == inode


@pytest.mark.parametrize("during_a_slow_fetch", [False, True])
def test_a_fetch_hides_no_damage_to_a_spare(cloned, no_refill, during_a_slow_fetch):
    file = ready(cloned)[0] / "tree/src/a.txt"
    if during_a_slow_fetch:
        cloned.git("config", "remote.origin.uploadpack", f"sleep 1.1; rm '{file}'; git-upload-pack")
    else:
        file.unlink()
    created = create("a", repo=cloned)
    assert (created.warnings, Repo(created.path).status(), ready(cloned)) == ((), "", [])
