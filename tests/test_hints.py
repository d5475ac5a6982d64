"""Every hint works when followed."""

import ast
import re
import shlex
import shutil

import pytest
import typer

import wtsafe
from scripts import reference
from tests.support.npm import npm_repo
from tests.support.processes import sleeper
from tests.support.repos import Repo, clone_of, run
from tests.support.tools import ROOT

# After a backtick, a quote, `$(`, `&&`, or the two spaces that set a command off from its sentence.
IN_TEXT = re.compile(r"""(?:[`"]|\$\(|&& |  )wtsafe ([a-z][^`")\n]*)""")
BUILDERS = {"command", "enter_command", "wtsafe_command", "_command"}
ANY = "1"  # stands for a value that is known only at run time


def words_of(nodes):
    return [
        node.value if isinstance(node, ast.Constant) else ANY
        for node in nodes
        if not isinstance(node, ast.Starred)
    ]


def command_lines(source):
    """The arguments of each wtsafe command that this source spells out, or builds from words."""
    tree = ast.parse(source)
    pieces = {piece for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for piece in node.values}
    for node in ast.walk(tree):
        words, text = [], ""
        if isinstance(node, ast.JoinedStr):
            text = "".join(words_of(node.values))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces:
            text = node.value
        elif isinstance(node, ast.List) and words_of(node.elts[:1]) == ["wtsafe"]:
            words = words_of(node.elts[1:]) if isinstance(node.elts[1], ast.Constant) else []
        elif isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in BUILDERS:
            is_decorator = ast.unparse(node.func) in ("app.command", "group.command")
            words = [] if is_decorator else words_of(node.args)
            while words[:1] == [ANY]:  # the project, and the like
                words.pop(0)
        if words and not words[0].startswith("-"):
            yield words
        yield from (shlex.split(line) for line in IN_TEXT.findall(text))


def fault_of(words, leaves):
    """Why the real parser rejects these words. A mere mention may leave required arguments out."""
    for name, command in leaves.items():
        length = name.count(" ") + 1
        if words[:length] == name.split():
            try:
                _, extra, _ = command.make_parser(command.context_class(command)).parse_args(words[length:])
            except typer.TyperException as error:
                return str(error)
            return f"unexpected {extra}" if extra else None
    is_group = any(name.split()[0] == words[0] for name in leaves) and set(words[1:]) <= {ANY}
    return None if is_group else "no such command"


@pytest.mark.quick
def test_every_command_line_in_the_source_parses():
    leaves = reference.leaves()
    lines = [
        (path.name, words)
        for path in (ROOT / "wtsafe").rglob("*.py")
        for words in command_lines(path.read_text())
    ]
    assert len(lines) > 120
    assert [(*line, fault) for line in lines if (fault := fault_of(line[1], leaves))] == []
    for wrong in ('"Try `wtsafe warm --deps none`."', "p.command('gc', name)", 'f"Run:  wtsafe rebase {x}"'):
        (words,) = command_lines(wrong)
        assert fault_of(words, leaves)


def failure(function, *args, **options):
    with pytest.raises(wtsafe.WtsafeError) as caught:
        function(*args, **options)
    return caught.value


def follow(text, lead):
    """Run, in a shell outside the repository, the command that comes after these words."""
    return run("sh", "-c", re.search(re.escape(lead) + r":  (.*)", text)[1])


def states(repo):
    return {tree.branch: tree.state for tree in wtsafe.list_trees(repo=repo).trees}


def test_only_the_commands_that_make_a_tree_offer_one_without_dependencies(repo):
    tree = Repo(wtsafe.create("old", repo=repo).path)
    for checkout in (repo, tree):
        checkout.commit({"package.json": "{"})
    assert "--deps" not in failure(wtsafe.sync_deps, repo=tree).hint
    assert "--deps" not in failure(wtsafe.warm, repo=repo).hint
    follow(failure(wtsafe.create, "new", repo=repo, owner="agent1").hint, "without dependencies")
    assert states(repo)["new"] == "ready"


@pytest.mark.full
def test_failed_install_in_a_worktree_that_is_being_adopted(tmp_path):
    repo = npm_repo(tmp_path / "shop", scripts={"postinstall": "false"})
    repo.git("worktree", "add", "-q", tmp_path / "theirs")
    follow(failure(wtsafe.env, "theirs", repo=repo).hint.replace("adopt", "adopt --no-scripts"), "worktree")
    repo.git("worktree", "add", "-q", tmp_path / "second")
    follow(failure(wtsafe.adopt, tmp_path / "second", owner="agent1").hint, "without dependencies")
    assert states(repo) == {"theirs": "ready", "second": "ready"}


