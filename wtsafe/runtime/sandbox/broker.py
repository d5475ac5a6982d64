"""The broker: for each `wtsafe` that is run inside, it starts a process outside that serves the command line."""

import contextlib
import json
import os
import signal
import socket
from pathlib import Path
from typing import Any

from wtsafe.runtime.sandbox import client
from wtsafe.state.confined import ConfinedCaller
from wtsafe.system import linux_namespaces as kernel
from wtsafe.system import process
from wtsafe.system.host import native

_MAX_REQUEST_BYTES = 8 << 20
_REQUEST_SECONDS = 5


def listen(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with native.socket_address(path) as address:
        listener.bind(address)
    listener.listen(128)
    return listener


class BrokeredCall:
    """One command line from inside, from its arrival to its reply."""

    def __init__(
        self, connection: socket.socket, server: str, caller: ConfinedCaller, helpers: list[int]
    ) -> None:
        """Start the module `server` on the caller's streams. Raises OSError or ValueError for a broken request."""
        self.connection = connection
        self.caller_is_there = True
        connection.settimeout(_REQUEST_SECONDS)
        caller_pid = kernel.peer_pid(connection)
        _, streams, _, _ = socket.recv_fds(connection, 1, len(client.STREAMS))
        try:
            with connection.makefile("rb") as stream:
                request = json.loads(stream.readline(_MAX_REQUEST_BYTES))
            # What the server has to tell us, besides its status.
            self._notes = kernel.file_in_memory("wtsafe-notes")
            self.name = f"wtsafe {request['args'][0]}"
            settings = {
                "tree": str(caller.tree),
                "git_dir": str(caller.private.git_dir),
                "caller": caller_pid,
                "broker": os.getpid(),
                "helpers": helpers,
                "notes": self._notes,
            }
            self._server = process.start_for_caller(
                [*process.module_command(server), json.dumps(settings), *request["args"]],
                cwd=request["cwd"],
                env={name: value for name, value in request["env"].items() if name != client.VARIABLE},
                umask=request["umask"],
                streams=streams,
                also_pass=self._notes,
            )
        finally:
            for each in streams:
                os.close(each)

    def pass_on_signals(self) -> None:
        """For when the connection is readable: the caller got a signal, or has died."""
        try:
            numbers = self.connection.recv(64)
        except OSError:
            numbers = b""
        if not numbers:
            self.caller_is_there = False
        for number in numbers or [signal.SIGTERM]:
            self._server.send_signal(number)

    def outcome(self) -> dict[str, Any] | None:
        """None while the server is running."""
        status = self._server.poll()
        if status is None:
            return None
        with open(self._notes, "rb") as stream:
            stream.seek(0)
            notes = json.loads(stream.read() or "{}")
        return {"status": status, "become": None, "open_trees": False, **notes}

    def reply(self, outcome: dict[str, Any]) -> None:
        with self.connection, contextlib.suppress(OSError):
            self.connection.sendall(json.dumps(outcome).encode() + b"\n")
