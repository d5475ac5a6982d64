import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import pids_in, start
from wtsafe import progress
from wtsafe.system import locks


def test_a_waiting_command_is_told_who_holds_the_lock(repo, tmp_path):
    repo.configure(
        f'[trees]\nsetup = ["echo $$ >{tmp_path}/pid; until [ -e {tmp_path}/go ]; do sleep 0.1; done"]'
    )
    first = start("create", "x", cwd=repo)
    pids_in(tmp_path / "pid")
    second = start("remove", "x", cwd=repo)
    line = second.stderr.readline()
    (tmp_path / "go").touch()
    assert re.search(rf"process {first.pid} has held the lock since \d\d:\d\d:\d\d .*`create x`", line)
    assert (first.wait(), second.wait()) == (0, 0)


@pytest.mark.quick
def test_a_lock_that_is_usually_brief_names_its_holder_too(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "_LOOK_SECONDS", 0.01)
    path, told, notes = tmp_path / "registry.lock", threading.Event(), []

    def wait():
        with progress.activity("gc", lambda note: (notes.append(note.text), told.set())), locks.lock(path):
            return locks.holder(path).doing

    with ThreadPoolExecutor() as pool:
        with progress.activity("adopt é"), locks.lock(path):
            waiter = pool.submit(wait)
            assert told.wait(60)
        assert waiter.result() == "gc"
    assert notes[0].startswith(f"waiting for the registry lock: process {os.getpid()}")
    assert notes[0].endswith("`adopt é`")
    assert locks.holder(path) is None


@pytest.mark.quick
def test_what_a_killed_holder_wrote_names_nobody(tmp_path):
    path = tmp_path / "land.lock"
    path.write_text('{"version": 1, "pid": 1, "doing": "land x", "since": 0}')
    assert locks.holder(path) is None
    with locks.lock(path):
        assert locks.holder(path).pid == os.getpid()