@pytest.mark.full
def test_unfinished_trees_of_an_owner(repo, tmp_path):
    repo.configure(f"[trees]\nsetup = ['test -e {tmp_path}/mended']")
    hints = [failure(wtsafe.create, name, repo=repo, owner="agent1").hint for name in "abc"]
    follow(hints[0], "without set-up")
    (tmp_path / "mended").touch()
    follow(failure(wtsafe.path, "b", repo=repo).hint, "Finish it")
    follow(
        repo.wtsafe("doctor", check=False).stdout.replace("create c", f"create c --repo {repo}"), "Finish it"
    )
    assert states(repo) == dict.fromkeys("abc", "ready")


@pytest.mark.full
def test_names_that_have_no_tree(repo):
    follow(failure(wtsafe.path, "main", repo=repo).hint, "of your own")
    follow(failure(wtsafe.path, "it's-new", repo=repo).hint, "Make one")
    follow(failure(wtsafe.path, "no name", repo=repo).hint, "To see the trees")
    assert states(repo) == {"my-branch": "ready", "it's-new": "ready"}


@pytest.mark.full
def test_owned_trees_that_are_missing_moved_busy_or_dirty(repo):
    trees = {
        name: Repo(wtsafe.create(name, repo=repo, owner="agent1").path)
        for name in ("gone", "moved", "busy", "dirty")
    }
    shutil.rmtree(trees["gone"])
    follow(failure(wtsafe.path, "gone", repo=repo).hint, "gone for good")
    trees["moved"].git("switch", "-qc", "elsewhere")
    follow(failure(wtsafe.create, "moved", repo=repo, owner="agent1").hint, "its branch now")
    with sleeper(trees["busy"]):
        follow(failure(wtsafe.remove, "busy", repo=repo, owner="agent1").hint, "processes first")
    trees["dirty"].write({"draft": "work"})
    assert failure(wtsafe.remove, "dirty", repo=repo).hint.endswith("add --owner agent1.")
    rescued = follow(failure(wtsafe.remove, "dirty", repo=repo, owner="agent1").hint, "work rescued").stdout
    assert states(repo) == {"elsewhere": "ready"}
    run("sh", "-c", re.search(r"WT=.*", rescued)[0])
    assert (trees["dirty"] / "draft").read_text() == "work"


@pytest.mark.full
def test_nested_repositories_that_an_owners_tree_left_out(repo):
    repo.commit({".gitignore": "inner/\n"})
    Repo.init(repo / "inner")
    created = wtsafe.create("a", repo=repo, owner="agent1")
    follow("\n".join(created.warnings), "To add them")
    assert (created.path / "inner/README.md").exists()


@pytest.mark.full
def test_conflict_in_the_list_and_a_failed_checks_tree(repo):
    tree = Repo(wtsafe.create("a", repo=repo, owner="agent1").path)
    tree.commit({"README.md": "ours\n"})
    land = ("land", "a", "--owner=agent1", "--keep-failed", "--check", "touch report; false")
    follow(repo.wtsafe(*land, check=False).stdout, "seen enough")
    assert list(states(repo)) == ["a"]
    repo.commit({"README.md": "theirs\n"})
    listed = run("wtsafe", "list", "--repo", repo).stdout
    assert "a conflicts with main in README.md" in listed
    waiting = run("sh", "-c", re.search(r"To catch up:  (.*)", listed)[1], check=False).stdout
    tree.write({"README.md": "both\n"})
    follow(waiting, "then")
    assert wtsafe.land("a", repo=repo).results[0].outcome == "landed"


@pytest.mark.full
def test_protected_branch_that_has_diverged_from_the_remote(clone, tmp_path):
    for name in "ab":
        Repo(wtsafe.create(name, repo=clone).path).commit({name: name})
    wtsafe.land("a", repo=clone)
    other = clone_of(tmp_path / "origin.git", tmp_path / "other")
    other.commit({"theirs": ""})
    other.git("push", "-q")
    (refused,) = wtsafe.land("b", repo=clone, push=True).results
    run("sh", "-c", re.search(r"`(git .*?)`", refused.detail)[1], cwd=clone)
    assert wtsafe.land("b", repo=clone, push=True).results[0].outcome == "landed"


@pytest.mark.full
def test_landing_a_parent_too_keeps_the_check_and_the_push(clone, tmp_path):
    Repo(wtsafe.create("parent", repo=clone, owner="agent1").path).commit({"a": ""})
    Repo(wtsafe.create("child", base="parent", repo=clone, owner="agent2").path).commit({"b": ""})
    (refused,) = wtsafe.land("child", repo=clone, push=True, check=f"touch {tmp_path}/checked").results
    follow(refused.detail, "If it is finished")
    assert (tmp_path / "checked").exists() and (clone / "b").exists()
    assert Repo(tmp_path / "origin.git").head("main") == clone.head()
