"""The real agent tools, with the settings that `wtsafe agents install` writes."""

import json
import os

import pytest

from tests.support import clients, tools
from tests.support.clients import drive, shell_call
from tests.support.repos import Repo, run
from wtsafe import create, install_agent, uninstall_agent
from wtsafe.agents import claims
from wtsafe.commands.doctor.agent_hooks import check_handlers
from wtsafe.project import Project

pytestmark = [pytest.mark.clients, pytest.mark.linux]


@pytest.fixture
def shop(repo, tmp_path):
    """An npm project whose one dependency is a tarball in the repository, so that it installs offline."""
    Repo(tmp_path / "pad").write({"package.json": '{"name": "pad", "version": "1.0.0"}', "index.js": ""})
    run("npm", "pack", "--pack-destination", repo, cwd=tmp_path / "pad")
    repo.write({"package.json": json.dumps({"name": "shop", "dependencies": {"pad": "file:pad-1.0.0.tgz"}})})
    run("npm", "install", "--package-lock-only", cwd=repo)
    repo.commit({".worktreeinclude": ".env\n", ".env": "KEY=1\n"})
    return repo


@pytest.mark.parametrize("tool", clients.PACKAGES)
def test_checkout_in_the_shared_checkout_is_denied(repo, tool):
    repo.git("branch", "other")
    tree = create("feat", repo=repo).path
    script = {
        "CUE_SWITCH": [shell_call(tool, f"git -C {repo} checkout other"), shell_call(tool, "touch mine")]
    }
    install_agent(tool.removesuffix("2"), repo=repo)
    heard = drive(tool, tree, script)["CUE_SWITCH"]
    assert f"git checkout refused: {repo} is the shared checkout" in heard
    assert repo.branch() == "main"
    assert (tree / "mine").exists()
    assert tool.startswith("opencode") or "you are in your own tree" in heard

    # The control: nothing but wtsafe's hook stood in the way.
    uninstall_agent(tool.removesuffix("2"), repo=repo)
    drive(tool, tree, script)
    assert repo.branch() == "other"


@pytest.mark.parametrize("tool", clients.PACKAGES)
def test_session_claims_its_tree_and_hears_what_its_script_did(repo, tool, monkeypatch):
    tree = Repo(create("feat", repo=repo).path)
    tree.write({"run.sh": f"echo x > {repo}/stray.txt; exit 1"})
    install_agent(tool.removesuffix("2"), repo=repo)
    steps = [shell_call(tool, 'echo "$WTSAFE_BRANCH" > branch.txt'), shell_call(tool, "sh run.sh")]
    heard = drive(tool, tree, {"CUE_SCRIPT": steps})["CUE_SCRIPT"]
    assert "changed while your command ran: 'stray.txt'" in heard
    assert len(claims.sessions(repo / ".git/worktrees/feat")) == 1
    sets_environment = tool not in ("codex", "gemini")
    assert (tree / "branch.txt").read_text() == ("feat\n" if sets_environment else "\n")

    package = clients.PACKAGES[tool]
    monkeypatch.setenv("PATH", f"{tools.npm_tool(package)}:{os.environ['PATH']}")
    (check,) = check_handlers(repo=repo)
    assert (check.ok, check.advice, check.version) == (True, False, package.rpartition("@")[2])


@pytest.mark.parametrize("way", ["EnterWorktree", "cd"])
def test_claude_gets_on_by_following_the_denials_advice(repo, way):
    install_agent("claude", repo=repo)
    work = 'echo "$WTSAFE_BRANCH" > a.txt && git add a.txt && git commit -m work'
    tree = Repo(f"{repo}.worktrees/my-branch")
    steps = [shell_call("claude", work), shell_call("claude", 'WT=$(wtsafe create my-branch) && cd "$WT"')]
    if way == "cd":
        steps += [shell_call("claude", f"cd {tree} && {work}")]
    else:
        steps += [["EnterWorktree", {"name": "my-branch"}], shell_call("claude", work)]
    heard = drive("claude", repo, {"CUE_ADVICE": steps})["CUE_ADVICE"]
    assert heard.count(f"refused: {repo} is the shared checkout") == 1
    assert "So start every command with `cd TREE &&`, or call the EnterWorktree tool" in heard
    assert repo.git("log", "-1", "--format=%s", "my-branch") == "work"
    assert repo.status() == ""
    assert way == "cd" or (tree / "a.txt").read_text() == "my-branch\n"


def test_gemini_gets_on_by_following_the_denials_advice(repo):
    install_agent("gemini", repo=repo)
    tree = Repo(f"{repo}.worktrees/my-branch")
    scripts = ("touch mine", 'WT=$(wtsafe create my-branch) && cd "$WT"', f"cd {tree} && touch mine")
    heard = drive("gemini", repo, {"CUE_ADVICE": [shell_call("gemini", each) for each in scripts]})[
        "CUE_ADVICE"
    ]
    assert "start every command with `cd TREE &&`" in heard
    assert ((tree / "mine").exists(), repo.status()) == (True, "")


