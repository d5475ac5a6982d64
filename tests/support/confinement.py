"""Running shell lines under `wtsafe exec --confine`."""

import contextlib
import json
import os
import shlex
import subprocess

from tests.support.repos import Repo
from wtsafe import create

READ_ONLY = "Read-only file system"


def tree_of(repo, branch="mine", **options):
    return Repo(create(branch, repo=repo, **options).path)


def confined(tree, script, *, check=True):
    """Run the lines in this tree, stopping at the first that fails."""
    return tree.wtsafe("exec", "--confine", "--", "sh", "-ec", script, check=check, env={"LC_ALL": "C"})


def each_fails(*lines):
    """A script that succeeds only if every line fails."""
    return "\n".join(
        f"if ({line}); then echo 'went through: line {n}' >&2; exit 1; fi" for n, line in enumerate(lines)
    )


def hook(payload):
    """The shell line by which Claude Code would send this."""
    return f"printf %s {shlex.quote(json.dumps(payload))} | wtsafe hook claude"


@contextlib.contextmanager
def started(tree, *command):
    """A confined command that is running: it has printed its first line, which is `.first`."""
    words = ["wtsafe", "exec", "--confine", "--", *map(str, command)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=tree.path, process_group=0, **pipes) as parent:
        try:
            parent.first = parent.stdout.readline().strip()
            assert parent.first, "the command did not start"
            yield parent
        finally:
            if parent.poll() is None:
                os.killpg(parent.pid, 9)
