import errno
import fcntl
import os

import pytest

from wtsafe.system import disk, macos

pytestmark = pytest.mark.quick


def test_whole_folder_is_synced_with_the_names_that_lead_to_it_and_no_link_is_followed(tmp_path, monkeypatch):
    (tmp_path / "new/top/inner").mkdir(parents=True)
    (tmp_path / "new/top/inner/file").write_text("x")
    (tmp_path / "outside").write_text("x")
    (tmp_path / "new/top/link").symlink_to(tmp_path / "outside")
    os.mkfifo(tmp_path / "new/top/pipe")
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    disk.sync_whole(tmp_path / "new/top", tmp_path / "absent")
    wanted = ("new/top/inner/file", "new/top/inner", "new/top", "new", ".")
    assert {(tmp_path / name).stat().st_ino for name in wanted} <= synced
    assert (tmp_path / "outside").stat().st_ino not in synced


def test_macos_is_asked_once_to_empty_the_drives_cache(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).write_text(name)
    calls = []
    monkeypatch.setattr(disk, "native", macos)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    disk.sync_whole(tmp_path)
    assert calls.count(51) == 1 and calls[-1] == 51


def test_failed_sync_is_an_error_unless_the_filesystem_has_none(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fail)
    number = errno.EINVAL
    disk.sync_entries(tmp_path)
    number = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        disk.sync_entries(tmp_path)


@pytest.mark.parametrize(
    ("content", "remnant"),
    [
        (b"", True),
        (b"x" * 4096, True),
        (b"\0" * 4096 + b"x" * 904, True),
        (b"y", False),
        (b"x" * 5001, False),
    ],
    ids=["empty", "cut short", "zeros", "edited", "longer"],
)
def test_remnant_of_a_file(tmp_path, content, remnant):
    (tmp_path / "whole").write_bytes(b"x" * 5000)
    (tmp_path / "found").write_bytes(content)
    assert disk.is_remnant(tmp_path / "found", tmp_path / "whole") == remnant