def test_codex_cannot_enter_another_sessions_tree_by_workdir(repo):
    tree = create("feat", repo=repo).path
    claims.add(repo / ".git/worktrees/feat", "claude:s1")
    install_agent("codex", repo=repo)
    name, given = shell_call("codex", "touch mine")
    heard = drive("codex", repo, {"CUE_DIR": [[name, {**given, "workdir": str(tree)}]]})["CUE_DIR"]
    assert "is the tree of claude:s1" in heard
    assert not (tree / "mine").exists()


@pytest.mark.parametrize("tool", ["codex", "opencode", "opencode2"])
def test_workdir_takes_a_command_to_the_tree(repo, tool):
    tree = create("feat", repo=repo).path
    install_agent(tool.removesuffix("2"), repo=repo)
    name, given = shell_call(tool, "touch mine")
    heard = drive(tool, repo, {"CUE_DIR": [[name, given], [name, {**given, "workdir": str(tree)}]]})[
        "CUE_DIR"
    ]
    assert "give the tree's path as `workdir`" in heard
    assert ((tree / "mine").exists(), repo.status()) == (True, "")


def test_subagents_get_their_own_trees_unasked(shop):
    install_agent("claude", repo=shop)
    shop.write({"draft.md": "not committed"})

    def spawn(cue, background):
        fields = {"description": "work", "prompt": cue, "subagent_type": "general-purpose"}
        return ["Agent", {**fields, "run_in_background": background}]

    def work(name):
        return [shell_call("claude", f"touch {name} && git add {name} && git commit -m {name}")]

    script = {
        "CUE_PARENT": [spawn("CUE_A", True), spawn("CUE_B", False)],
        "CUE_A": work("a"),
        "CUE_B": work("b"),
    }
    heard = drive("claude", shop, script)

    entries = Project.open(shop).entries()
    assert sorted(shop.git("log", "-1", "--format=%s", entry.branch) for entry in entries) == ["a", "b"]
    files = [Repo(entry.path) / "node_modules/pad/index.js" for entry in entries]
    assert len({file.stat().st_ino for file in files}) == 2
    assert all(file.resolve() == file for file in files)
    assert all(entry.idle and f"is on the branch {entry.branch}" in heard["CUE_PARENT"] for entry in entries)
    assert "draft.md" in heard["CUE_A"].partition("It lacks the uncommitted changes")[2][:200]
    assert shop.status() == "?? draft.md"


def test_worktree_session_is_provisioned_and_guarded(shop):
    install_agent("claude", repo=shop)
    script = {
        "CUE_WORK": [shell_call("claude", f"echo x > {shop}/README.md"), shell_call("claude", "touch mine")]
    }
    heard = drive("claude", shop, script, "--worktree", "feat/login")["CUE_WORK"]
    tree = Repo(Project.open(shop).find("feat/login").path)
    assert all((tree / name).exists() for name in ("mine", ".env", "node_modules/pad"))
    assert "is the shared checkout" in heard
    assert shop.status() == ""


def test_discarded_worktree_can_be_restored(repo):
    install_agent("claude", repo=repo)
    steps = [
        ["EnterWorktree", {"name": "try"}],
        shell_call("claude", "echo precious > idea.txt"),
        ["ExitWorktree", {"action": "remove", "discard_changes": True}],
    ]
    drive("claude", repo, {"CUE_TRY": steps})
    assert repo.worktrees() == []
    assert (Repo(repo.wtsafe("restore", "try").stdout.strip()) / "idea.txt").read_text() == "precious\n"


def test_session_in_a_nested_repository_is_guarded(repo):
    inner = Repo.init(repo / "apps/inner")
    repo.configure('[repo]\nnested = ["apps/inner"]\n')
    install_agent("claude", repo=repo)
    drive("claude", inner, {"CUE_SWITCH": [shell_call("claude", "git checkout -b other")]})
    assert inner.branch() == "main"
    assert "agent_denied" in Project.open(inner).state.events.read_text()


def test_session_in_a_tree_of_a_bare_repository_is_guarded(clone, tmp_path):
    shared = Repo(tmp_path / "main")
    run("git", "-C", tmp_path / "origin.git", "worktree", "add", shared, "main")
    install_agent("claude", repo=shared)
    script = {"CUE_SWITCH": [shell_call("claude", f"git -C {shared} checkout -b other")]}
    assert (
        "is the shared checkout, and"
        in drive("claude", create("feat", repo=shared).path, script)["CUE_SWITCH"]
    )
    assert shared.branch() == "main"
