import json
import re
import shlex
import time
from pathlib import Path

import pytest

from tests.support import payloads
from tests.support.repos import Repo, run
from wtsafe import create
from wtsafe.agents import claims
from wtsafe.agents.payloads import caller
from wtsafe.layout import State
from wtsafe.project import Project
from wtsafe.state import events, registry

pytestmark = pytest.mark.quick

LINES = Path(__file__).with_name("calls.txt").read_text().splitlines()
CALLS = [line.split(None, 2) for line in LINES if line and not line.startswith("#")]


@pytest.fixture
def folders(repo, tmp_path):
    repo.commit({"src/a.ts": "", "Makefile": ""})
    repo.git("branch", "other")
    repo.git("tag", "v1.x")
    repo.git("pack-refs", "--all")
    session = payloads.recorded("claude-PreToolUse-Bash")["session_id"]
    assert payloads.recorded("claude-PreToolUse-Write")["session_id"] == session
    found = {
        "shared": repo.path,
        "own": create("feat", repo=repo).path,
        "peer": create("peer", repo=repo, owner=f"claude:{session}/a1b2c3").path,
        "free": create("free", repo=repo, owner="orchestrator-7").path,
        "plain": Repo.init(tmp_path / "plain").path,
        "tmp": tmp_path / "tmp",
    }
    Repo.init(repo / "vendor/lib")
    create("inner", repo=Repo.init(repo / "apps/inner"))
    (found["own"] / "link").symlink_to(repo.path)
    (found["own"] / "Makefile").unlink()
    for tool in payloads.TOOLS:
        claims.add(repo / ".git/worktrees/feat", caller(payloads.shell(tool, "", repo), tool))
    return found


def test_table_is_large_and_half_harmless():
    assert len(CALLS) >= 150
    assert 0.4 < [verdict for verdict, _, _ in CALLS].count("allow") / len(CALLS) < 0.6


def test_table_gets_the_right_decision_through_every_translator(folders):
    wrong = []
    for verdict, where, call in CALLS:
        text = re.sub(r"<([a-z]+)>", lambda match: str(folders[match[1]]), call).replace("⏎", "\n")
        for tool in payloads.TOOLS:
            build = payloads.edit if text.startswith("edit ") else payloads.shell
            reason = payloads.refusal(tool, build(tool, text.removeprefix("edit "), folders[where]))
            (folders["shared"] / ".git/worktrees/free" / claims.FILE).unlink(missing_ok=True)
            has_advice = reason and re.search(r"(  wtsafe|\(wtsafe|  git|  cd) ", reason)
            if bool(reason) != (verdict == "deny") or (reason and not has_advice):
                wrong.append(f"{tool}: should {verdict} in {where}: {call}")
    assert not wrong, "\n".join(wrong)
    logged = {event["event"] for event in events.read(State(folders["shared"] / ".git"))}
    assert "agent_denied" in logged
    assert "hook_error" not in logged


def refusal(script, cwd, **fields):
    return payloads.refusal("claude", {**payloads.shell("claude", script, cwd), **fields})


@pytest.fixture
def tree(repo):
    return Repo(create("feat", repo=repo).path)


def test_advice_works_when_run(tmp_path):
    shop = Repo.init(tmp_path / "my shöp $HOME")
    create("feat", repo=shop)
    advice = refusal(f"git -C {shlex.quote(str(shop))} checkout -b x", tmp_path).rpartition(":  ")[2]
    assert refusal(advice, tmp_path) is None
    assert run("sh", "-c", f"{advice} && git branch --show-current", cwd=tmp_path).stdout == "my-branch\n"


def test_detached_shared_checkout_suggests_land(repo, tree):
    advice = repo.try_git("checkout", "-q", "--detach").stderr
    assert "git switch main" in advice and refusal("git switch main", repo) is None
    assert "wtsafe land" in refusal("git merge --ff-only feat", repo)
    assert "wtsafe land" in refusal("git pull --ff-only", repo)


