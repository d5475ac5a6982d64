import shutil

import pytest

from tests.support import payloads
from tests.support.repos import FIXTURES, Repo
from wtsafe import create, install_agent, layout, restore
from wtsafe.agents import briefing
from wtsafe.project import Project

AGENT = "af8d0a0b72b77744d"
BRANCH = f"agent-{AGENT}"


def event(kind, cwd, **fields):
    return payloads.recorded(f"claude-{kind}", **{"cwd": str(cwd), "session_id": "s1", **fields})


def worktree(cwd, name, **fields):
    status, output = payloads.send("claude", event("WorktreeCreate", cwd, name=name, **fields))
    assert status == 0
    return Repo(output.removesuffix("\n"))


def context(payload, tool="claude"):
    return payloads.ask(tool, payload)["hookSpecificOutput"]["additionalContext"]


def spawn(cwd, **given):
    return payloads.ask("claude", event("PreToolUse-Agent", cwd, tool_input={"prompt": "p", **given}))


def test_worktree_gets_included_files_and_nested_repositories(repo):
    repo.commit({".worktreeinclude": ".env\n", ".env": "KEY=1", "src/a": ""})
    Repo.init(repo / "apps/inner")
    repo.configure('[repo]\nnested = ["apps/inner"]\n')
    tree = worktree(repo / "src", "feat/login")
    assert (tree / ".env").read_text() == "KEY=1"
    assert tree.branch() == Repo(tree / "apps/inner").branch() == "feat/login"


def test_worktree_is_reopened_by_a_later_session_but_not_taken_from_others(repo, capsys):
    assert worktree(repo, "x").path == worktree(repo, "x", session_id="s2").path
    assert Project.open(repo).find("x").owner == "claude:s2"
    create("y", repo=repo, owner="worker-1")
    assert payloads.send("claude", event("WorktreeCreate", repo, name="y")) == (1, "")
    assert "belongs to worker-1" in capsys.readouterr().err


@pytest.mark.quick
def test_failed_set_up_gives_no_path(repo, capsys):
    repo.configure('[trees]\nsetup = ["exit 7"]\n')
    assert payloads.send("claude", event("WorktreeCreate", repo, name="x")) == (1, "")
    assert "exit 7" in capsys.readouterr().err


def test_pull_request_is_fetched(clone):
    tip = Repo(create("theirs", repo=clone).path).commit({"pr.txt": ""})
    clone.git("push", "origin", "theirs:refs/pull/12/head")
    assert worktree(clone, "pr-12").head() == tip
    assert worktree(clone, "pr-13").head() == clone.head()


def test_subagent_works_on_its_parents_code(repo):
    Repo.init(repo / "inner")
    repo.configure('[repo]\nnested = ["inner"]\n')
    parent = worktree(repo, "feat")
    inner_tip = Repo(parent / "inner").commit({"b": ""})
    tip = parent.commit({"a": "", ".gitignore": "inner/\n"})
    parent.write({"dräft.md": "", "a": "edited"})
    tree = worktree(parent, BRANCH)
    assert (tree.head(), Repo(tree / "inner").head()) == (tip, inner_tip)

    told = context(event("SubagentStart", tree))
    assert all(word in told for word in (str(tree), BRANCH, str(repo), '"a", "dräft.md"'))
    result = event(
        "PreToolUse-Agent", parent, hook_event_name="PostToolUse", tool_response={"agentId": AGENT}
    )
    assert f"wtsafe land {BRANCH}" in context(result)

    def idle():
        return [Project.open(place).find(BRANCH).idle for place in (repo, repo / "inner")]

    assert idle() == [False, False]
    payloads.ask("claude", event("SubagentStop", tree / "inner"))
    assert idle() == [True, True]
    payloads.ask("claude", event("SubagentStart", tree))
    assert idle() == [False, False]


