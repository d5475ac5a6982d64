"""The branches for macOS, on any disk."""

import inspect
import json
import os
import sys
from pathlib import Path

import pytest

import wtsafe
from tests.support.introspection import LOAD_EVERY_MODULE
from tests.support.processes import sleeper
from tests.support.repos import run
from wtsafe.runtime import ports
from wtsafe.system import linux, macos


@pytest.mark.quick
def test_both_systems_offer_the_same():
    def offered(module):
        functions = {
            name: inspect.signature(value)
            for name, value in vars(module).items()
            if getattr(value, "__module__", "") == module.__name__ and not name.startswith("_")
        }
        return functions, {name for name in vars(module) if name.isupper() and not name.startswith("_")}

    assert offered(linux) == offered(macos)


def test_other_system_is_refused_in_one_line():
    program = "import sys; from wtsafe.__main__ import main; sys.platform = 'win32'; main()"
    done = run(sys.executable, "-c", program, "list", check=False)
    assert done.returncode == 1 and done.stderr.startswith("wtsafe: only Linux and macOS")


@pytest.mark.linux
def test_copies_are_clones_and_syncs_reach_the_drive(tmp_path, darwin):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/tool").write_text("x")
    (tmp_path / "old/tool").chmod(0o775)
    program = (
        "from pathlib import Path\n"
        "from wtsafe.system import copier, disk, files, uptime\n"
        "copier.copy_tree(Path('old'), Path('new'))\n"
        "disk.sync_whole(Path('new'))\n"
        "files.delete(Path('old').absolute())\n"
        "assert uptime.now().boot\n"
    )
    run(sys.executable, "-c", program)
    assert (tmp_path / "calls").read_text().split() == ["fclonefileat", "F_FULLFSYNC", "sysctlbyname"]
    assert (tmp_path / "new/tool").read_text() == "x" and (tmp_path / "new/tool").stat().st_mode == 0o100775
    assert not (tmp_path / "old").exists()


@pytest.mark.full
@pytest.mark.linux
def test_process_that_psutil_fails_on_is_still_found_and_stopped(repo, tmp_path, darwin, monkeypatch):
    with sleeper(wtsafe.create("a", repo=repo).path) as child:
        monkeypatch.setenv("DARWIN_BAD_PID", str(child.pid))
        repo.wtsafe("list")
        assert f"pid {child.pid}" in repo.wtsafe("remove", "a", check=False).stderr
        repo.wtsafe("stop", "a")
        assert child.poll() is not None
    assert {"RuntimeError", "SystemError"} <= set((tmp_path / "calls").read_text().split())


@pytest.mark.parametrize(
    ("script", "removed"),
    [
        ("wtsafe remove a --json | sort | cat", True),
        pytest.param("(wtsafe remove a --json; true) | cat", True, marks=pytest.mark.full),
        pytest.param(
            "sleep 600 >/dev/null 2>&1 & wtsafe remove a --json | cat", False, marks=pytest.mark.full
        ),
    ],
)
def test_readers_of_our_output_are_no_workers(repo, darwin, script, removed):
    tree = wtsafe.create("a", repo=repo).path
    said = run("sh", "-c", script, cwd=tree)
    assert tree.exists() != removed, said
    assert ("sleep (pid" in said.stdout) != removed


@pytest.mark.full
def test_confinement_is_refused_with_the_fix(repo, darwin):
    tree = wtsafe.create("a", repo=repo).path
    refusals = [repo.wtsafe("exec", "a", "--confine", "--", "touch", "ran", check=False)]
    repo.configure("[exec]\nconfine = true\n")
    refusals.append(repo.wtsafe("exec", "a", "--", "touch", "ran", check=False))
    refusals.append(repo.wtsafe("shell", "a", check=False))
    for done in refusals:
        assert done.returncode == 1 and "only on Linux" in done.stderr and "--no-confine" in done.stderr
    assert not (tree / "ran").exists()
    checks = json.loads(repo.wtsafe("doctor", "--json", check=False).stdout)["checks"]
    (finding,) = next(check for check in checks if check["name"] == "confinement")["findings"]
    assert "Linux container" in finding["fix"]
    # The variable may come along from a confinement elsewhere, as over SSH.
    repo.wtsafe("exec", "a", "--no-confine", "--", "touch", "ran", env={"WTSAFE_CONFINED": "1"})
    assert (tree / "ran").exists()


@pytest.mark.full
def test_every_module_loads(darwin):
    run(sys.executable, "-c", LOAD_EVERY_MODULE)


def test_long_tmpdir_still_leaves_room_for_a_socket(repo, tmp_path, monkeypatch):
    (tmp_path / ("T" * 49)).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / ("T" * 49)))
    wtsafe.create("a", repo=repo)
    folder = Path(wtsafe.env("a", repo=repo).env["TMPDIR"])
    assert len(f"{folder}/pymp-12345678/listener-12345678") < 104
    assert folder.stat().st_mode & 0o777 == 0o700
    wtsafe.remove("a", repo=repo)
    assert not os.path.lexists(folder)


def test_short_folder_that_is_another_users_is_passed_over(tmp_path, monkeypatch):
    somebody = os.geteuid() + 1
    (tmp_path / f"short/wtsafe-tmp-{somebody}").mkdir(parents=True)
    monkeypatch.setattr(ports, "_SHORT_BASE", tmp_path / "short")
    monkeypatch.setattr(os, "geteuid", lambda: somebody)
    monkeypatch.setenv("TMPDIR", f"/{'T' * 49}")
    assert ports._tmp_for("token").startswith("/TTT")
    (tmp_path / f"short/wtsafe-tmp-{somebody}").rmdir()
    assert ports._tmp_for("token").startswith(f"{tmp_path}/short/")
