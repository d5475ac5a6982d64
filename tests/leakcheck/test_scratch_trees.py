"""What the scratch trees hold, and what they must never touch."""

import os

from tests.support.made_up import SKIPS, frob_repo
from tests.support.npm import contents, npm_ci
from tests.support.processes import killed_at, wait_for
from tests.support.repos import Repo
from wtsafe import create, gc, leaks
from wtsafe.deps.store import entries
from wtsafe.project import Project


def linked(folder):
    found = []
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            try:
                found += [path] * (os.lstat(path).st_nlink > 1)
            except FileNotFoundError:  # the trash is being emptied
                continue
    return found


def test_it_measures_a_trees_subfolder_as_it_now_stands(tmp_path):
    script = """
        set -e; [ "$(cat src/a.txt ../staged new)" = "$(printf 'edited\\nstaged\\nnew')" ]
        [ ! -e ../gone ]; [ ! -e ../out ]; [ ! -e node_modules/.used ]
    """
    repo = frob_repo(tmp_path / "shop", script, {"gone": "x"}, dir="web")
    tree = Repo(create("work", repo=repo).path)
    tree.write({"staged": "staged\n"})
    tree.git("add", "staged")
    tree.write({"web/src/a.txt": "edited\n", "web/new": "new\n", "out/old": "", "web/node_modules/.used": ""})
    (tree / "gone").unlink()
    before = contents(tree), tree.status(), repo.git("for-each-ref")

    result = leaks(["frob"], repo=tree / "web")

    assert (result.verdict, result.checkout) == ("none_observed", str(tree))
    assert (contents(tree), tree.status(), repo.git("for-each-ref")) == before
    assert repo.worktrees() == [tree.path]


def test_dependencies_that_git_does_not_ignore_stay_out(tmp_path):
    repo = frob_repo(tmp_path / "shop", SKIPS, {".gitignore": "out/\n"})
    npm_ci(repo)
    repo.write({"node_modules/.frob/done": "src/a.txt\n"})

    assert leaks(["frob"], repo=repo).verdict == "leak"


def test_no_path_or_link_leads_the_command_to_the_users_files(tmp_path):
    repo = frob_repo(
        tmp_path / "shop", "", {"write.sh": 'cd "${0%/*}"; for f in a b c d; do echo x >> $f; done'}
    )
    repo.write({"out/b": "mine", "out/c": "mine"})
    (repo / "a").symlink_to(repo / "src/a.txt")
    repo.configure("""[trees]\nsetup = ['ln -s "$WTSAFE_SHARED/out/b" b']\n""")
    before = contents(repo / "src"), contents(repo / "out")

    result = leaks(["sh", f"{repo}/write.sh"], repo=repo)

    assert (result.verdict, result.outputs_compared, result.checkout_changed) == ("none_observed", 4, ())
    assert (contents(repo / "src"), contents(repo / "out")) == before


def test_extra_links_never_empty_a_file_that_the_command_linked_in(tmp_path, home):
    (home / "cached").write_text("precious")
    repo = frob_repo(
        tmp_path / "shop", 'ln "$HOME/cached" node_modules/.in; ln "$HOME/cached" "$TMPDIR/in"; true'
    )

    result = leaks(["frob"], repo=repo)

    assert [finding.write for finding in result.findings] == ["not_rewritten"] * 2
    assert (home / "cached").read_text() == "precious"


def test_hard_links_reach_nothing_that_stays(tmp_path):
    repo = frob_repo(tmp_path / "shop", "echo edit >> node_modules/frob/index.js")
    npm_ci(repo)
    storage = Project.open(repo).storage
    seen = []

    def look(note):
        seen.extend(linked(repo) + linked(storage.store))

    result = leaks(["frob"], repo=repo, progress=look)

    assert [trial.wrote_through for trial in result.trials] == [0, 1]
    assert seen == [] and linked(tmp_path) == []
    assert [entries.verify(storage, entry.key) for entry in entries.entries(storage)] == [[]]


def test_gc_takes_the_links_that_a_kill_left(tmp_path):
    repo = frob_repo(tmp_path / "shop", SKIPS)

    assert killed_at(3, lambda: leaks(["frob"], repo=repo), lambda event, args: event == "os.link")
    assert linked(tmp_path) and not linked(repo)
    gc(repo=repo)

    assert repo.worktrees() == []
    wait_for(lambda: not linked(tmp_path))


def test_a_folder_that_scratch_trees_lack_is_inconclusive(tmp_path):
    repo = frob_repo(tmp_path / "shop", "")
    repo.write({"out/old": ""})

    result = leaks(["frob"], repo=repo / "out")

    assert result.verdict == "inconclusive" and "scratch trees have no out" in result.reasons[0]


def test_it_warns_that_a_submodules_edits_are_left_out(tmp_path):
    repo = frob_repo(tmp_path / "shop", "test -f lib/README.md")
    repo.git("submodule", "add", "-q", Repo.init(tmp_path / "lib"), "lib")
    repo.commit({})
    repo.write({"lib/README.md": "edited\n"})

    result = leaks(["frob"], repo=repo)

    assert result.verdict == "none_observed"
    assert ["submodule" in warning and warning.endswith("lib") for warning in result.warnings] == [True]
