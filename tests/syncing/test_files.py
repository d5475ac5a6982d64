"""What a sync does with a tree's files and index."""

import os
import random

import pytest

from tests.support import tools
from tests.support.landing import work
from tests.support.repos import Repo, run
from tests.support.states import fingerprint
from wtsafe import create, remove, restore, sync
from wtsafe.rescue import records


def lines(first="a", middle="b", last="c"):
    return f"{first}\n1\n2\n{middle}\n3\n4\n{last}\n"


def synced(repo, **options):
    return sync("a", repo=repo, **options).results[0]


def test_uncommitted_work_is_merged_and_stays_as_staged_as_it_was(repo):
    repo.commit({"f": lines(), "gone": "1"})
    tree = work(repo, "a")
    tree.write({"f": lines("staged")})
    tree.git("add", "f")
    tree.write({"f": lines("staged", "unstaged"), "dir/né w": "new", "planned": "2", ".env": "secret"})
    tree.git("add", "--intent-to-add", "planned")
    (tree / "gone").unlink()
    status, before = tree.status(), tree.head()
    repo.commit({"f": lines(last="main")})

    result = synced(repo)
    assert (result.outcome, tree.status(), tree.git("stash", "list")) == ("synced", status, "")
    assert tree.git("show", ":f") + "\n" == lines("staged", last="main")
    assert (tree / "f").read_text() == lines("staged", "unstaged", "main")
    assert (tree / ".env").read_text() == "secret"
    old = Repo(restore(result.rescue, repo=repo).path)
    assert (old.head(), old.status(), (old / "f").read_text()) == (
        before,
        status,
        lines("staged", "unstaged"),
    )


@pytest.mark.full
@pytest.mark.parametrize("state", ["edited", "staged", "untracked"])
def test_uncommitted_work_that_conflicts(repo, state):
    tree = work(repo, "a")
    name = "new" if state == "untracked" else "README.md"
    tree.write({name: "mine\n"})
    if state == "staged":
        tree.git("add", name)
    before = fingerprint(tree)
    repo.commit({name: "theirs\n"})
    assert synced(repo).files == (name,) and fingerprint(tree) == before

    result = synced(repo, resolve=True)
    assert result.files == (name,) and tree.head("HEAD^") == repo.head()
    assert "mine\n=======\ntheirs\n" in (tree / name).read_text()
    tree.write({name: "both\n"})
    run("sh", "-c", result.hint.partition(":  ")[2])
    assert tree.status() == f"M  {name}"


@pytest.mark.full
def test_uncommitted_work_stays_out_of_the_merge_that_resolves_a_conflict(repo):
    repo.commit({"f": lines()})
    tree = work(repo, "a", {"README.md": "mine\n"})
    tree.write({"f": lines("edited"), "staged": "1"})
    tree.git("add", "staged")
    repo.commit({"README.md": "theirs\n", "f": lines(last="main")})
    result = synced(repo, resolve=True)
    tree.write({"README.md": "both\n"})
    run("sh", "-c", result.hint.partition(":  ")[2])
    assert tree.status() == " M f\n?? staged"
    assert (tree / "f").read_text() == lines("edited", last="main")


@pytest.mark.full
def test_an_ignored_file_is_never_overwritten(repo):
    tree = work(repo, "a")
    tree.write({".env.shared": "mine"})
    repo.write({".env.shared": "theirs"})
    repo.git("add", "-f", ".env.shared")
    repo.commit({})
    before = fingerprint(tree)
    assert synced(repo, resolve=True).files == (".env.shared",) and fingerprint(tree) == before


@pytest.mark.full
@pytest.mark.parametrize("flag, letter", [("--assume-unchanged", "h"), ("--skip-worktree", "S")])
def test_an_edit_that_git_was_told_to_overlook_stays_so(repo, flag, letter):
    repo.commit({"f": lines()})
    tree = work(repo, "a")
    tree.git("update-index", flag, "f")
    tree.write({"f": lines("local")})
    repo.commit({"f": lines(last="main")})
    synced(repo)
    assert (tree / "f").read_text() == lines("local", last="main")
    assert tree.git("ls-files", "-v", "f") == f"{letter} f"


@pytest.mark.full
def test_a_sparse_tree_stays_sparse(repo):
    repo.commit({"in/f": "1", "out/f": "1", "out/same": "1"})
    tree = work(repo, "a")
    tree.git("sparse-checkout", "set", "in")
    repo.commit({"in/f": "2", "out/f": "2", "out/new": "2"})
    assert synced(repo).outcome == "synced"
    assert ((tree / "in/f").read_text(), (tree / "out").exists(), tree.status()) == ("2", False, "")


