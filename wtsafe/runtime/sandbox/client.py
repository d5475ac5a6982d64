"""`wtsafe` inside a confinement: it hands its command line to the broker outside. Every hook call loads this."""

import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

from wtsafe import layout

# Set for a confined command, to its repository's git folder. Without it, `wtsafe` looks for no broker.
VARIABLE = "WTSAFE_CONFINED"
STREAMS = (0, 1, 2)
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def hand_over(args: list[str]) -> None:
    """Have the broker run this command line, and end as it does.

    Returns if the repository is not a confined one, or no broker answers.
    """
    own = args[: args.index("--")] if "--" in args else args
    if not own or own[0].startswith("-") or {"-h", "--help"}.intersection(own):
        return
    umask = os.umask(0o077)
    os.umask(umask)
    try:
        # An agent tool runs its hooks wherever its shell stands, and the call may be about any folder.
        connection = _connect(Path(os.environ[VARIABLE]) if own[0] == "hook" else _repository(own))
        request = {"args": args, "cwd": _current_folder(), "env": dict(os.environ), "umask": umask}
        socket.send_fds(connection, [b"\0"], STREAMS)
        connection.sendall(json.dumps(request).encode() + b"\n")
    except OSError:
        return

    def pass_on(number: int, frame: object) -> None:
        with contextlib.suppress(OSError):
            connection.send(bytes([number]))

    caught = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    for number in caught:
        signal.signal(number, pass_on)
    try:
        reply = json.loads(connection.makefile("rb").readline())
    except (OSError, ValueError):
        sys.exit("wtsafe: the `wtsafe exec` that confines you has ended. The command may not have finished.")
    for number in caught:
        signal.signal(number, signal.SIG_DFL)
    _finish(reply)


def become(words: list[str], cwd: str, env: dict[str, str]) -> NoReturn:
    """Replace this process with a command, which passes on signals, the terminal and the status exactly."""
    try:
        os.chdir(cwd)
        # Python ignores these two, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(words[0], words, {**env, "PWD": cwd})
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"wtsafe: can't run {words[0]!r} in {cwd}: {cause}.\n"))
        # As a shell does: 127 for a program that isn't there, 126 for one that can't be run.
        os._exit(127 if isinstance(error, FileNotFoundError | ValueError) else 126)


def _finish(reply: dict[str, Any]) -> NoReturn:
    if problem := reply.get("problem"):
        sys.exit(f"wtsafe: {problem}")
    if command := reply["become"]:
        become(command["words"], command["cwd"], {**command["env"], VARIABLE: os.environ[VARIABLE]})
    if reply["status"] < 0:
        signal.raise_signal(-reply["status"])
    sys.exit(reply["status"])


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def _repository(args: list[str]) -> Path:
    named = "."
    for before, word in zip(["", *args], args, strict=False):
        if before == "--repo":
            named = word
        elif word.startswith("--repo="):
            named = word.removeprefix("--repo=")
    checkout = layout.find_checkout(Path(os.path.expanduser(named)))
    if checkout is None:
        raise FileNotFoundError(named)
    return checkout.common_dir


def _connect(common_dir: Path) -> socket.socket:
    from wtsafe.system.host import native

    with native.socket_address(layout.GitView(common_dir).broker) as address:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
    return connection