def test_subagent_without_a_tree_marks_nothing(repo):
    parent = worktree(repo, "feat")
    payloads.ask("claude", event("SubagentStop", parent))
    assert not Project.open(repo).find("feat").idle


def test_origin_of_format_1_is_read(repo):
    tree = worktree(repo, BRANCH)
    admin = layout.checkout_at(tree.path).git_dir
    shutil.copy(FIXTURES / "formats/v1" / briefing.ORIGIN_FILE, admin)
    assert '"src/draft.ts", and 2 more' in context(event("SubagentStart", tree))


def test_subagent_that_may_write_is_isolated(repo):
    assert spawn(repo) == {}  # not guarded yet
    install_agent("claude", repo=repo)
    repo.write(
        {
            ".claude/agents/reader.md": "---\r\ntools:\r\n  - Read\r\n  - Grep\r\n---\r\nNever Write.",
            ".claude/agents/fixer.md": "---\ntools: Read, Bash\n---\n",
        }
    )
    for kind in ("general-purpose", "fixer", "from-a-plugin:helper"):
        updated = {"prompt": "p", "subagent_type": kind, "isolation": "worktree"}
        answer = {"hookEventName": "PreToolUse", "updatedInput": updated}
        assert spawn(repo, subagent_type=kind) == {"hookSpecificOutput": answer}
    assert spawn(repo, subagent_type="Explore") == spawn(repo, subagent_type="reader") == {}
    assert spawn(repo, isolation="remote") == {}
    repo.configure("[agents]\nisolate_subagents = false\n")
    assert spawn(repo) == {}


def test_definitions_are_found_by_name_in_any_subfolder_and_teammates_are_left_alone(repo, home, monkeypatch):
    install_agent("claude", repo=repo)
    reads, writes = "---\nname: {}\ntools: Read, Grep\n---\n", "---\nname: {}\n---\ntools: Read"
    repo.write(
        {
            ".claude/agents/a/b/one.md": reads.format('"reviewer"'),
            ".claude/agents/two.md": writes.format("both"),
        }
    )
    Repo(home).write(
        {".claude/agents/x/both.md": reads.format("both"), ".claude/agents/y.md": reads.format("mine")}
    )
    isolated = {kind for kind in ("reviewer", "one", "both", "mine") if spawn(repo, subagent_type=kind)}
    assert isolated == {"one", "both"}

    assert spawn(repo, name="researcher")
    monkeypatch.setenv("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS", "1")
    assert spawn(repo, name="researcher") == {}
    assert spawn(repo)


def test_removal_rescues_and_can_be_repeated(repo):
    tree = worktree(repo, "x")
    tree.write({"idea.txt": "precious"})
    payload = event("WorktreeRemove", tree, worktree_path=str(tree), session_id="after-clear")
    assert "wtsafe restore" in payloads.ask("claude", payload)["systemMessage"]
    assert payloads.ask("claude", payload) == {}
    assert not tree.path.exists()
    assert (restore("x", repo=repo).path / "idea.txt").read_text() == "precious"


def test_removal_leaves_what_is_not_claudes(repo, tmp_path):
    repo.git("worktree", "add", tmp_path / "plain")
    for path in (tmp_path / "plain", create("y", repo=repo, owner="worker-1").path, repo.path):
        assert payloads.send("claude", event("WorktreeRemove", repo, worktree_path=str(path))) == (1, "")
        assert (path / "README.md").exists()


@pytest.mark.parametrize("tool", ["claude", "codex", "gemini"])
def test_session_is_told_where_it_is(repo, tool):
    assert payloads.ask(tool, payloads.recorded(f"{tool}-SessionStart", cwd=str(repo))) == {}
    tree = create("feat", repo=repo).path
    assert "is the shared checkout" in context(payloads.recorded(f"{tool}-SessionStart", cwd=str(repo)), tool)
    assert "on the branch feat" in context(payloads.recorded(f"{tool}-SessionStart", cwd=str(tree)), tool)
