"""Limits for reading a long script.

On some malformed input the grammar needs quadratic time and memory, in C, where nothing can interrupt it.
"""

import contextlib
import json
import os
import resource
import signal
from collections.abc import Callable
from typing import Any

SECONDS = 2.5  # of processor time
MAX_BYTES = 1 << 30


def run(work: Callable[[], Any]) -> Any:
    """The result of `work`, as JSON carries it, from a fork that the kernel ends at those limits."""
    source, sink = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            _work_in_child(work, sink)
        finally:
            os._exit(0)
    os.close(sink)
    with open(source, "rb") as stream:
        data = stream.read()
    _, status = os.waitpid(pid, 0)
    if status or not data:
        raise RuntimeError("the script took too much time or memory to read")
    outcome = json.loads(data)
    if "error" in outcome:
        raise RuntimeError(outcome["error"])
    return outcome["result"]


def _work_in_child(work: Callable[[], Any], sink: int) -> None:
    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, MAX_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(limit, (most, most))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        outcome = {"result": work()}
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}"}
    with open(sink, "w") as stream:
        json.dump(outcome, stream)
