import os
import time

import pytest

from wtsafe.system import logs, process

pytestmark = pytest.mark.quick


def logged(script, folder):
    return process.shell(script, cwd=folder, deadline=60, log_as="test")


def test_a_long_output_keeps_its_start_and_its_end_privately(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "HALF_BYTES", 1000)
    log = logged("seq 10000", tmp_path).log
    lines = log.read_text().splitlines()
    numbers = [line for line in lines if line.isdigit()]
    assert (numbers[0], numbers[-1]) == ("1", "10000")
    assert f"[wtsafe left out {10000 - len(numbers):,} lines here]" in lines
    assert log.stat().st_size < 2500 and log.stat().st_mode & 0o777 == 0o600


def test_old_logs_and_those_past_the_limit_go(tmp_path, monkeypatch):
    old = logged("echo", tmp_path).log
    os.utime(old, (0, time.time() - logs.LONGEST_KEPT - 60))
    first = logged("echo", tmp_path).log
    assert list(logs.folder().iterdir()) == [first]
    monkeypatch.setattr(logs, "MOST_LOGS", 2)
    newest = {logged("echo", tmp_path).log for _ in range(2)}
    assert set(logs.folder().iterdir()) == newest


def test_silence_makes_no_log_and_an_unwritable_one_stops_nothing(tmp_path):
    assert logged("true", tmp_path).log is None
    logs.folder().parent.mkdir(parents=True, exist_ok=True)
    logs.folder().touch()
    done = logged("echo said", tmp_path)
    assert (done.status, done.log, done.excerpt()) == (0, None, "said")
