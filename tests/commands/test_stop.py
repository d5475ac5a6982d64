import contextlib
import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

import wtsafe
from tests.support.processes import is_gone, pids_in, sleeper, wait_for
from tests.support.repos import Repo, run


@pytest.fixture
def tree(repo):
    return Repo(wtsafe.create("a", repo=repo, owner="agent1").path)


@pytest.fixture
def start(tmp_path):
    """Starts a shell script, and waits until it has written a process ID to $READY."""
    children = []

    def start(script, cwd, *, shell=("sh", "-c"), env=None, **options):
        ready = tmp_path / f"ready-{len(children)}"
        env = {**os.environ, **(env or {}), "READY": str(ready)}
        children.append(subprocess.Popen([*shell, script], cwd=cwd, env=env, **options))
        return pids_in(ready)[0]

    yield start
    for child in children:
        child.kill()
        child.wait()


def named(tmp_path, name, program):
    """A real program under another name."""
    path = tmp_path / name
    path.symlink_to(shutil.which(program))
    return path


def test_stop_is_polite_first_and_then_kills(repo, tree, start, tmp_path):
    tidy = f"trap 'sleep 0.1; touch {tmp_path}/tidied; exit' TERM; echo $$ > $READY; sleep 600 & wait"
    polite = start(tidy, tree)
    stubborn = start("trap '' TERM; echo $$ > $READY; exec sleep 600", tree)
    paused = start("echo $$ > $READY; exec sleep 600", tree)
    os.kill(paused, signal.SIGSTOP)
    killed = {each.pid: each.killed for each in wtsafe.stop("a", repo=repo, grace="2s").stopped}
    assert [killed[pid] for pid in (polite, stubborn, paused)] == [False, True, False]
    assert all(map(is_gone, killed))
    assert (tmp_path / "tidied").exists()
    assert wtsafe.stop(repo=tree).stopped == ()


@pytest.mark.linux  # for setsid
def test_stop_ends_what_belongs_to_the_tree_and_nothing_else(repo, tree, start):
    other = wtsafe.create("ab", repo=repo).path  # its path begins as the tree's does
    ours = {"WTSAFE_TREE": str(tree)}
    sleep = "echo $$ > $READY; exec sleep 600"
    going = [
        start(sleep, "/", env=ours),
        start(f"(cd / && exec env -i READY=$READY setsid sh -c '{sleep}') & wait", tree),
    ]
    staying = [start(sleep, other), start(sleep, repo)]
    spared = [start(sleep, other, env=ours), start(f"exec 3< {tree}/README.md; {sleep}", "/")]
    result = wtsafe.stop("a", repo=repo)
    assert all(map(is_gone, going))
    assert not any(map(is_gone, staying + spared))
    assert {each.pid for each in result.spared} == set(spared)


@pytest.mark.linux  # for setsid
def test_stop_spares_shells_and_editors_but_not_what_was_typed_in_them(repo, tree, start, tmp_path):
    vim, agent = named(tmp_path, "vim.basic", "sh"), named(tmp_path, "cursor-agent", "sh")
    background = "sleep 600 & echo $! > $READY; read line"
    helper = start(background, tree, shell=(vim, "-c"), stdin=subprocess.PIPE)
    task = start(f"WTSAFE_TREE={tree} {background}", "/", shell=(vim, "-c"), stdin=subprocess.PIPE)
    job = start(background, tree, shell=(agent, "-c"), stdin=subprocess.PIPE)
    wait_for(lambda: psutil.Process(task).name() == psutil.Process(helper).name() == "sleep")
    keyboard, terminal = os.openpty()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, keyboard)
        stack.callback(os.close, terminal)
        os.write(keyboard, b"sleep 600 & echo $! > $READY\n")
        on_terminal = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        typed = start("--norc", tree, shell=("setsid", "--ctty", "bash"), **on_terminal)
        wait_for(lambda: psutil.Process(typed).name() == "sleep")
        result = wtsafe.stop("a", repo=repo)
        assert sorted((each.name, each.reason) for each in result.spared) == [
            ("bash", "it is an interactive shell"),
            ("sleep", "it is part of an editor"),
            ("vim.basic", "it is an editor"),
        ]
        assert not any(is_gone(each.pid) for each in result.spared)
        assert all(map(is_gone, (task, job, typed)))


def test_stop_does_not_take_an_unknown_folder_for_its_own(tree, start, monkeypatch):
    reader = start(f"exec 3< {tree}/README.md; echo $$ > $READY; exec sleep 600", "/")
    monkeypatch.setattr(psutil.Process, "cwd", lambda process: "")
    monkeypatch.chdir(tree)
    assert [each.pid for each in wtsafe.stop().spared] == [reader]


def test_stop_spares_its_callers_and_the_readers_of_its_output(tree):
    with sleeper(tree) as worker:
        done = run("sh", "-c", "sh -c 'wtsafe stop --json | cat | cat'; echo alive >&2", cwd=tree)
        assert worker.wait() == -signal.SIGTERM
    assert done.stderr == "alive\n"
    assert [each["pid"] for each in json.loads(done.stdout)["stopped"]] == [worker.pid]


def test_refused_stop_or_removal_ends_nothing(repo, tree):
    tree.write({"draft": "work"})
    with sleeper(tree) as worker:
        with pytest.raises(wtsafe.Refused, match="belongs to agent1"):
            wtsafe.stop("a", repo=repo, owner="agent2")
        with pytest.raises(wtsafe.Refused, match="uncommitted work"):
            wtsafe.remove("a", repo=repo, owner="agent1", stop=True)
        with pytest.raises(wtsafe.UsageError, match="--grace"):
            wtsafe.stop("a", repo=repo, grace="soon")
        assert worker.poll() is None
        (removed,) = wtsafe.remove("a", repo=repo, owner="agent1", stop=True, force=True).results
        assert worker.wait() == -signal.SIGTERM
    assert removed.rescue
    assert not tree.path.exists()


@pytest.mark.full
def test_work_that_is_written_while_stopping_keeps_the_tree(repo, tree, start):
    start("trap 'echo last words > notes; exit' TERM; echo $$ > $READY; sleep 600 & wait", tree)
    with pytest.raises(wtsafe.Refused, match="uncommitted work: notes"):
        wtsafe.remove("a", repo=repo, owner="agent1", stop=True)


@pytest.mark.full
def test_process_that_is_started_again_from_outside_is_an_error(repo, tree, start):
    start(f"echo $$ > $READY; while :; do (cd {tree} && exec sleep 600); done", "/")
    wait_for(lambda: wtsafe.list_trees(repo=repo).trees[0].busy)
    with pytest.raises(wtsafe.WtsafeError) as caught:
        wtsafe.stop("a", repo=repo)
    assert caught.value.code == "still_running"
