"""What `gc`, `doctor` and `list` say to people."""

import wtsafe
from tests.support.repos import Repo


def test_gc_names_what_goes_and_counts_what_stays(repo):
    trees = [wtsafe.create(name, repo=repo).path for name in ("done", "one", "two")]
    Repo(trees[0]).commit({"new": ""})
    wtsafe.land("done", repo=repo)
    first, kept, freed = repo.wtsafe("gc", "--landed").stdout.splitlines()
    assert first.startswith("removed tree done") and freed.startswith("freed ")
    assert kept == "kept 2 trees; --verbose says why"
    assert "kept tree one: it has no commits" in repo.wtsafe("gc", "--verbose").stdout


def test_doctor_says_ok_only_of_what_it_examined(repo):
    marks = {
        line[6:].partition(":")[0]: line[:4].strip() for line in repo.wtsafe("doctor").stdout.splitlines()
    }
    assert [marks[name] for name in ("registry", "agent tools", "store", "dependencies")] == ["-"] * 4
    assert [marks[name] for name in ("guard", "watchdog", "config")] == ["note", "note", "ok"]


def test_list_says_why_a_tree_has_no_dependencies(repo):
    wtsafe.create("bare", repo=repo)
    repo.commit({"site/Gemfile.lock": ""})
    wtsafe.create("ruby", repo=repo)
    wtsafe.create("reader", repo=repo, deps="none")
    rows = {line.split()[0]: line.split()[-2] for line in repo.wtsafe("list").stdout.splitlines()[-3:]}
    assert rows == {"bare": "none-found", "ruby": "unsupported", "reader": "skipped"}
    assert {tree.deps for tree in wtsafe.list_trees(repo=repo).trees} == {"none"}
