"""The one runner for child processes. The git gateway starts git itself, and hands the child over.

A child ends, with its descendants, when its deadline passes, when its caller is interrupted, and when
its caller dies.
"""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

# The slower modules are imported where they are used: the agent hook needs only `query`, and must start fast.
from wtsafe.system import descendants

OVERRIDE_VARIABLE = "WTSAFE_ALLOW_SHARED_COMMIT"

# Hooks export these. Inherited, they would aim a child's git at the wrong repository.
# They are `git rev-parse --local-env-vars`, less the ones that only carry settings.
GIT_LOCATORS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)

# The status of a child that ran out of time, as `timeout` gives it.
TIMED_OUT = 124
# The deadline for asking a program its version. A version manager may have to download it first.
QUESTION_SECONDS = 300
# The shell stays, so that a missing program is status 127, a signal is 128 and up, and a command
# that clears its environment still has a parent with the mark.
_THROUGH_SHELL = ("/bin/sh", "-c", '"$@"; exit $?', "wtsafe")
_TAIL_LINES = 200
_LONGEST_LINE = 1 << 16

# Goes before every command line that the user wrote. A process that serves a confined caller sets it.
shell_prefix: Sequence[str] = ()


class Finished(NamedTuple):
    status: int
    output: str  # the last lines of stdout and stderr together
    timed_out: bool = False
    log: Path | None = None  # has its output, if a log was asked for and it printed anything

    @property
    def ending(self) -> str:
        """How the command ended, to follow its name in a message."""
        return "ran out of time, and was stopped" if self.timed_out else f"exited {self.status}"

    def tail(self, lines: int = 20) -> str:
        return "\n".join(self.output.splitlines()[-lines:])

    def excerpt(self, lines: int = 20) -> str:
        """For a failure's message: the end of the output, and where the rest is."""
        return f"{self.tail(lines)}\n{self.log_line}".strip("\n")

    @property
    def log_line(self) -> str:
        return f"Full output: {self.log}" if self.log else ""


class Captured(NamedTuple):
    status: int
    out: bytes
    err: bytes
    timed_out: bool = False


def environment() -> dict[str, str]:
    """This process's environment, less what no child should inherit."""
    dropped = {*GIT_LOCATORS, OVERRIDE_VARIABLE}
    return {name: value for name, value in os.environ.items() if name not in dropped}


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    deadline: float | None,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
    log_as: str = "",
) -> Finished:
    """Run `command` with no stdin, for at most `deadline` seconds; None is no limit.

    `env` is its whole environment. A missing program is status 127. With `log_as`, such as "install",
    the output is also kept in a log of that name.
    """
    import shlex
    import tempfile

    from wtsafe.system.logs import OutputLog

    log = OutputLog(f"{log_as}-{cwd.name}", heading=f"In {cwd}:\n{shlex.join(command)}")
    # A file, not a pipe: a server that the command leaves running must neither block us nor get SIGPIPE.
    with (
        tempfile.NamedTemporaryFile(prefix="wtsafe-") as sink,
        open(sink.name, "rb") as source,
        contextlib.closing(log),
        supervision(watch_caller=True) as supervisor,
    ):
        child = _start(supervisor, command, cwd, env, (subprocess.DEVNULL, sink, sink))
        sink.close()
        lines: deque[str] = deque(maxlen=_TAIL_LINES)

        def pass_on_output() -> None:
            for line in _new_lines(source, more_to_come=child.returncode is None):
                lines.append(line)
                if log_as:
                    log.write(line)
                if on_line:
                    on_line(line)

        in_time = supervisor.wait(deadline, meanwhile=pass_on_output)
        pass_on_output()
    status = child.returncode if in_time else TIMED_OUT
    return Finished(status, "\n".join(lines), timed_out=not in_time, log=log.path)


def shell(
    script: str,
    *,
    cwd: Path,
    deadline: float | None,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
    log_as: str = "",
) -> Finished:
    """Run a command line that the user wrote."""
    command = [*shell_prefix, "/bin/sh", "-c", script]
    return run(command, cwd=cwd, deadline=deadline, env=env, on_line=on_line, log_as=log_as)


def capture(
    command: Sequence[str],
    *,
    cwd: Path,
    deadline: float | None,
    env: Mapping[str, str] | None = None,
    input: bytes = b"",
) -> Captured:
    """Like `run`, for a command that is given input, or whose exact output is wanted."""
    import tempfile

    with (
        tempfile.TemporaryFile() as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        supervision(watch_caller=True) as supervisor,
    ):
        stdin.write(input)
        stdin.seek(0)
        child = _start(supervisor, command, cwd, env, (stdin, stdout, stderr))
        in_time = supervisor.wait(deadline)
        stdout.seek(0)
        stderr.seek(0)
        status = child.returncode if in_time else TIMED_OUT
        return Captured(status, stdout.read(), stderr.read(), timed_out=not in_time)


QueryFailed = subprocess.CalledProcessError


