"""Child processes other than git: run one to its end, or detach one."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from wtsafe.system import locks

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

# The shell keeps its stdin, a lock, until the command ends. The command doesn't get it,
# or a server that it left running would hold the lock for ever.
KEEP_LOCK = ("/bin/sh", "-c", '"$@" </dev/null; exit $?', "wtsafe")

_TAIL_LINES = 200


class Finished(NamedTuple):
    status: int
    output: str  # the last lines of stdout and stderr together

    def tail(self, lines: int = 20) -> str:
        return "\n".join(self.output.splitlines()[-lines:])


def environment() -> dict[str, str]:
    """This process's environment, less what no child should inherit."""
    dropped = {*GIT_LOCATORS, OVERRIDE_VARIABLE}
    return {name: value for name, value in os.environ.items() if name not in dropped}


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Finished:
    """Run `command` with no stdin. `env` is its whole environment. A missing program is status 127."""
    env = {
        **(environment() if env is None else env),
        locks.HELD_VARIABLE: locks.held_paths(),
        "PWD": str(cwd),
    }
    # A file, not a pipe: a server that the command leaves running must neither block us nor get SIGPIPE.
    with tempfile.NamedTemporaryFile(prefix="wtsafe-") as sink, open(sink.name, "rb") as source:
        child = subprocess.Popen(
            [*KEEP_LOCK, *command],
            cwd=cwd,
            env=env,
            stdin=locks.for_child() or subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
        )
        sink.close()
        try:
            lines = _follow(child, source, on_line)
        except BaseException:
            _end(child)
            raise
    return Finished(child.returncode, "\n".join(lines))


def shell(
    script: str,
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Finished:
    """Run a command line that the user wrote."""
    return run(["/bin/sh", "-c", script], cwd=cwd, env=env, on_line=on_line)


def detach(module: str, *args: str) -> None:
    """Start `python -m module` at low priority, holding none of our pipes, locks or folders."""
    env = environment()
    env.pop(locks.HELD_VARIABLE, None)
    nice = ["nice", "-n", "19"] if shutil.which("nice") else []
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "wtsafe", *nice, sys.executable, "-P", "-m", module, *args],
        cwd="/",
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=False,
    )


def _follow(
    child: subprocess.Popen[bytes], source: IO[bytes], on_line: Callable[[str], None] | None
) -> deque[str]:
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    lines: deque[str] = deque(maxlen=_TAIL_LINES)
    running = True
    while running:
        waiter.join(0.1)
        running = waiter.is_alive()
        size = os.fstat(source.fileno()).st_size
        while source.tell() < size:
            raw = source.readline(1 << 16)
            if running and not raw.endswith(b"\n") and len(raw) < 1 << 16:
                source.seek(-len(raw), os.SEEK_CUR)
                break
            lines.append(raw.decode(errors="replace").rstrip("\r\n"))
            if on_line:
                on_line(lines[-1])
    return lines


def _end(child: subprocess.Popen[bytes]) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        family = psutil.Process(child.pid).children(recursive=True)
        for member in family:
            with contextlib.suppress(psutil.Error):
                member.terminate()
        for member in psutil.wait_procs(family, timeout=3)[1]:
            member.kill()
    child.kill()
    child.wait()
