"""Kills and races, with real processes."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.repos import run

# Every process that a test starts inherits this variable, which holds the test's folder.
MARK = "TEST_SANDBOX"

_STEPS = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir", "os.symlink", "os.link"}


def killed_at(step, action, counts=lambda event, args: True):
    """Run `action` in a fork that gets SIGKILL just before its `step`th child process, rename or deletion.

    Returns False if it finished first. `counts` narrows which audit events are steps.
    """
    pid = os.fork()
    if pid == 0:
        steps = itertools.count(1)
        me = os.getpid()

        def audit(event, args):
            if event in _STEPS and os.getpid() == me and counts(event, args) and next(steps) == step:
                os.kill(me, signal.SIGKILL)

        try:
            sys.addaudithook(audit)
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL), f"the action failed by itself, before step {step}"
    return status != 0


_READS = {
    *(
        "cat-file",
        "check-attr",
        "check-ignore",
        "check-ref-format",
        "diff",
        "diff-files",
        "diff-index",
        "diff-tree",
    ),
    *(
        "for-each-ref",
        "log",
        "ls-files",
        "ls-tree",
        "merge-base",
        "rev-list",
        "rev-parse",
        "status",
        "version",
    ),
    "--list",
}


def writes(event, args):
    """For `killed_at`: a kill before a git command that only reads is the same as one after it."""
    return event != "subprocess.Popen" or not ("git" in args[1] and _READS.intersection(args[1]))


def lasting(event, args):
    """Clearing a temporary folder is no step."""
    return writes(event, args) and not (event in ("os.remove", "os.rmdir") and args[1] not in (-1, None))


def each_kill(world, action, stride=1, counts=lasting):
    """Yield once after each kill, starting from the same state every time."""
    start = world.with_name("start")
    run("cp", "-a", world, start)
    for step in itertools.count(1, stride):
        if not killed_at(step, action, counts):
            assert step > 10
            return
        yield step
        shutil.rmtree(world)
        run("cp", "-a", start, world)


def at_once(commands, cwd):
    """Run the installed command once per argument list, all at the same time."""
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda args: run("wtsafe", *args, cwd=cwd, check=False), commands))


@contextlib.contextmanager
def sleeper(cwd):
    """A process at work in `cwd`."""
    child = subprocess.Popen(["sleep", "600"], cwd=cwd)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def leftovers(sandbox):
    """The processes that this test started, and that still run."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError, SystemError):
            if process.pid != os.getpid() and process.environ().get(MARK) == str(sandbox):
                found.append(process)
    return found


def end_leftovers(sandbox):
    for process in leftovers(sandbox):
        with contextlib.suppress(psutil.Error):
            process.kill()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pids_in(file, count=1):
    """Wait until a script has written this many process IDs to `file`."""
    wait_for(lambda: file.exists() and file.read_text().count("\n") >= count)
    return [int(line) for line in file.read_text().split()]


def start(*args, cwd):
    """Start the installed command in a process group of its own, as a shell would."""
    return subprocess.Popen(
        ["wtsafe", *args],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