def query(command: Sequence[str], *, cwd: Path, deadline: float) -> bytes:
    """The output of a brief command that only reads, and so needs no supervisor. May raise `QueryFailed`."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=deadline,
        check=True,
    )
    return done.stdout


def run_for_person(command: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> int:
    """Run `command` on our own stdin, stdout and stderr, with no deadline. Returns its status."""
    with supervision(watch_caller=True) as supervisor:
        # Through the shell, which reports a missing program in the way that people know.
        words = ["/bin/sh", "-c", 'exec "$@"', "wtsafe", *command]
        child = supervisor.child = subprocess.Popen(words, cwd=cwd, env={**env, **supervisor.env})
        while child.returncode is None:
            # Ctrl-C reaches the command too, and an editor doesn't end on it.
            with contextlib.suppress(KeyboardInterrupt):
                child.wait()
    if child.returncode < 0:
        return 128 - child.returncode
    return child.returncode


def start_for_caller(
    command: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    umask: int,
    streams: list[int],
    also_pass: int,
) -> subprocess.Popen[bytes]:
    """Start a command as another process would have, on its three streams. It has no deadline."""
    stdin, stdout, stderr = streams
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        umask=umask,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=[also_pass],
        # That process passes on the signals that are meant for it.
        start_new_session=True,
    )


def fork(function: Callable[[], int]) -> int:
    """Call `function` in a copy of this process, which exits with its result. Returns the copy's ID."""
    pid = os.fork()
    if pid:
        return pid
    status = 1
    try:
        status = function()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(status)


def module_command(module: str) -> list[str]:
    """Runs one of our modules in a tree's environment, whose PYTHONPATH may hold the branch's code."""
    return [sys.executable, "-E", "-P", "-m", module]


def detach(module: str, *args: str, low_priority: bool = True) -> None:
    """Start `python -m module`, holding none of our pipes, locks or folders."""
    import shutil

    from wtsafe.system import locks

    env = {**environment(), descendants.VARIABLE: descendants.MUST_FINISH}
    env.pop(locks.HELD_VARIABLE, None)
    nice = ["nice", "-n", "19"] if low_priority and shutil.which("nice") else []
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "wtsafe", *nice, *_python(module), *args],
        cwd="/",
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=False,
    )


class Supervisor:
    """Looks after one child. Start that with `env` in its environment, and set `child`."""

    def __init__(self) -> None:
        from wtsafe.system import files

        self.mark = files.new_token()
        self.env = descendants.marked(self.mark)
        self.child: subprocess.Popen[bytes] | None = None

    def wait(self, deadline: float | None, meanwhile: Callable[[], None] | None = None) -> bool:
        """Wait for the child, calling `meanwhile` now and then. False if it ran out of time, and was ended."""
        assert self.child
        started = time.monotonic()
        # Waiting with a timeout would poll, and notice the end late.
        waiter = threading.Thread(target=self.child.wait, daemon=True)
        waiter.start()
        while True:
            waiter.join(0.1)
            if not waiter.is_alive():
                return True
            if deadline is not None and time.monotonic() - started > deadline:
                self.end()
                return False
            if meanwhile:
                meanwhile()

    def end(self) -> None:
        """End the child and its descendants, politely and then by force."""
        if self.child is None or self.child.poll() is not None:
            descendants.end(self.mark)
            return
        descendants.end(self.mark, self.child.pid)
        # One that became another user can't be ended.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(1)


@contextlib.contextmanager
def supervision(*, watch_caller: bool) -> Iterator[Supervisor]:
    """End the child if the block raises, as on Ctrl-C. With `watch_caller`, also if this process dies."""
    supervisor = Supervisor()
    watcher = _start_watcher(supervisor.mark) if watch_caller else None
    try:
        yield supervisor
    except BaseException:
        supervisor.end()
        raise
    finally:
        if watcher:
            watcher.communicate(b"done\n")


def _start_watcher(mark: str) -> subprocess.Popen[bytes]:
    """A shell that waits for a line from us. If the pipe closes first, we have died, and it ends the child.

    It holds our lock until then, so that the next caller doesn't work beside that child.
    """
    from wtsafe.system import locks

    lock = locks.for_child()
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line || exec "$@"', "wtsafe", *_python(descendants.__name__), mark],
        cwd="/",
        env={**environment(), descendants.VARIABLE: descendants.MUST_FINISH, "WTSAFE_TREE": ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[lock.fileno()] if lock else [],
        start_new_session=True,
    )


def _start(
    supervisor: Supervisor,
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str] | None,
    streams: tuple[IO[bytes] | int, IO[bytes], IO[bytes]],
) -> subprocess.Popen[bytes]:
    from wtsafe.system import locks

    if env is None:
        env = environment()
    stdin, stdout, stderr = streams
    supervisor.child = subprocess.Popen(
        [*_THROUGH_SHELL, *command],
        cwd=cwd,
        env={**env, **supervisor.env, locks.HELD_VARIABLE: locks.held_paths(), "PWD": str(cwd)},
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        # On a terminal it stays in our process group, or it couldn't ask a person for a password.
        start_new_session=not _has_terminal(),
    )
    return supervisor.child


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _python(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def _new_lines(source: IO[bytes], *, more_to_come: bool) -> Iterator[str]:
    size = os.fstat(source.fileno()).st_size
    while source.tell() < size:
        raw = source.readline(_LONGEST_LINE)
        whole = raw.endswith(b"\n") or len(raw) == _LONGEST_LINE
        if more_to_come and not whole:
            source.seek(-len(raw), os.SEEK_CUR)
            return
        yield raw.decode(errors="replace").rstrip("\r\n")
