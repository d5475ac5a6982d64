"""Nothing passes without evidence."""

import pytest

from tests.support.made_up import SKIPS, frob_repo
from wtsafe import UsageError, leaks
from wtsafe.leakcheck import scan, trials, write_mode


@pytest.fixture
def shop(tmp_path):
    return frob_repo(tmp_path / "shop", "echo 1 > node_modules/.frob")


def reasons(result):
    assert result.verdict == "inconclusive"
    return "\n".join(result.reasons)


def test_no_files_exits_4(repo):
    done = repo.wtsafe("leaks", "--", "true", check=False)

    assert done.returncode == 4
    assert "no files to examine" in done.stdout and "Files examined: 0." in done.stdout


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("command", "break_command", "reason"),
    [
        (["no-such-tool"], None, "can't run"),
        (["frob --all"], None, "sh -c"),
        ("echo no such script; exit 1", None, "no such script"),
        ("frob", "exit 7", "--break command exited 7"),
        ("frob", "true", "still passed"),
        ("rm -r node_modules/.[a-z]*", None, "canaries were missed"),
        ('rm -r "$TMPDIR"; mkdir "$TMPDIR"', None, "edited in TMPDIR"),
        ('mkdir "$HOME/once"', None, "exited 0, then 1"),
        ('mkdir "$HOME/once" && echo > built.txt; true', None, "only some produced *.txt"),
        (
            'echo > "$WTSAFE_SHARED/stray"',
            None,
            "your checkout changed meanwhile, by the command or otherwise: stray",
        ),
    ],
)
def test_a_command_that_proves_nothing_is_inconclusive(shop, command, break_command, reason):
    assert reason in reasons(leaks(command, repo=shop, break_command=break_command))
    assert shop.worktrees() == []


def test_files_in_tmpdir_are_no_evidence_about_absent_dependencies(shop):
    shop.configure('[deps]\nmode = "none"\n')

    assert "only TMPDIR was examined" in reasons(leaks('echo x > "$TMPDIR/log"', repo=shop))


def test_a_failure_in_one_trial_alone_is_flakiness(shop):
    second_run_fails = 'echo >> "$HOME/runs"; [ $(wc -l < "$HOME/runs") -ne 2 ]'

    assert "flaky" in reasons(leaks(second_run_fails, repo=shop))


def test_a_tree_that_cannot_be_set_up_is_inconclusive(shop):
    shop.configure('[trees]\nsetup = ["exit 9"]\n')

    assert "exited 9" in reasons(leaks("frob", repo=shop))


@pytest.mark.repeats
@pytest.mark.parametrize(
    ("module", "name", "broken", "missed"),
    [
        (
            scan,
            "changed",
            lambda before, after: sorted(after.keys() - before.keys()),
            "edited in node_modules",
        ),
        (trials, "_give", lambda old, new, linked: None, "carried by a copy"),
        (write_mode, "_mark", lambda path: 0, "an extra link to a file edited"),
    ],
)
def test_a_blind_detector_misses_its_canaries(tmp_path, monkeypatch, module, name, broken, missed):
    monkeypatch.setattr(module, name, broken)

    result = leaks("frob", repo=frob_repo(tmp_path / "shop", SKIPS))

    assert missed in reasons(result)
    assert result.canaries_found < result.canaries_planted


@pytest.mark.parametrize(
    ("command", "break_command"), [([], None), ("", None), (["a\0"], None), ("frob", " ")]
)
def test_an_empty_command_is_wrong_usage(repo, command, break_command):
    with pytest.raises(UsageError):
        leaks(command, repo=repo, break_command=break_command)
