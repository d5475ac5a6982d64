import pytest

from tests.support.repos import Repo
from wtsafe import create
from wtsafe.project import Project
from wtsafe.trees import remove_checks
from wtsafe.trees.remove_checks import RemoveOptions


def every_file(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.quick
def test_plan_names_the_nested_trees_and_every_refusal_and_changes_nothing(repo, tmp_path):
    Repo.init(repo / "inner")
    tree = Repo(create("a", repo=repo, nested=["inner"]).path)
    tree.write({"draft.txt": "", "inner/draft.txt": ""})
    project, before = Project.open(repo), every_file(tmp_path)

    removal = remove_checks.plan(project, project.find("a"), RemoveOptions())
    assert [part.worktree.path for part in removal.with_nested()] == [tree.path, tree / "inner"]
    assert [refusal.code for refusal in removal.refusals] == ["uncommitted_work"] * 2
    assert remove_checks.plan(project, project.find("a"), RemoveOptions(force=True)).refusals == ()
    assert every_file(tmp_path) == before
