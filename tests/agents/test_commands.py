"""Package managers, formatters, kills, refs and globs, among trees that sessions have claimed."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.repos import Repo
from tests.support.sessions import Session
from wtsafe import create
from wtsafe.agents.payloads import Call
from wtsafe.agents.rules import decide
from wtsafe.agents.rules.checkouts import Checkouts
from wtsafe.agents.shell import parameters

LINES = Path(__file__).with_name("commands.txt").read_text().splitlines()
CALLS = [line.split(None, 2) for line in LINES if line and not line.startswith("#")]
FILES = ("src/app.js", "src/util.js", "docs/guide.md", "tools/gen.py", "tests/fixtures/a.json", "web/a.js")


@pytest.fixture
def folders(repo):
    repo.commit({**dict.fromkeys(FILES, ""), "scripts/build.sh": "", ".gitignore": "dist\nnode_modules\n"})
    repo.git("branch", "old-spike")
    own, peer = (Repo(create(name, repo=repo).path) for name in ("feat", "peer"))
    peer.write({"README.md": "stashed"})
    peer.git("stash")
    for checkout in (repo, own, peer):
        checkout.write({"src/app.js": "edited", "notes.txt": "", "dist/a.js": "", "node_modules/a/a.js": ""})
    assert Session("mine", own).may_write(own)
    assert Session("theirs", peer).may_write(peer)
    return {"shared": repo.path, "own": own.path, "peer": peer.path}


def test_table_gets_the_right_decision(folders):
    wrong = []
    for verdict, where, call in CALLS:
        script = re.sub(r"<([a-z]+)>", lambda match: str(folders[match[1]]), call).replace("⏎", "\n")
        cwd = str(folders[where])
        denial = decide.decide(Call(cwd, "claude:mine", script), Checkouts(cwd, "claude:mine"))
        if bool(denial) != (verdict == "deny"):
            wrong.append(f"should {verdict} in {where}: {call}")
    assert len(CALLS) > 700
    assert not wrong, "\n".join(wrong)


def test_kill_by_name_is_pointed_at_stop(repo):
    create("feat", repo=repo)
    session = Session("mine", repo)
    assert session.may_write(f"{repo}.worktrees/feat")
    advice = session.refusal("pkill -f vite").rpartition(":  ")[2]
    assert advice == "wtsafe stop feat"
    assert session.refusal(advice) is None


def test_settings_that_hold_the_hooks_may_be_edited_but_not_replaced(repo):
    create("feat", repo=repo)
    file = ".claude/settings.local.json"
    ours = '{"hooks": {"PreToolUse": [{"hooks": [{"command": "/bin/wtsafe hook claude"}]}]}}'

    def is_denied(**call):
        cwd = str(repo.path)
        return bool(decide.decide(Call(cwd, **call), Checkouts(cwd, "claude:mine")))

    repo.write({file: "{}"})
    assert not is_denied(script=f"echo '{{}}' > {file}")
    repo.write({file: ours})
    assert is_denied(script=f"echo '{{}}' > {file}")
    assert is_denied(script=f"sed -i /wtsafe/d {file}")
    assert is_denied(script=f"jq 'del(.hooks)' {file} > /tmp/s && mv /tmp/s {file}")
    assert not is_denied(script=f"jq '.model = 1' {file} > /tmp/s && mv /tmp/s {file}")
    assert is_denied(edits=[file], content="{}")
    assert not is_denied(edits=[file], content=ours)
    assert not is_denied(edits=[file])


@pytest.mark.parametrize("change", ["%/*", "%%/*", "#*/", "##*/", "%.js", "#x", "/a/b", "//a/b", "/a", "%.*"])
def test_variable_is_trimmed_as_bash_does(change):
    value = "a/banana.x/a.js"
    printed = subprocess.check_output(["bash", "-c", f'printf %s "${{0{change}}}"', value], text=True)
    assert parameters.modified(value, change) == printed
