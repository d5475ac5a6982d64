import codecs
import json
import os
import re
import shlex
import shutil
import sys

import pytest

from tests.support import payloads
from tests.support.repos import FIXTURES, Repo, run
from wtsafe import UsageError, WtsafeError, agent_status, create, install_agent, uninstall_agent
from wtsafe.agents import settings, tools
from wtsafe.commands.doctor.agent_hooks import check_handlers

THEIRS = {"type": "command", "command": "./lint.sh"}
EXISTING = {
    "env": {"NAME": "Café"},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}], "Stop": []},
}


def states(tool, repo):
    return [each.state for each in agent_status(tool, repo=repo).files]


@pytest.mark.parametrize("tool", payloads.TOOLS)
def test_install_is_idempotent_really_runs_and_comes_out_again(repo, tool):
    assert install_agent(tool, repo=repo, dry_run=True).files[0].added
    assert (states(tool, repo), check_handlers(repo=repo)) == (["absent"], ())
    (change,) = install_agent(tool, repo=repo).files
    written = change.path.read_bytes()
    (again,) = install_agent(tool, repo=repo).files
    assert (change.changed, again.changed, again.added, change.path.read_bytes()) == (
        True,
        False,
        (),
        written,
    )
    assert (states(tool, repo), repo.status()) == (["installed"], "")
    assert [(check.tool, check.ok) for check in check_handlers(repo=repo)] == [(tool, True)]
    assert payloads.refusal(tool, payloads.shell(tool, "git stash", repo))
    assert uninstall_agent(tool, repo=repo).files[0].removed == change.added
    assert not change.path.exists()
    assert not uninstall_agent(tool, repo=repo).files[0].changed


def test_existing_settings_keep_their_content_style_mode_and_symlink(repo, tmp_path):
    original = codecs.BOM_UTF8 + (json.dumps(EXISTING, indent="\t", ensure_ascii=False) + "\n").encode()
    real = tmp_path / "dotfiles.json"
    real.write_bytes(original := original.replace(b"\n", b"\r\n"))
    real.chmod(0o600)
    (repo / ".claude").mkdir()
    (repo / tools.CLAUDE_FILE).symlink_to(real)
    install_agent("claude", repo=repo)
    merged = json.loads(real.read_bytes())
    assert merged["hooks"]["PreToolUse"][0]["hooks"] == [THEIRS] and len(merged["hooks"]["PreToolUse"]) == 2
    uninstall_agent("claude", repo=repo)
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (original, 0o600)
    assert (repo / tools.CLAUDE_FILE).is_symlink()


@pytest.mark.repeats
@pytest.mark.parametrize(
    "content",
    [
        b'{"a": 1,}',
        b"// mine\n{}",
        b"[]",
        b'{"hooks": []}',
        b'{"hooks": {"PreToolUse": {}}}',
        b'{"a": 1, "a": 2}',
        b'{"a": "\xe9"}',
        pytest.param(b" " * (settings.MAX_BYTES + 1), id="huge"),
    ],
)
def test_unparsable_file_stops_the_whole_install(repo, content):
    inner = Repo.init(repo / "inner")
    inner.write({tools.CLAUDE_FILE: content})
    with pytest.raises(WtsafeError, match=r"inner/\.claude/settings\.local\.json"):
        install_agent("claude", repo=repo)
    assert (inner / tools.CLAUDE_FILE).read_bytes() == content
    assert not (repo / ".claude").exists()


@pytest.mark.quick
def test_claude_is_installed_in_the_shared_checkouts_from_anywhere(repo):
    inner = Repo.init(repo / "apps/inner")
    done = install_agent("claude", repo=create("feat", repo=repo).path)
    assert [each.path for each in done.files] == [repo / tools.CLAUDE_FILE, inner / tools.CLAUDE_FILE]
    assert inner.status() == ""
    assert f"{inner} is not guarded yet" in done.warnings[0]


def test_bare_layout_is_guarded_from_the_users_settings(clone, tmp_path, home):
    run("git", "-C", tmp_path / "origin.git", "worktree", "add", tmp_path / "main", "main")
    install_agent("claude", repo=tmp_path / "main")
    assert set(json.loads((home / ".claude/settings.json").read_text())["hooks"]) == {
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "SessionStart",
        "SessionEnd",
    }
    assert states("claude", tmp_path / "main") == ["installed", "installed"]


def test_another_worktree_hook_is_not_doubled(repo):
    repo.write({".claude/settings.json": json.dumps({"hooks": {"WorktreeCreate": [{"hooks": [THEIRS]}]}})})
    done = install_agent("claude", repo=repo)
    assert "WorktreeCreate hook already" in done.warnings[0]
    assert "Worktree" not in (repo / tools.CLAUDE_FILE).read_text()
    assert states("claude", repo) == ["installed"]


