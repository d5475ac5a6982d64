import inspect
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import wtsafe
from tests.support.repos import Repo, run
from tests.support.tools import ROOT
from wtsafe import api


def test_public_names_load_lazily():
    script = "import sys, wtsafe; from wtsafe import errors; print('wtsafe.api' in sys.modules, wtsafe.create.__name__)"
    assert run(sys.executable, "-c", script).stdout == "False create\n"
    assert all(getattr(wtsafe, name) is getattr(api, name) for name in api.__all__)
    assert not hasattr(wtsafe, "no_such_name")


def test_every_function_is_documented():
    functions = [each for name in api.__all__ if inspect.isfunction(each := getattr(api, name))]
    assert len(functions) > 30 and all(function.__doc__ for function in functions)


def test_threads_print_nothing_and_leave_the_process_as_it_was(repo, capfd, monkeypatch):
    repo.configure('[trees]\nsetup = ["echo up; echo up >&2"]\nteardown = ["echo down"]')
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    before = dict(os.environ), os.getcwd()

    def work(name):
        with wtsafe.tree(name, repo=repo):
            assert (
                wtsafe.run(name, ["sh", "-c", f"touch {name}; git add .; git commit -m x"], repo=repo).status
                == 0
            )
            wtsafe.list_trees(repo=repo, overlaps=True)
            return wtsafe.land(name, repo=repo, check="echo checked").results[0].outcome

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, "abcd")) == ["landed"] * 4
    wtsafe.watchdog_run(repo=repo)
    wtsafe.gc(repo=repo)
    wtsafe.doctor(repo=repo)
    assert wtsafe.list_trees(repo=repo).trees == ()
    assert (dict(os.environ), os.getcwd()) == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("work", "kept"), [("none", False), ("edit", True), ("commit", True), ("before", True)]
)
def test_with_block_removes_its_tree_unless_it_holds_unlanded_work(repo, work, kept):
    if work == "before":
        wtsafe.create("a", repo=repo)
    with pytest.raises(ZeroDivisionError), wtsafe.tree("a", repo=repo) as created:
        if work in ("edit", "commit"):
            (Repo.write if work == "edit" else Repo.commit)(Repo(created.path), {"a.txt": ""})
        raise ZeroDivisionError
    assert created.path.exists() == kept


def test_with_block_keeps_a_tree_whose_nested_tree_holds_commits(repo):
    Repo.init(repo / "inner")
    with wtsafe.tree(repo=repo, nested=["inner"]) as created:
        Repo(created.path / "inner").commit({"a.txt": ""})
    assert created.path.exists()


def test_example_drives_eight_workers_from_create_to_gc():
    lines = run(sys.executable, ROOT / "examples/fleet.py").stdout.splitlines()
    assert [line.split(": ")[1] for line in lines[:-1]] == ["landed"] * 8
    assert lines[-1] == "gc removed 8 trees"
