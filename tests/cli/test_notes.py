import random
import re
import threading
from pathlib import Path

import pytest

import wtsafe
from tests.support.npm import npm_files, npm_repo
from tests.support.repos import Repo
from tests.support.terminal import Terminal
from wtsafe.cli import notes
from wtsafe.progress import Note

NOISY = '[trees]\nsetup = ["seq 1000 1100", "echo two", "echo three", "echo four", "echo five"]'


def log_named_in(text):
    return Path(re.search(r"(/\S+/wtsafe/logs/\S+\.log)\b", text)[1]).read_text()


def test_a_first_create_is_brief_and_verbose_shows_all(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    repo.configure(NOISY)
    done = repo.wtsafe("create", "a")
    assert done.stdout == f"{tmp_path}/shop.worktrees/a\n"
    assert len(done.stderr.splitlines()) <= 7 and "1050" not in done.stderr.split()
    for args in (["--verbose", "create", "b"], ["create", "c", "--verbose"]):
        shown = repo.wtsafe(*args, "--deps", "none").stderr
        assert "\n  1050\n" in shown and "set-up: echo five" in shown


def test_a_create_names_every_project_that_it_installed(tmp_path):
    files = {f"{folder}/{name}": text for folder in ("api", "web") for name, text in npm_files().items()}
    repo = Repo.init(tmp_path / "shop", files=files)
    repo.configure(NOISY + "\n[deps]\nspares = 0")
    lines = repo.wtsafe("create", "a").stderr.splitlines()
    assert "wtsafe: installed 2 projects: api (npm), web (npm)" in lines and len(lines) <= 7


def test_a_failed_install_shows_the_end_and_names_the_log(tmp_path):
    repo = npm_repo(tmp_path / "shop")
    manifest = (repo / "package.json").read_text()
    repo.commit(
        {"package.json": manifest.replace("{", '{"scripts": {"prepare": "seq 1000 1100; false"},', 1)}
    )
    done = repo.wtsafe("create", "a", "--deps", "install", check=False)
    assert done.returncode == 1 and "1100" in done.stderr.split() and "1050" not in done.stderr.split()
    assert "\n1050\n" in log_named_in(done.stderr)


@pytest.mark.full
def test_a_failed_check_names_its_log(repo):
    (wtsafe.create("a", repo=repo).path / "new").touch()
    repo.wtsafe("exec", "a", "--", "sh", "-c", "git add new && git commit -m new")
    done = repo.wtsafe("land", "a", "--check", "seq 1000 1500; false", check=False)
    assert "1001" not in (done.stdout + done.stderr).split()
    assert "\n1001\n" in log_named_in(done.stdout)


def test_a_terminal_gets_one_line_that_goes_away(repo, tmp_path):
    repo.configure(f'[trees]\nsetup = ["echo [bold]text {"long " * 40}; sleep 0.5"]')
    with Terminal(["sh", "-c", f"wtsafe create a > {tmp_path}/out"], cwd=repo) as terminal:
        shown = terminal.read_to_end()
    assert (tmp_path / "out").read_text() == f"{tmp_path}/shop.worktrees/a\n"
    drawn = re.split(r"[\r\n]", re.sub(r"\x1b\[[0-9;?]*\w", "", shown))
    live = [line for line in drawn if "set-up: echo [bold]text" in line]
    assert live and max(map(len, live)) <= 80
    # One line is the guard's, and the live one is erased at the end.
    assert shown.count("\n") == 2 and shown.endswith("\x1b[1A\x1b[2K")


@pytest.mark.quick
def test_few_lines_fit_and_lose_no_note():
    chance = random.Random(0)
    for _ in range(40):
        kinds = ["warning"] * chance.randrange(4) + chance.choices(["step", "info"], k=chance.randrange(20))
        chance.shuffle(kinds)
        sent = [Note(kind, f"<{number}>") for number, kind in enumerate(kinds)]
        printed = []
        few = notes.FewLines(printed.append)
        for note in sent:
            few.show(note)
        few.close()
        shown = "\n".join(printed)
        logged = log_named_in(shown) if ".log" in shown else ""
        assert len(printed) <= 7
        assert all(note.text in shown for note in sent if note.kind == "warning")
        assert all(note.text in shown + logged for note in sent if note.kind == "info")


@pytest.mark.quick
def test_a_wait_and_a_slow_step_show_at_once(monkeypatch):
    monkeypatch.setattr(notes, "_SLOW_STEP_SECONDS", 0)
    printed, slow_step_shown = [], threading.Event()
    few = notes.FewLines(lambda line: (printed.append(line), "slow" in line and slow_step_shown.set()))
    for text in ("one", "two", "slow"):
        few.show(Note("step", text))
    assert slow_step_shown.wait(60)
    few.show(Note("info", "waiting", waiting=True))
    assert printed[-1] == "wtsafe: waiting"
