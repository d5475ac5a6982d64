"""A process that was in a tree when it was removed, and so is in the archive now."""

import subprocess

import pytest

from wtsafe import create, drop_rescue, gc, remove, rescues, restore


def removed_under_a_shell(repo):
    tree = create("x", repo=repo).path
    shell = subprocess.Popen(["sh"], cwd=tree, stdin=subprocess.PIPE, text=True)
    return shell, remove("x", repo=repo, force=True).results[0].rescue


def test_what_is_written_by_current_folder_after_a_restore_is_kept(repo):
    shell, record = removed_under_a_shell(repo)
    (warning,) = restore("x", repo=repo).warnings
    assert f"pid {shell.pid}" in warning and f"wtsafe restore {record.id}" in warning
    shell.communicate("echo late > result.txt")
    assert shell.returncode == 0

    assert "result.txt" in restore("x", repo=repo).warnings[0]
    assert (restore(record.id, repo=repo, branch="again").path / "result.txt").read_text() == "late\n"
    assert rescues(repo=repo).rescues == ()


@pytest.mark.quick
def test_gc_keeps_an_archive_that_is_in_use_and_drop_warns(repo):
    repo.configure('[gc]\nkeep_rescues = "0s"\n')
    shell, record = removed_under_a_shell(repo)
    (decision,) = [each for each in gc(repo=repo).decisions if each.kind == "rescue"]
    assert decision.action == "kept" and f"pid {shell.pid}" in decision.reason
    assert f"pid {shell.pid}" in drop_rescue(record.id, repo=repo).warnings[0]
    shell.communicate("")
