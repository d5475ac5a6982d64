"""The namespace of one confined command: entering it, and widening it to trees that are made later."""

import contextlib
import json
import os
import signal
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from wtsafe import errors
from wtsafe.errors import WtsafeError
from wtsafe.layout import GitView
from wtsafe.runtime.sandbox import availability, git_view
from wtsafe.runtime.sandbox.plan import OwnTree, Rights
from wtsafe.system import files, process
from wtsafe.system import linux_namespaces as kernel

_SSH_INCLUDES = Path("/etc/ssh/ssh_config.d")


class Namespace:
    """The parent's hold on it. The child waits until `let_child_go`."""

    def __init__(self, rights: Rights, then: Callable[[], NoReturn]) -> None:
        """Fork a child that enters a new namespace with these rights, and `then` becomes the command."""
        for repository in rights.repositories:
            git_view.prepare(repository)
        self._open = set(rights.trees)
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

        def child() -> int:
            self._channel.close()
            with _telling_of_failure(theirs):
                _enter(rights, theirs)
                then()
            return 1

        self.child = process.fork(child)
        theirs.close()
        self._unmapped_group: int | None = _outcome(self._channel, self.child)["unmapped_group"]
        if self._unmapped_group is not None:
            kernel.map_all_ids(self.child, without_group=self._unmapped_group)
        # For root, the mounts belong to the user namespace that the parent is in.
        kinds = ("user", "mnt") if self._unmapped_group is None else ("mnt",)
        self._handles = [kernel.open_namespace(self.child, kind) for kind in kinds]
        # Paths under this one lead through the namespace's mounts, for our children too.
        self.root = kernel.hold_root(self.child)

    def let_child_go(self) -> None:
        self._channel.send(b"go")
        self._channel.close()

    def widen(self, rights: Rights) -> list[OwnTree]:
        """Make the own trees writable that are not yet, and return them."""
        new = [tree for tree in rights.trees if tree not in self._open]
        if not new:
            return []
        for repository in rights.repositories:
            git_view.prepare(repository)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

        def child() -> int:
            with _telling_of_failure(theirs):
                for handle in self._handles:
                    kernel.join(handle)
                _mount(rights, new, self._unmapped_group, read_only=())
                theirs.send(b"{}")
            return 0

        with ours:
            pid = process.fork(child)
            theirs.close()
            _outcome(ours, pid)
        os.waitpid(pid, 0)
        self._open.update(new)
        return new


def _enter(rights: Rights, parent: socket.socket) -> None:
    unmapped_group = availability.unshare()
    _pin_ancestors([*rights.read_only, *(tree.path for tree in rights.trees)])
    _mount(rights, rights.trees, unmapped_group, read_only=rights.read_only)
    if unmapped_group is not None:
        availability.give_up_root()
    elif os.geteuid() != 0:
        _own_ssh_includes()
    if kernel.can_scope_signals():
        kernel.scope_signals()
    kernel.die_with_parent(signal.SIGKILL)
    parent.send(json.dumps({"unmapped_group": unmapped_group}).encode())
    if not parent.recv(16):
        os._exit(1)


def _mount(
    rights: Rights, trees: list[OwnTree], unmapped_group: int | None, *, read_only: tuple[Path, ...]
) -> None:
    # Taken first, while what is mounted inside them is still writable.
    writable = {folder: kernel.clone(folder, writable=True) for tree in trees for folder in tree.folders}
    inside_own = [place for place in read_only if any(folder in writable for folder in place.parents)]
    for place in read_only:
        if place not in inside_own:
            _protect(place)
    # A bare repository may hold its trees, and an outer tree holds the nested ones.
    for repository in rights.repositories:
        common_dir = repository.project.repo.common_dir
        if not GitView(common_dir).exists():
            git_view.mount(repository, unmapped_group)
        for tree in repository.trees:
            if tree in trees:
                git_view.open_tree(common_dir, tree)
    for path, attach in writable.items():
        attach(path)
    for place in inside_own:
        _protect(place)


def _protect(place: Path) -> None:
    # Someone may have removed a tree just now.
    with contextlib.suppress(FileNotFoundError):
        kernel.bind(place, place, writable=False)


def _pin_ancestors(places: list[Path]) -> None:
    """A mount point can't be renamed, so `mv ~/src ~/old` fails."""
    for folder in sorted({folder for place in places for folder in place.parents[:-1]}):
        if os.access(folder.parent, os.W_OK) and not any(map(folder.is_relative_to, places)):
            kernel.bind(folder, folder, writable=None)


def _own_ssh_includes() -> None:
    """In here root's files seem to be nobody's, and ssh rejects an included file of another user's."""
    readable = [path for path in files.children(_SSH_INCLUDES) if path.is_file() and os.access(path, os.R_OK)]
    contents = {path: path.read_bytes() for path in readable}
    if not contents:
        return
    kernel.mount_in_memory(_SSH_INCLUDES, mode=0o755)
    for path, content in contents.items():
        path.write_bytes(content)
        path.chmod(0o644)
    kernel.make_read_only(_SSH_INCLUDES)


@contextlib.contextmanager
def _telling_of_failure(parent: socket.socket) -> Iterator[None]:
    try:
        yield
    except (WtsafeError, OSError) as caught:
        error = errors.wrap(caught)
        if isinstance(caught, OSError):
            error.message = f"the confinement could not be set up: {error.message}"
        parent.send(json.dumps({"error": [error.code, error.message, error.hint]}).encode())


def _outcome(channel: socket.socket, child: int) -> dict[str, Any]:
    outcome: dict[str, Any] = json.loads(channel.recv(1 << 16) or "null")
    if outcome is not None and "error" not in outcome:
        return outcome
    os.waitpid(child, 0)
    if outcome is None:
        raise WtsafeError("interrupted", "setting up the confinement was interrupted.", "Run it again.")
    raise WtsafeError(*outcome["error"])