def test_pause_allows_everything_until_it_ends(repo, tree):
    watchdog = Project.open(repo).state.watchdog
    watchdog.write_text(json.dumps({"paused_until": time.time() + 600}))
    assert refusal("git checkout -b x; rm README.md", repo) is None
    assert refusal("git stash pop", tree) is None
    watchdog.write_text(json.dumps({"paused_until": time.time() - 1}))
    assert refusal("git checkout -b x", repo)


def test_uninstalled_guard_allows_everything(repo, tree):
    repo.wtsafe("guard", "uninstall")
    assert refusal("git checkout -b x", repo) is None


def test_tree_may_return_to_its_branch(tree):
    tree.git("checkout", "-q", "--detach")
    assert refusal("git switch feat", tree) is None


def test_own_stash_entry_is_applied_by_id(repo, tree):
    for checkout in (tree, repo):
        checkout.write({"README.md": str(checkout)})
        checkout.git("stash")
    assert refusal("git stash drop", tree)
    assert refusal("git stash drop stash@{1}", tree) is None
    advice = refusal("git stash pop", tree).rpartition(":  ")[2]
    assert refusal(advice, tree) is None
    tree.git(*advice.split()[1:])
    assert (tree / "README.md").read_text() == str(tree)


def test_owners_are_told_apart(repo):
    first = create("first", repo=repo, owner="claude:s1").path
    second = create("second", repo=repo, owner="claude:s2").path
    helper = create("helper", repo=repo, owner="claude:s1/a1").path

    def may(target, cwd, session, **agent):
        return refusal(f"touch {target}/x", cwd, session_id=session, **agent) is None

    assert may(first, repo, "s1") and may(helper, helper, "s1", agent_id="a1")
    assert not may(first, second, "s2") and not may(first, first, "s2")
    assert not may(first, helper, "s1", agent_id="a1")
    assert may(first, first, "s1", agent_id="not-isolated")
    assert may(first, first, "after-clear")
    assert not may(helper, helper, "s1")
    project = Project.open(repo)
    registry.update(project.state, project.find("helper"), idle=True)
    assert may(helper, first, "s1") and not may(helper, second, "s2")


def test_odd_branch_names_are_read_from_the_entry(repo):
    tree = create('fix/"naïve"#1', repo=repo).path
    assert refusal("""git switch 'fix/"naïve"#1'""", tree) is None
    assert 'fix/"naïve"#1' in refusal("git switch main", tree)


def test_trees_inside_the_shared_checkout_are_open(repo):
    repo.configure('[trees]\nroot = ".trees"\n')
    tree = create("feat", repo=repo).path
    assert refusal("rm README.md; git commit -am x", tree) is None
    assert refusal("rm ../../README.md", tree)


def test_bare_layout_protects_the_protected_branchs_worktree(clone, tmp_path):
    run("git", "-C", tmp_path / "origin.git", "worktree", "add", tmp_path / "main", "main")
    tree = create("feat", repo=tmp_path / "main").path
    assert refusal("git reset --hard", tmp_path / "main")
    assert refusal("git reset --hard", tree) is None


@pytest.mark.parametrize(
    ("tool", "field"), [("gemini", "dir_path"), ("cursor", "working_directory"), ("opencode", "workdir")]
)
def test_working_folder_of_the_call_counts(repo, tree, tool, field):
    payload = payloads.shell(tool, "git reset --hard", tree)
    given = payload["output"]["args"] if tool == "opencode" else payload["tool_input"]
    given[field] = "../../shop"
    assert payloads.refusal(tool, payload)


def test_cursor_gets_its_own_answer_from_claudes_handler(repo, tree):
    assert payloads.ask("claude", payloads.shell("cursor", "ls", repo)) == {"permission": "allow"}
    assert payloads.ask("claude", payloads.shell("cursor", "git stash", repo))["permission"] == "deny"
