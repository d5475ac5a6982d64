import os
import time

import wtsafe
from tests.support.processes import wait_for
from tests.support.repos import Repo
from wtsafe.deps import freshness
from wtsafe.project import Project
from wtsafe.trees import index_time, outdated


def test_git_trusts_a_large_new_tree_after_a_second(tmp_path):
    """A filter counts the files that git reads."""
    reads = tmp_path / "reads"
    files = {f"{'deep/' * 40}{number}.txt": "same" for number in range(320)}
    repo = Repo.init(
        tmp_path / "shop", files={**files, "z.log": "last", ".gitattributes": "*.log filter=count"}
    )
    repo.git("config", "filter.count.clean", f"echo >> {reads}; cat")
    tree = wtsafe.create("a", repo=repo).path
    written = (tree / "z.log").stat().st_mtime
    wait_for(lambda: (repo / ".git/worktrees/a/index").stat().st_mtime > written + 1, 60)
    assert wtsafe.list_trees(repo=tree).trees[0].changes == 0
    reads.write_text("")  # `list` also looked at the shared checkout
    Repo(tree).git("--no-optional-locks", "status")
    assert reads.read_text() == ""

    project = Project.open(repo)
    wait_for(
        lambda: project.find("a").index_mark == freshness.index_mark(tree, outdated.expected(project)), 60
    )


def test_an_edit_in_the_second_of_the_checkout_stays_visible(repo):
    repo.git("config", "core.trustctime", "false")
    tree = Repo(wtsafe.create("a", repo=repo).path)
    file, index = tree / "README.md", repo / ".git/worktrees/a/index"
    before = file.stat()
    file.write_text("SHOP\n")
    for path in (file, index):
        os.utime(path, ns=(before.st_mtime_ns, before.st_mtime_ns))
    project = Project.open(repo)
    assert not index_time.renew(project, project.find("a"))
    assert tree.git("--no-optional-locks", "status", "--porcelain") == " M README.md"

    # What a renewal would have done.
    os.utime(index, (time.time(), time.time()))
    assert tree.git("--no-optional-locks", "status", "--porcelain") == ""
