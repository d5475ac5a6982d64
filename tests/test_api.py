import ast
import inspect
import os
import pickle
import re
import sys
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest

import wtsafe
from tests.support.introspection import import_every_module, sample_of
from tests.support.repos import Repo, run
from tests.support.tools import ROOT, TOOLS
from wtsafe import api


def loaded_by(script):
    return set(run(sys.executable, "-c", f"{script}\nimport sys; print(*sys.modules)").stdout.split())


def functions():
    return [each for name in api.__all__ if inspect.isfunction(each := getattr(api, name))]


def returned_types():
    """Each of wtsafe's classes that a result can hold, at any depth."""
    found = set()
    waiting = [typing.get_type_hints(function)["return"] for function in functions()]
    while waiting:
        kind = waiting.pop()
        waiting += typing.get_args(kind)
        if isinstance(kind, type) and kind.__module__.startswith("wtsafe.") and kind not in found:
            found.add(kind)
            waiting += typing.get_type_hints(kind).values()
    return found


@pytest.mark.quick
def test_a_name_loads_only_its_own_module():
    assert "wtsafe.api" not in loaded_by("from wtsafe import errors")
    loaded = loaded_by("from wtsafe import Refused")
    assert {name for name in loaded if name.startswith("wtsafe.")} == {"wtsafe.api", "wtsafe.errors"}
    loaded = loaded_by("from wtsafe import path")
    assert "wtsafe.commands.path" in loaded
    assert "wtsafe.commands.land" not in loaded


@pytest.mark.quick
def test_every_name_is_there_whatever_was_imported_before():
    import_every_module()
    names = {}
    exec("from wtsafe import *", names)
    for name in api.__all__:
        assert names[name] is getattr(wtsafe, name) is getattr(api, name)
        assert not inspect.ismodule(names[name])
    assert set(api.__all__) <= set(dir(wtsafe)) & set(dir(api))
    assert not hasattr(wtsafe, "no_such_name")
    assert not hasattr(api, "no_such_name")


def test_threads_may_all_load_their_first_name_at_once():
    script = (
        "import wtsafe, concurrent.futures as futures\n"
        "with futures.ThreadPoolExecutor(16) as pool:\n"
        "    list(pool.map(lambda name: getattr(wtsafe, name), wtsafe.__all__[::-1]))"
    )
    assert set(api._MODULES.values()) <= loaded_by(script)


@pytest.mark.quick
def test_type_checkers_are_shown_the_names_of_the_table():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(api))) if type(node) is ast.ImportFrom]
    assert {alias.asname: node.module for node in imports for alias in node.names} == api._MODULES


@pytest.mark.full
def test_a_users_mypy_knows_every_name_and_finds_a_wrong_call(tmp_path):
    (tmp_path / "user.py").write_text(
        f"from wtsafe import {', '.join(api.__all__)}\n"
        "import wtsafe\n"
        "wtsafe.create(branch=1)\n"
        "wtsafe.no_such_name\n"
    )
    options = ("--strict", "--follow-imports=silent", "--cache-dir", TOOLS / "mypy-cache")
    done = run("mypy", *options, "user.py", env={"MYPYPATH": ROOT}, check=False)
    errors = re.findall(r"^user.py:(\d+): error: .*\[(.*)\]$", done.stdout, re.MULTILINE)
    assert errors == [("3", "arg-type"), ("4", "attr-defined")], done.stdout + done.stderr


@pytest.mark.quick
def test_every_returned_type_can_be_imported():
    kinds = returned_types()
    assert wtsafe.Deps in kinds, "nested types count"
    assert [kind for kind in kinds if getattr(wtsafe, kind.__name__, None) is not kind] == []


@pytest.mark.quick
def test_every_result_survives_pickling():
    for kind in returned_types():
        result = sample_of(kind)
        assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.quick
def test_every_function_is_documented():
    assert len(functions()) > 30
    assert all(function.__doc__ for function in functions())


@pytest.mark.full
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


@pytest.mark.full
def test_example_drives_eight_workers_from_create_to_gc():
    lines = run(sys.executable, ROOT / "examples/fleet.py").stdout.splitlines()
    assert [line.split(": ")[1] for line in lines[:-1]] == ["landed"] * 8
    assert lines[-1] == "gc removed 8 trees"