@pytest.mark.full
def test_files_become_folders_links_and_programs(repo):
    repo.commit({"file": "1", "folder/inner": "2", "link": "3", "tool": "4"})
    tree = work(repo, "a")
    repo.git("rm", "-rq", "file", "folder", "link")
    (repo / "link").symlink_to("tool")
    (repo / "tool").chmod(0o755)
    repo.commit({"file/inner": "5", "folder": "6", ".gitattributes": "*.bat eol=crlf\n", "x.bat": "a\n"})
    assert synced(repo).outcome == "synced" and tree.status() == ""
    assert os.readlink(tree / "link") == "tool" and os.access(tree / "tool", os.X_OK)
    assert (tree / "file/inner").exists() and (tree / "x.bat").read_bytes() == b"a\r\n"


@pytest.mark.full
def test_an_edit_made_during_the_sync_stops_it(repo, monkeypatch):
    tree = work(repo, "a")
    before = tree.head()
    repo.commit({"README.md": "theirs\n"})
    save = records.save
    monkeypatch.setattr(records, "save", lambda *args: (tree.write({"README.md": "late\n"}), save(*args))[1])
    result = synced(repo)
    assert result.outcome == "skipped" and "README.md changed in the tree" in result.detail
    assert (tree.head(), (tree / "README.md").read_text()) == (before, "late\n")


@pytest.mark.full
def test_restoring_a_removed_tree_passes_over_what_a_sync_saved(repo):
    tree = work(repo, "a")
    repo.commit({"new": "1"})
    synced(repo)
    after = tree.head()
    remove("a", repo=repo)
    assert Repo(restore("a", repo=repo).path).head() == after


@pytest.mark.full
def test_lfs_files_have_their_content(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.conda_tool('git-lfs=3.7.1')}{os.pathsep}{os.environ['PATH']}")
    repo.git("lfs", "install", "--skip-repo")
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "1", "mine.bin": "1"})
    tree = work(repo, "a")
    tree.write({"mine.bin": "edited"})
    repo.commit(
        {".gitattributes": "*.bin filter=lfs -text\n*.psd filter=lfs\n", "old.bin": "2", "new.psd": "3"}
    )
    assert synced(repo).outcome == "synced" and tree.status() == " M mine.bin"
    assert [(tree / name).read_text() for name in ("old.bin", "new.psd", "mine.bin")] == ["2", "3", "edited"]


@pytest.mark.full
@pytest.mark.parametrize("state", ["untouched", "edited"])
def test_submodules_follow_unless_work_is_in_the_way(repo, tmp_path, state):
    library = Repo.init(tmp_path / "library")
    repo.git("submodule", "add", library, "lib")
    repo.commit({})
    tree = work(repo, "a")
    if state == "edited":
        tree.write({"lib/README.md": "mine"})
    unpushed = Repo(repo / "lib").commit({"README.md": "newer"})
    repo.git("submodule", "add", library, "second")
    repo.commit({})
    done = sync("a", repo=repo)
    assert done.results[0].outcome == "synced" and (tree / "second/README.md").exists()
    if state == "edited":
        assert (tree / "lib/README.md").read_text() == "mine" and "left as it is" in done.warnings[0]
    else:
        assert (Repo(tree / "lib").head(), tree.status(), done.warnings) == (unpushed, "", ())


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
def test_each_side_keeps_what_it_wrote(clone, seed):
    """Main owns each file's last line, commits the first, and uncommitted edits the middle one."""
    rng = random.Random(seed)
    model = {name: ["a", "b", "c"] for name in "xyz"}
    on_main = dict.fromkeys(model, "c")
    clone.commit({name: f"{name}\n" * 20 + lines() for name in model})
    tree = Repo(create("a", repo=clone).path)

    def edit(checkout, name, old, new):
        checkout.write({name: (checkout / name).read_text().replace(f"\n{old}\n", f"\n{new}\n")})

    for step in range(4):
        name = rng.choice("xyz")
        edit(clone, name, on_main[name], f"main {step}")
        clone.commit({})
        on_main[name] = model[name][2] = f"main {step}"
        for place in rng.sample([0, 1], rng.randint(0, 2)):
            name = rng.choice("xyz")
            edit(tree, name, model[name][place], f"mine {place} {step}")
            model[name][place] = f"mine {place} {step}"
            if place == 0:
                tree.commit({})
            elif rng.random() < 0.5:
                tree.git("add", name)
        if rng.random() < 0.2:
            tree.git("push", "-q", "origin", "a")
        status = tree.status()
        assert synced(clone, fetch=False).outcome == "synced" and tree.status() == status
        assert {name: (tree / name).read_text()[40:] for name in model} == {
            name: lines(*parts) for name, parts in model.items()
        }
        tree.git("merge-base", "--is-ancestor", "main", "HEAD")
