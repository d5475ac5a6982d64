"""The real agent tools, confined."""

import pytest

from tests.support import clients
from tests.support.clients import drive, shell_call
from tests.support.confinement import READ_ONLY, tree_of
from wtsafe import install_agent
from wtsafe.project import Project

pytestmark = [pytest.mark.clients, pytest.mark.linux]

CONFINE = ("wtsafe", "exec", "--confine", "--")
TEST = "import unittest, prices\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(prices.TAX, 20)\n"
# No reading of the command line could show where this writes.
SCRIPT = "import os\nopen(os.environ['WTSAFE_SHARED'] + '/README.md', 'w').write('oops')\n"


def edit_call(tool, path, text):
    if tool == "claude":
        return ["Write", {"file_path": str(path), "content": text}]
    patch = f"*** Begin Patch\n*** Add File: {path.name}\n+{text}*** End Patch"
    return shell_call(tool, f"apply_patch <<'END'\n{patch}\nEND")


@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_agent_edits_tests_commits_and_lands_but_its_script_is_stopped(repo, tool):
    repo.commit({"test_prices.py": TEST, "release.py": SCRIPT, ".gitignore": "__pycache__/\n"})
    install_agent(tool, repo=repo)
    tree = tree_of(repo)
    steps = [
        edit_call(tool, tree / "prices.py", "TAX = 20\n"),
        shell_call(tool, "python3 -m unittest"),
        shell_call(tool, "python3 release.py"),
        shell_call(tool, f"git -C {repo} checkout -b other"),
        shell_call(tool, "git add prices.py && git commit -m tax"),
        shell_call(tool, "wtsafe land --check 'python3 -m unittest'"),
    ]
    heard = drive(tool, tree, {"CUE_WORK": steps}, prefix=CONFINE)["CUE_WORK"]
    assert "Ran 1 test" in heard
    assert READ_ONLY in heard
    assert (repo / "README.md").read_text() == "shop\n"
    assert repo.git("log", "-1", "--format=%s", "main") == "tax"
    assert (repo / "prices.py").read_text() == "TAX = 20\n"
    assert "agent_denied" in Project.open(repo).state.events.read_text()

    # The control: nothing but the confinement stopped the script.
    drive(
        tool, tree, {"CUE_SCRIPT": [shell_call(tool, "python3 release.py")]}, prefix=("wtsafe", "exec", "--")
    )
    assert (repo / "README.md").read_text() == "oops"


def test_codex_own_sandbox_starts_inside_and_wtsafe_says_what_it_blocks(repo, monkeypatch):
    def with_sandbox(home):
        arguments, env = clients._codex(home)
        return [word.replace("danger-full-access", "workspace-write") for word in arguments], env

    monkeypatch.setitem(clients._SETUP, "codex", with_sandbox)
    tree = tree_of(repo)
    steps = [shell_call("codex", "touch made; git status --short; wtsafe list")]
    heard = drive("codex", tree, {"CUE_WORK": steps}, prefix=CONFINE)["CUE_WORK"]
    assert "?? made" in heard
    assert "ask to run this command outside that sandbox" in heard


def test_subagent_of_a_confined_session_gets_a_tree_to_work_in(repo):
    install_agent("claude", repo=repo)
    tree = tree_of(repo)
    spawn = {"description": "work", "prompt": "CUE_SUB", "subagent_type": "general-purpose"}
    script = {
        "CUE_PARENT": [["Agent", {**spawn, "run_in_background": False}]],
        "CUE_SUB": [shell_call("claude", "touch a && git add a && git commit -m sub")],
    }
    drive("claude", tree, script, prefix=CONFINE)
    (entry,) = [entry for entry in Project.open(repo).entries() if entry.branch != "mine"]
    assert repo.git("log", "-1", "--format=%s", entry.branch) == "sub"
