import json

import pytest

from tests.support.made_up import SKIPS, frob_repo
from wtsafe import leaks

# It remembers a failure, and refuses to try again.
SULKS = """
grep -qs FAILED node_modules/.frob && exit 3
grep -q broken src/a.txt && { echo src/a.txt FAILED > node_modules/.frob; exit 1; }
echo src/a.txt ok > node_modules/.frob
"""


@pytest.mark.quick
def test_a_skipped_build_is_a_leak_until_an_uncommitted_fix(tmp_path):
    repo = frob_repo(tmp_path / "my shöp", f"[ -f frob.conf ] && . ./frob.conf\n{SKIPS}")

    done = repo.wtsafe("leaks", "--json", "--", "frob", check=False)

    result = json.loads(done.stdout)
    assert (done.returncode, result["schema"], result["verdict"]) == (1, 1, "leak")
    (finding,) = result["findings"]
    assert (finding["path"], finding["write"], finding["keys"]) == (
        "node_modules/.frob/done",
        "in_place",
        "relative",
    )
    assert (finding["tool"], finding["carried_by"], finding["risk"]) == ("", "copy", "suspect")
    assert [(trial["way"], trial["differences"]) for trial in result["trials"]] == [
        ("copy", ["out/a.txt was not produced"]),
        ("hard_link", ["out/a.txt was not produced"]),
    ]
    assert result["files_examined"] == 6
    assert result["canaries_found"] == result["canaries_planted"] > 0

    repo.write({"frob.conf": "STATE=out/state\n"})
    fixed = repo.wtsafe("leaks", "--", "frob")

    assert "No leak observed" in fixed.stdout and "left no state" in fixed.stdout
    assert "Files examined: 5. Outputs compared: 2." in fixed.stdout
    assert "Your checkout: unchanged, of 6 files." in fixed.stdout


def test_a_remembered_failure_is_a_risk_until_a_donor_fails(tmp_path):
    repo = frob_repo(tmp_path / "shop", SULKS)

    green = repo.wtsafe("leaks", "--", "frob")
    broken = leaks(["frob"], repo=repo, break_command="echo broken > src/a.txt")

    assert "Risk not exercised: node_modules/.frob" in green.stdout
    assert "wrote through to 1 of the donor's files" in green.stdout
    assert (broken.verdict, broken.controls) == ("leak", (0, 0, 0))
    assert {(trial.donor, trial.status) for trial in broken.trials} == {("used", 0), ("broken", 3)}
    assert repo.status() == ""


def test_the_map_tells_each_way_of_writing_and_of_travelling(tmp_path, home):
    script = """
        cd node_modules; mkdir -p .cache/swap "$HOME/.cache/frob"
        echo "$OLDPWD/src/a.txt" > .cache/own
        echo "$OLDPWD/src/a.txt" > .cache/swap/new && mv .cache/swap/new .cache/swap/state
        [ -e .once ] || echo 1 > .once
        rm -f frob/index.js
        echo "$OLDPWD/src/a.txt" > "$TMPDIR/frob.log"
        echo src/a.txt > "$HOME/.cache/frob/seen"
        ! grep -q broken ../src/a.txt
    """

    result = leaks("frob", repo=frob_repo(tmp_path / "shop", script), break_command="echo broken > src/a.txt")

    assert result.verdict == "none_observed"
    assert {f.path: (f.write, f.keys, f.carried_by, f.risk) for f in result.findings} == {
        "node_modules/.cache/own": ("in_place", "absolute", "hard_link", "not_observed"),
        "node_modules/.cache/swap/state": ("replaced", "absolute", "nothing", "none"),
        "node_modules/.once": ("not_rewritten", "unknown", "copy", "not_observed"),
        "node_modules/frob/index.js": ("deleted", "unknown", "copy", "not_observed"),
        "$TMPDIR/frob.log": ("in_place", "absolute", "shared", "not_observed"),
        f"{home}/.cache/frob/seen": ("unknown", "relative", "shared", "not_exercised"),
    }
    assert all(finding.fix for finding in result.findings)


def test_state_in_tmpdir_is_tried_too(tmp_path):
    result = leaks('STATE="$TMPDIR/frob" frob', repo=frob_repo(tmp_path / "shop", SKIPS))

    assert result.verdict == "leak"
    assert [trial.way for trial in result.trials if trial.differences] == ["tmpdir"]
    assert [(f.path, f.risk) for f in result.findings] == [("$TMPDIR/frob/done", "suspect")]


def test_a_leak_that_leaves_no_file_is_laid_to_the_folder(tmp_path):
    result = leaks("frob", repo=frob_repo(tmp_path / "shop", "mkdir node_modules/.lock"))

    assert result.verdict == "leak"
    assert [finding.path for finding in result.findings] == ["node_modules"]


def test_a_false_green_is_a_leak_although_the_controls_fail(tmp_path):
    script = "[ -e node_modules/.seen ] || { touch node_modules/.seen; exit 1; }"

    result = leaks("frob", repo=frob_repo(tmp_path / "shop", script))

    assert result.verdict == "leak" and "exited 0, not 1" in result.reasons[0]


NOISE = 'mkdir -p out; echo "$$ $PORT" > out/log; pwd > out/where; echo x > "out/chunk-$$.js"\n'


def test_timestamps_and_paths_in_outputs_are_no_leak(tmp_path):
    result = leaks("frob", repo=frob_repo(tmp_path / "shop", NOISE))

    assert (result.verdict, result.outputs_compared) == ("none_observed", 3)
    assert result.outputs_unstable == ("out/*.js", "out/log")


def test_timestamps_and_paths_hide_no_missing_output(tmp_path):
    script = f"[ -e node_modules/.done ] && exit\ntouch node_modules/.done\n{NOISE}"

    result = leaks("frob", repo=frob_repo(tmp_path / "shop", script))

    assert result.trials[0].differences == tuple(
        f"out/{name} was not produced" for name in ("log", "where", "*.js")
    )