def test_only_claude_needs_a_repository():
    assert install_agent("gemini").files[0].changed
    with pytest.raises(UsageError, match="not in a git repository"):
        install_agent("claude")


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (None, "failed"),
        ("exit 1", "failed"),
        ("echo {}", "allowed"),
        ("echo '\"deny\"'", "denied `git status`"),
    ],
)
def test_broken_handler_is_found_and_mended(repo, tmp_path, monkeypatch, script, problem):
    old = Repo(tmp_path / "old venv's bin")
    old.write({"wtsafe": f"#!/bin/sh\n{script}\n"})
    (old / "wtsafe").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(old / "python"))
        install_agent("codex", repo=repo)
    if script is None:
        shutil.rmtree(old)
    (check,) = check_handlers(repo=repo)
    assert not check.ok and problem in check.message
    repo.wtsafe(*check.fix.split()[1:])
    assert check_handlers(repo=repo)[0].ok
    assert "old venv" not in check.path.read_text()


def test_hooks_that_are_turned_off_are_no_pass(repo):
    repo.write({".claude/settings.json": '{"disableAllHooks": true}'})
    assert "turn all hooks off" in install_agent("claude", repo=repo).warnings[0]
    assert not check_handlers(repo=repo)[0].ok


def test_plugin_of_format_1_is_known_and_others_are_left_alone(repo):
    path = tools.user_file("opencode")
    path.parent.mkdir(parents=True)
    sample = (FIXTURES / "formats/v1/opencode-plugin.js").read_text()
    path.write_text(sample)
    assert agent_status("opencode").files[0].command == "/opt/bin/wtsafe hook opencode"
    for text in (sample.replace("format 1", "format 3"), "// mine"):
        path.write_text(text)
        for action in (install_agent, uninstall_agent):
            with pytest.raises(WtsafeError, match="left alone"):
                action("opencode")
        assert path.read_text() == text


def test_commands_say_what_is_left_to_do(repo):
    assert repo.wtsafe("agents", "status", "codex", check=False).returncode == 1
    said = repo.wtsafe("agents", "install", "codex").stdout
    assert all(words in said for words in ("+ PreToolUse", "/hooks", f"{repo}/.git/objects", "wtsafe adopt"))
    assert (
        json.loads(repo.wtsafe("agents", "status", "codex", "--json").stdout)["files"][0]["state"]
        == "installed"
    )
    assert "preToolUse" in json.loads(repo.wtsafe("agents", "install", "cursor", "--print").stdout)["hooks"]
    assert 'WT=$(wtsafe create BRANCH) && cd "$WT"' in repo.wtsafe("agents", "instructions").stdout
    assert all("wtsafe adopt" in install_agent(tool).next_steps[-1] for tool in ("cursor", "conductor"))


def on_path(monkeypatch, tmp_path, tool, prints):
    program = tmp_path / "bin" / tool
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\necho '{prints}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


def test_doctor_fails_a_codex_that_omits_workdir(repo, tmp_path, monkeypatch):
    install_agent("codex", repo=repo)
    on_path(monkeypatch, tmp_path, "codex", "codex-cli 0.153.3")
    (check,) = check_handlers(repo=repo)
    assert (check.ok, check.fix) == (False, "Update codex to 0.177.3 or later.")
    on_path(monkeypatch, tmp_path, "codex", "codex-cli 0.180.0")
    (check,) = check_handlers(repo=repo)
    assert (check.ok, check.advice, check.version) == (True, False, "0.180.0")


@pytest.mark.full
def test_doctor_fails_the_first_plugin_under_opencode_2_until_it_is_reinstalled(repo, tmp_path, monkeypatch):
    (change,) = install_agent("opencode", repo=repo).files
    command = json.dumps(shlex.split(settings.command_line("opencode")))
    sample = (FIXTURES / "formats/v1/opencode-plugin.js").read_text()
    change.path.write_text(re.sub(r"(?<=const COMMAND = ).*(?=;)", command, sample))
    for version, works in (("1.19.5", True), ("2.2.5", False)):
        on_path(monkeypatch, tmp_path, "opencode", version)
        (check,) = check_handlers(repo=repo)
        assert (check.ok, check.fix) == (works, "wtsafe agents install opencode")
    install_agent("opencode", repo=repo)
    assert [(check.ok, check.fix) for check in check_handlers(repo=repo)] == [(True, "")]


def test_plugin_of_format_2_is_known():
    path = tools.user_file("opencode")
    path.parent.mkdir(parents=True)
    shutil.copy(FIXTURES / "formats/opencode-plugin-v2.js", path)
    assert agent_status("opencode").files[0].command == "/opt/bin/wtsafe hook opencode"
