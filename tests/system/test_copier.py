import errno
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.npm import contents
from tests.support.repos import run
from wtsafe.system import copier

pytestmark = pytest.mark.quick


def random_tree(top, seed):
    rng = random.Random(seed)
    folders = [top]
    top.mkdir()
    for number in range(150):
        path = rng.choice(folders) / f"{rng.choice(['a', 'é b', '-x', '.h', 'z'])}{number}"
        kind = rng.random()
        if kind < 0.3:
            path.mkdir()
            path.chmod(rng.choice([0o755, 0o700, 0o777]))
            folders.append(path)
        elif kind < 0.4:
            path.symlink_to(rng.choice(["..", "nowhere", "/"]))
        else:
            path.write_bytes(rng.randbytes(rng.choice([0, 1, 5000, 5000, 1_100_000])))
            path.chmod(rng.choice([0o644, 0o755, 0o444, 0o666, 0o600]))
    for path in top.rglob("*"):
        os.utime(path, ns=(0, rng.randrange(10**18)), follow_symlinks=False)
    return top


def described(top):
    return contents(top), {path.relative_to(top): path.lstat().st_mtime_ns for path in top.rglob("*")}


@pytest.mark.parametrize("seed", range(4))
def test_copy_keeps_contents_modes_links_and_mtimes(tmp_path, seed):
    source = random_tree(tmp_path / "source", seed)
    copied = copier.copy_tree(source, tmp_path / "copy")
    assert described(tmp_path / "copy") == described(source)
    assert copied == sum(path.is_symlink() or path.is_file() for path in source.rglob("*"))


def test_hard_links_become_separate_files(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/a").write_text("one")
    os.link(tmp_path / "source/a", tmp_path / "source/b")
    copier.copy_tree(tmp_path / "source", tmp_path / "copy")
    (tmp_path / "copy/a").write_text("two")
    assert (tmp_path / "copy/b").read_text() == (tmp_path / "source/a").read_text() == "one"


def test_read_only_folder_is_filled_and_pipe_is_left_out(tmp_path):
    (tmp_path / "source/locked").mkdir(parents=True)
    (tmp_path / "source/locked/file").write_text("x")
    os.mkfifo(tmp_path / "source/pipe")
    (tmp_path / "source/locked").chmod(0o555)
    copier.copy_tree(tmp_path / "source", tmp_path / "copy")
    assert sorted(contents(tmp_path / "copy")) == ["locked", "locked/file"]
    assert (tmp_path / "copy/locked").stat().st_mode & 0o777 == 0o555


def test_plain_copy_when_the_kernel_cannot(tmp_path, monkeypatch):
    def refuse(*args):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "copy_file_range", refuse, raising=False)
    source = random_tree(tmp_path / "source", 0)
    copier.copy_tree(source, tmp_path / "copy")
    assert described(tmp_path / "copy") == described(source)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text("longer"),
        lambda path: path.chmod(0o755),
        lambda path: os.utime(path, (1, 1)),
        Path.unlink,
        lambda path: shutil.rmtree(path.parent),
    ],
)
def test_file_that_differs_from_the_listing_stops_the_copy(tmp_path, damage):
    (tmp_path / "source/in").mkdir(parents=True)
    (tmp_path / "source/in/file").write_text("x")
    listing = copier.scan(tmp_path / "source")
    assert not list(copier.differences(tmp_path / "source", listing))
    damage(tmp_path / "source/in/file")
    assert [path for path, _ in copier.differences(tmp_path / "source", listing)] == ["./in/file"]
    with pytest.raises(copier.Changed):
        copier.copy_listed(tmp_path / "source", tmp_path / "copy", listing)


@pytest.mark.full
@pytest.mark.linux
def test_copy_to_another_filesystem(tmp_path):
    source = random_tree(tmp_path / "source", 1)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        assert os.stat(other).st_dev != source.stat().st_dev
        copier.copy_tree(source, Path(other, "copy"))
        assert described(Path(other, "copy")) == described(source)


@pytest.mark.full
@pytest.mark.root
def test_reflinks_take_no_space_and_stay_private(tmp_path):
    mkfs = tools.conda_tool("btrfs-progs=5.16.2") / "mkfs.btrfs"
    disk = tmp_path / "disk"
    disk.mkdir()
    run("truncate", "-s", "400M", tmp_path / "image")
    run(mkfs, "-q", tmp_path / "image")
    run("mount", "-o", "loop", tmp_path / "image", disk)
    try:
        (disk / "source").mkdir()
        (disk / "source/big").write_bytes(b"x" * (50 << 20))
        run("sync", "-f", disk)
        free = shutil.disk_usage(disk).free
        copier.copy_tree(disk / "source", disk / "copy")
        run("sync", "-f", disk)
        assert free - shutil.disk_usage(disk).free < 5 << 20
        with open(disk / "copy/big", "r+b") as stream:
            stream.write(b"edited")
        assert (disk / "source/big").read_bytes() == b"x" * (50 << 20)
    finally:
        run("umount", disk)
