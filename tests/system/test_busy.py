import os
import subprocess

import pytest

from tests.support.processes import sleeper
from wtsafe.system.busy import processes_in

pytestmark = pytest.mark.quick


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree-2").mkdir()
    return tmp_path / "tree"


def test_a_current_folder_counts_for_its_own_tree_only(tree):
    with sleeper(tree / "deep") as child:
        found = processes_in([tree, tree.with_name("tree-2")])
    assert {path: [worker.pid for worker in workers] for path, workers in found.items()} == {
        tree: [child.pid]
    }


@pytest.mark.parametrize("sign", ["open file", "variable"])
def test_an_open_file_or_the_trees_variable_counts(tree, sign):
    with open(tree / "log", "w") as log:
        options = (
            {"stdout": log} if sign == "open file" else {"env": {**os.environ, "WTSAFE_TREE": str(tree)}}
        )
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **options) as child:
            assert [worker.pid for worker in processes_in([tree])[tree]] == [child.pid]


def test_the_caller_counts_only_when_asked(tree, monkeypatch):
    monkeypatch.chdir(tree)
    assert not processes_in([tree])
    assert processes_in([tree], caller="counted")[tree][0].pid == os.getpid()
