"""Each tree's ten ports and private temporary folder, unique across all of this user's repositories."""

import contextlib
import os
import socket
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from wtsafe import layout, parsing
from wtsafe.errors import WtsafeError
from wtsafe.layout import user_data
from wtsafe.state import formats
from wtsafe.system import files, locks

VERSION = 1
BLOCK = 10
# Below the ranges from which Linux and macOS pick ports for outgoing connections.
_PORTS = range(20000, 32760, BLOCK)
_TMP_PREFIX = "wtsafe-tmp-"
# A Unix socket's path has 104 bytes on macOS, and tools add up to about 35 to TMPDIR for one.
_LONGEST_TMP = 64
_SHORT_BASE = Path("/tmp")


class Lease(msgspec.Struct, frozen=True):
    port: int
    tmp: str
    tree: str


class _Leases(msgspec.Struct):
    version: int = VERSION
    leases: dict[str, Lease] = {}


def acquire(token: str, tree: Path) -> Lease:
    """The lease of the tree with this token: the same one for as long as the tree lives."""
    lease = _read().leases.get(token)
    if lease is None or lease.tree != str(tree):
        with _edit() as stored:
            if before := stored.leases.get(token):
                lease = Lease(before.port, before.tmp, str(tree))  # the tree has moved
            else:
                lease = Lease(_free_block(stored), _tmp_for(token), str(tree))
            stored.leases[token] = lease
    if holder := holder_of(Path(lease.tmp)):
        _make_private(holder)
    _make_private(Path(lease.tmp))
    return lease


def leased() -> dict[str, int]:
    """Each tree's first port, by its token."""
    return {token: lease.port for token, lease in _read().leases.items()}


def leases() -> list[Lease]:
    return list(_read().leases.values())


def release(token: str) -> None:
    if lease := _read().leases.get(token):
        # Release 0.1 put the prefix on each folder.
        if Path(lease.tmp).name in (token, _TMP_PREFIX + token):
            with contextlib.suppress(OSError):
                files.delete(Path(lease.tmp))
        with _edit() as stored:
            stored.leases.pop(token, None)


def _free_block(stored: _Leases) -> int:
    taken = {lease.port for lease in stored.leases.values()}
    for first in _PORTS:
        if first not in taken and _unused(first):
            return first
    # The blocks of trees that seem to be gone come last, since such a tree may merely be unmounted.
    for token, lease in stored.leases.items():
        if not layout.checkout_at(Path(lease.tree)) and _unused(lease.port):
            return stored.leases.pop(token).port
    raise WtsafeError("no_ports", "every block of ports is taken.", "Remove some trees: try `wtsafe gc`.")


def _unused(first: int) -> bool:
    import errno

    for port in range(first, first + BLOCK):
        # Binding sends nothing. Without SO_REUSEADDR it fails for a listener on any address.
        for family in (socket.AF_INET, socket.AF_INET6):
            try:
                with socket.socket(family) as probe:
                    probe.bind(("", port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    return False
    return True


def _tmp_for(token: str) -> str:
    """In the caller's TMPDIR, unless that leaves no room for a socket's name. Never inside another tree's."""
    base = Path(os.environ.get("TMPDIR") or tempfile.gettempdir())
    if base.name.startswith(_TMP_PREFIX):
        base = base.parent
    elif (holder := holder_of(base)) and os.access(holder, os.W_OK):
        base = holder.parent
    inside = Path(f"{_TMP_PREFIX}{os.geteuid()}", token)
    if len(os.fsencode(base / inside)) > _LONGEST_TMP and _can_use(_SHORT_BASE / inside.parent):
        base = _SHORT_BASE
    return str(base / inside)


def _can_use(holder: Path) -> bool:
    if not os.path.lexists(holder):
        return os.access(holder.parent, os.W_OK)
    return holder.lstat().st_uid == os.geteuid() and os.access(holder, os.W_OK)


def holder_of(tmp: Path) -> Path | None:
    """The folder around all of a user's trees' temporary folders. With it, a confinement covers later ones too."""
    return tmp.parent if tmp.parent.name == f"{_TMP_PREFIX}{os.geteuid()}" else None


def _make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
        raise WtsafeError("bad_tmpdir", f"{folder} is not a folder of yours.", "Have its owner delete it.")


def _read() -> _Leases:
    path = user_data() / "leases.json"
    try:
        data = parsing.json(path.read_bytes())
        formats.refuse_newer(data, known=VERSION, source=path)
        return msgspec.convert(data, _Leases)
    except (FileNotFoundError, parsing.Unparsable, msgspec.ValidationError):
        return _Leases()


@contextlib.contextmanager
def _edit() -> Iterator[_Leases]:
    with locks.lock(user_data() / "leases.lock"):
        stored = _read()
        yield stored
        files.write_atomic(user_data() / "leases.json", msgspec.json.encode(stored), durable=False)
