"""What is synced, and when. These mount nothing: `test_soak.py` has the real cuts."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

import wtsafe
from tests.support import npm, processes
from tests.support.durability import Syncs, files_in
from tests.support.repos import FIXTURES, Repo
from wtsafe.git.gateway import Git
from wtsafe.layout import State
from wtsafe.rescue import records, replace_files
from wtsafe.runtime import scripts
from wtsafe.state import unsynced
from wtsafe.system import disk, host, process, trash


@pytest.fixture
def syncs(monkeypatch):
    return Syncs(monkeypatch)


def work_in(tree):
    tree.commit({"committed.txt": "committed\n"})
    tree.write({"README.md": "edited\n", "staged.txt": "staged\n", ".env": "KEY=1\n"})
    tree.git("add", "staged.txt")


@pytest.mark.quick
def test_remove_syncs_the_rescue_and_the_agents_own_objects_before_the_tree_goes(repo, syncs):
    work_in(Repo(wtsafe.create("a", repo=repo).path))

    def replacements():
        archived = list(repo.path.parent.glob("shop.worktrees/.wtsafe/archives/*/files/.env"))
        refs = files_in(repo / ".git/refs")
        assert archived and any("rescue" in str(ref) for ref in refs)
        return [*archived, *refs, *(ref.parent for ref in refs), *files_in(repo / ".git/objects")]

    seen = syncs.before(trash, "discard", replacements)
    wtsafe.remove("a", repo=repo, force=True)
    assert seen[0] == []


def test_restore_syncs_the_files_before_the_rescue_goes(repo, syncs):
    repo.configure('[trees]\nsetup = ["true"]')
    tree = Repo(wtsafe.create("a", repo=repo).path)
    work_in(tree)
    wtsafe.remove("a", repo=repo, force=True)
    syncs.inodes.clear()
    seen = syncs.before(records, "forget", lambda: [*files_in(tree.path), repo / ".git/worktrees/a/index"])
    wtsafe.restore("a", repo=repo)
    assert seen == [[]]


def test_restore_keeps_on_disk_which_rescue_its_tree_is_filled_from(repo, syncs):
    repo.configure('[trees]\nsetup = ["true"]')
    work_in(Repo(wtsafe.create("a", repo=repo).path))
    wtsafe.remove("a", repo=repo, force=True)
    syncs.inodes.clear()
    entry_files = [repo / ".git/wtsafe/registry.toml", repo / ".git/worktrees/a/wtsafe.toml"]
    seen = syncs.before(scripts, "run_setup", lambda: entry_files)
    wtsafe.restore("a", repo=repo)
    assert seen == [[]]


def test_carry_syncs_the_rescue_and_the_journal_before_a_file_leaves(repo, syncs):
    repo.write({"README.md": "edited\n", "new.txt": "new\n"})
    git = repo / ".git"

    def replacements():
        saved = files_in(git / "objects", git / "refs", git / "wtsafe-moving/in")
        return [*saved, git / "wtsafe/evacuation.json"]

    seen = syncs.before(replace_files, "take_out", replacements)
    wtsafe.create("a", repo=repo, carry=True)
    assert seen == [[]]


def test_land_syncs_the_commits_and_the_files_before_the_tree_goes(repo, syncs):
    Repo(wtsafe.create("a", repo=repo).path).commit({"new.txt": "new\n"})
    landed = [repo / "new.txt", repo / ".git/worktrees/a/index", repo / ".git/refs/heads/main"]
    seen = syncs.before(trash, "discard", lambda: [*landed, *files_in(repo / ".git/objects")])
    wtsafe.land("a", repo=repo, remove=True)
    assert seen == [[]]


def test_git_syncs_our_writes_whatever_the_user_has_set(repo):
    assert repo.git("config", "core.fsync") == "none"
    assert Git(repo.path)("config", "core.fsync") == "all"


def test_claiming_a_spare_syncs_nothing_and_a_detached_process_takes_the_mark_off(tmp_path, monkeypatch):
    repo = npm.npm_repo(tmp_path / "shop")
    repo.configure("[deps]\nspares = 1")
    wtsafe.guard_install(repo=repo)
    wtsafe.warm(repo=repo)
    syncs, detached, detach = Syncs(monkeypatch), [], process.detach
    monkeypatch.setattr(process, "detach", lambda *args: detached.append(args))
    monkeypatch.setenv("GIT_TRACE2_EVENT", str(tmp_path / "trace"))
    made = wtsafe.create("a", repo=repo)
    assert (made.deps[0].method, syncs.inodes) == ("spare", set())
    assert "fsync/" not in (tmp_path / "trace").read_text()
    marks = repo / ".git/wtsafe/unsynced"
    assert os.listdir(marks) and wtsafe.path("a", repo=repo).path == made.path
    detach(*next(args for args in detached if args[0] == disk.__name__))
    processes.wait_for(lambda: not os.listdir(marks))


def lose(*paths, keep=0):
    """What a crash does to a file: its content goes, and its times stay."""
    for path in paths:
        status = path.stat()
        os.truncate(path, keep)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextlib.contextmanager
def never_synced(monkeypatch):
    """The machine restarts after the block, and before its trees are synced."""
    with monkeypatch.context() as earlier:
        earlier.setattr(host.native, "mounts_id", lambda *paths: "an earlier boot")
        earlier.setattr(unsynced, "sync_now", lambda *args: None)
        yield


@pytest.fixture
def unsynced_tree(tmp_path, monkeypatch):
    """A repository, and a tree of it that was never synced before the machine restarted."""
    repo = npm.npm_repo(tmp_path / "shop")
    repo.commit({"long.txt": "line\n" * 3000, "short.txt": "one\ntwo\n"})
    repo.write({".env.shared": "KEY=1\n"})
    repo.configure('[trees]\ninclude = [".env.shared"]\nsetup = ["echo made | tee .env.a > .env.b"]')
    with never_synced(monkeypatch):
        tree = Repo(wtsafe.create("a", repo=repo, owner="me").path)
    return repo, tree


def test_tree_in_doubt_is_not_trusted_and_create_makes_it_whole(unsynced_tree):
    repo, tree = unsynced_tree
    lost = ["package.json", "node_modules/greet/index.js", ".env.shared", ".env.a", ".git"]
    before = {name: (tree / name).read_bytes() for name in (*lost, "long.txt")}
    git = repo / ".git"
    lose(*(tree / name for name in lost), *files_in(git / "worktrees/a"))
    lose(git / "refs/heads/a", git / "wtsafe/registry.toml")
    lose(tree / "long.txt", keep=4096)
    work = {"short.txt": "one\n", ".env.b": "mine\n", "node_modules/mine.js": "mine\n", "new.txt": "new\n"}
    tree.write(work)

    with pytest.raises(wtsafe.WtsafeError, match="wtsafe create a"):
        wtsafe.path("a", repo=repo)
    made = wtsafe.create("a", repo=repo, owner="me")
    assert made.path == tree.path
    assert {name: (tree / name).read_bytes() for name in before} == before
    assert {name: (tree / name).read_text() for name in work} == work
    assert tree.status() == " M short.txt\n?? new.txt"
    assert [(each.state, each.owner) for each in wtsafe.list_trees(repo=repo).trees] == [("ready", "me")]


def test_list_exec_and_doctor_doubt_a_tree_that_looks_whole(unsynced_tree):
    repo, _ = unsynced_tree
    assert [each.state for each in wtsafe.list_trees(repo=repo).trees] == ["incomplete"]
    with pytest.raises(wtsafe.WtsafeError, match="not ready"):
        wtsafe.run("a", ["true"], repo=repo)
    assert ("unsynced_tree", "problem") in findings(repo)
    assert {("unsynced_tree", "fixed"), ("unfinished_tree", "problem")} <= findings(repo, fix=True)


def test_restart_after_a_sync_of_dependencies_repeats_no_earlier_set_up(tmp_path, monkeypatch):
    repo = npm.npm_repo(tmp_path / "shop")
    repo.configure('[trees]\nsetup = ["echo made > .env"]')
    tree = Repo(wtsafe.create("a", repo=repo).path)
    tree.write({".env": "mine\n"})
    with never_synced(monkeypatch):
        wtsafe.sync_deps("a", repo=repo, force=True)
    lose(tree / "node_modules/greet/index.js")
    assert wtsafe.create("a", repo=repo).created
    assert (tree / "node_modules/greet/index.js").read_text() and (tree / ".env").read_text() == "mine\n"


def test_tree_is_in_doubt_while_its_nested_tree_is(repo, monkeypatch):
    Repo.init(repo / "inner")
    repo.commit({".gitignore": "/inner/\n"})
    tree = wtsafe.create("a", repo=repo).path
    with never_synced(monkeypatch):
        wtsafe.create("a", repo=repo, nested=["inner"])
    lose(tree / "inner/README.md", tree / "inner/.git")
    assert [each.state for each in wtsafe.list_trees(repo=repo).trees] == ["incomplete"]
    wtsafe.create("a", repo=repo, nested=["inner"])
    assert Repo(tree / "inner").status() == ""


def findings(repo, **options):
    checks = wtsafe.doctor(repo=repo, **options).checks
    return {(finding.rule, finding.level) for check in checks for finding in check.findings}


def object_file(repo, revision):
    oid = repo.git("rev-parse", revision)
    return Path(repo / ".git/objects", oid[:2], oid[2:])


def test_doctor_mends_empty_objects_and_refs_and_names_a_rescue_that_it_cannot(repo):
    trees = {name: Repo(wtsafe.create(name, repo=repo).path) for name in "abc"}
    tip = trees["a"].commit({"new.txt": "new\n"})
    for name in "bc":
        trees[name].write({"draft.txt": name})
    whole, broken = (each.rescue for each in wtsafe.remove(["b", "c"], repo=repo, force=True).results)
    objects = [object_file(repo, "a:new.txt"), object_file(repo, f"{broken.ref}:draft.txt")]
    for path in objects:
        path.chmod(0o644)
    lose(*objects, repo / ".git/refs/heads/a", repo / ".git" / whole.ref)

    found = findings(repo, fix=True)
    assert {("empty_object", "fixed"), ("broken_ref", "fixed"), ("broken_rescue", "problem")} <= found
    assert (repo.head("a"), repo.git("show", "a:new.txt")) == (tip, "new")
    assert (wtsafe.restore("b", repo=repo).path / "draft.txt").read_text() == "b"


def test_doctor_mends_an_empty_index_and_changes_no_file(repo):
    tree = Repo(wtsafe.create("a", repo=repo).path)
    tree.write({"README.md": "edited\n"})
    lose(repo / ".git/worktrees/a/index")
    assert ("empty_index", "fixed") in findings(repo, fix=True)
    assert tree.status() == " M README.md"


def test_rescue_is_not_built_on_an_empty_object(repo):
    tree = Repo(wtsafe.create("a", repo=repo).path)
    tree.write({"draft.txt": "draft\n"})
    stored = object_file(repo, tree.git("hash-object", "-w", "draft.txt"))
    stored.chmod(0o644)
    lose(stored)
    wtsafe.remove("a", repo=repo, force=True)
    assert (wtsafe.restore("a", repo=repo).path / "draft.txt").read_text() == "draft\n"


def test_mark_of_format_1_is_read(repo):
    folder = repo / ".git/wtsafe/unsynced"
    folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/unsynced-v1.json", folder / "0123456789ab.1")
    [[mark]] = unsynced.in_doubt(State(repo / ".git")).values()
    assert (mark.branch, mark.written) == ("feat/login", "checkout")
