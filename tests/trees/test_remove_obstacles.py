"""Mounts, very deep folders, and other users' files."""

import os
import shlex
import subprocess

import pytest

import wtsafe
from tests.support.npm import npm_repo
from tests.support.repos import Repo, run
from wtsafe.project import Project
from wtsafe.system import files, mover, trash

OTHER_USER = 4321
# Still root, but without the right to pass over permissions.
UNPRIVILEGED = ("setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner,-chown", "--inh-caps=-all")


@pytest.fixture
def bind(tmp_path):
    """Mounts a folder, or its one file, that must come to no harm."""
    source = Repo(tmp_path / "source")
    source.write({"only": "copy"})

    def mount(place, *, file=False):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch() if file else place.mkdir(exist_ok=True)
        run("mount", "--bind", source / "only" if file else source, place)

    yield mount
    for point in reversed(run("findmnt", "-rno", "TARGET").stdout.splitlines()):
        if point.startswith(f"{tmp_path}/"):
            run("umount", point.replace("\\x20", " "))
    assert (source / "only").read_text() == "copy"


def bury(top, depth=1500):
    """Write a file deeper than PATH_MAX and than Python's recursion limit."""
    top.mkdir(parents=True)
    here = os.open(top, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("deep", dir_fd=here)
        here, above = os.open("deep", os.O_RDONLY, dir_fd=here), here
        os.close(above)
    with open(os.open("treasure", os.O_CREAT | os.O_WRONLY, dir_fd=here), "w") as stream:
        stream.write("gold")
    os.close(here)


def buried(top):
    return run("find", top, "-name", "treasure", "-printf", "%d %s\n").stdout.split()


def unprivileged(repo, *args):
    return run(*UNPRIVILEGED, "wtsafe", *args, cwd=repo)


@pytest.mark.full
@pytest.mark.parametrize("file", [False, True])
@pytest.mark.root
def test_delete_and_copy_stop_at_a_bind_mount(tmp_path, bind, file):
    Repo(tmp_path / "top").write({"a/x": "1", "z": "2"})
    bind(tmp_path / "top/a/my mount", file=file)
    with pytest.raises(OSError, match="mount"):
        mover.copy(tmp_path / "top", tmp_path / "copy")
    with pytest.raises(OSError):
        files.delete(tmp_path / "top")
    assert os.listdir(tmp_path / "top") == ["a"] and os.listdir(tmp_path / "top/a") == ["my mount"]
    trash.empty(tmp_path / "top")
    run(*shlex.split(trash.obstacle(tmp_path / "top").partition(":  ")[2]))
    files.delete(tmp_path / "top")
    assert not (tmp_path / "top").exists()


@pytest.mark.full
@pytest.mark.root
def test_a_mount_refuses_remove_and_sync_until_it_is_unmounted(tmp_path, bind):
    shop = npm_repo(tmp_path / "shop")
    tree = wtsafe.create("work", repo=shop).path
    bind(tree / "node_modules/greet/model.bin", file=True)
    with pytest.raises(wtsafe.WtsafeError, match="mounted"):
        wtsafe.sync_deps("work", repo=shop, force=True)
    with pytest.raises(wtsafe.WtsafeError, match="mounted") as refusal:
        wtsafe.remove("work", repo=shop, force=True)
    shop.configure(f'[trees]\nteardown = ["{refusal.value.hint.partition(":  ")[2]}"]\n')
    assert wtsafe.remove("work", repo=shop).results[0].outcome == "removed"


@pytest.mark.full
def test_folders_of_any_depth_are_rescued_restored_and_deleted(tmp_path):
    shop = npm_repo(tmp_path / "shop")
    shop.configure('[trees]\nsetup = ["true"]\n')
    tree = wtsafe.create("work", repo=shop).path
    places = ("node_modules/greet/mine", ".env.d", "untracked")
    try:
        for place in places:
            bury(tree / place)
        wtsafe.create("work", repo=shop)
        wtsafe.doctor(repo=shop)
        wtsafe.remove("work", repo=shop, force=True)
        back = wtsafe.restore("work", repo=shop).path
        assert [buried(back / place) for place in places] == [["1501", "4"]] * 3
        assert files.disk_usage(back / "untracked") > 0
        files.delete(back / "untracked")
        assert not (back / "untracked").exists()
    finally:
        subprocess.run(["rm", "-rf", tree.parent], check=False)  # pytest's own deletion recurses


@pytest.mark.repeats
@pytest.mark.parametrize("place", [".env.volume", "node_modules/volume", "node_modules", "new/volume"])
@pytest.mark.root
def test_another_users_closed_folder_is_archived_and_never_dropped_by_a_restore(repo, place):
    tree = Repo(wtsafe.create("work", repo=repo).path)
    tree.write({f"{place}/table": "rows", ".env": "mine"})
    os.chown(tree / place, OTHER_USER, OTHER_USER)
    os.chmod(tree / place, 0o700)
    unprivileged(repo, "remove", "work", "--force")
    assert os.listdir(tree.path.parent) == [".wtsafe"]
    done = unprivileged(repo, "restore", "work")
    assert (tree / ".env").read_text() == "mine"
    if "sudo" in done.stderr:
        assert wtsafe.rescues(repo=repo).rescues
        run(*shlex.split(done.stderr.partition("sudo ")[2].splitlines()[0]))
    assert (tree / place / "table").read_text() == "rows"


@pytest.mark.root
def test_a_second_user_gets_archives_of_their_own_and_leaves_the_firsts_alone(repo):
    repo.configure('[gc]\nkeep_rescues = "0s"\n')
    for name in ("first", "second"):
        Repo(wtsafe.create(name, repo=repo).path).write({".env": name})
    first = wtsafe.remove("first", repo=repo).results[0].rescue
    run("chown", "-R", OTHER_USER, Project.open(repo).storage.archives)
    unprivileged(repo, "remove", "second")
    assert (
        Repo(unprivileged(repo, "restore", "second").stdout.strip()).path.joinpath(".env").read_text()
        == "second"
    )
    assert "private to another user" in unprivileged(repo, "gc", "--verbose").stdout
    assert wtsafe.rescues(repo=repo).rescues == (first,)


@pytest.mark.full
@pytest.mark.root
def test_sync_and_carry_refuse_before_they_change_a_file_in_a_mount(repo, bind):
    repo.commit({"data/only": "copy"})
    tree = Repo(wtsafe.create("work", repo=repo).path)
    bind(tree / "data")
    repo.commit({"elsewhere": "1"})
    assert wtsafe.sync("work", repo=repo).results[0].outcome == "synced"
    repo.commit({"data/new": "1", "a-first": "1"})
    result = wtsafe.sync("work", repo=repo).results[0]
    assert (result.outcome, result.failed, tree.status()) == ("skipped", False, "")
    run(*shlex.split(result.hint.partition(":  ")[2]))
    assert wtsafe.sync("work", repo=repo).results[0].outcome == "synced"

    bind(repo / "data/new", file=True)
    with pytest.raises(wtsafe.Refused, match="mounted"):
        wtsafe.create("carried", repo=repo, carry=True)


@pytest.mark.full
@pytest.mark.root
def test_sync_works_where_the_trees_are_a_bind_mount_as_in_a_container(repo, bind):
    tree = Repo(wtsafe.create("work", repo=repo).path)
    run("mount", "--bind", tree.path.parent, tree.path.parent)
    tree.write({"mine": "1"})
    repo.commit({"README.md": "new", "added": "1"})
    assert wtsafe.sync("work", repo=repo).results[0].outcome == "synced"
    assert (tree.status(), (tree / "README.md").read_text()) == ("?? mine", "new")


@pytest.mark.full
def test_sync_names_a_very_deep_folder_that_is_in_its_way(repo):
    tree = wtsafe.create("work", repo=repo).path
    bury(tree / "d")
    before = buried(tree)
    repo.commit({"d": "a file"})
    result = wtsafe.sync("work", repo=repo).results[0]
    assert (result.outcome, buried(tree)) == ("conflict", before) and result.files[0].startswith("d/deep/")
    files.delete(tree / "d")
