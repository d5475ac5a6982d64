"""Reading files that people wrote, and writing or deleting without half-states."""

import codecs
import contextlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from wtsafe.errors import UsageError
from wtsafe.system import disk, walk


def read_text(path: Path, limit: int) -> str | None:
    """A user's text file, whatever its BOM and line ends; None if it is absent."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UsageError(
                "bad_file", f"{path} is not a regular file.", "Replace it with one, or delete it."
            )
        with open(path, "rb") as stream:
            return decode(stream.read(limit + 1), str(path), limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise UsageError(
            "file_too_large",
            f"{name} is larger than the {limit >> 20} MiB that wtsafe reads of such a file.",
            "Check that it is the file that you meant.",
        )


def decode(data: bytes, name: str, limit: int) -> str:
    check_size(len(data), name, limit)
    # PowerShell's `>` writes UTF-16.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(
            "bad_encoding", f"{name}: line {line} is not UTF-8.", "Save the file as UTF-8."
        ) from None


def write_atomic(path: Path, data: str | bytes, *, mode: int | None = None, durable: bool = True) -> None:
    """Replace `path` in one step, keeping its mode unless one is given.

    Unless it is `durable`, a power cut can leave the file empty. That is for caches, and saves waiting for the disk.
    """
    new_folder = not path.parent.is_dir()
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        with contextlib.suppress(FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode)
    aside = path.with_name(f".{path.name}.{new_token()}.tmp")
    try:
        descriptor = os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
        with open(descriptor, "wb") as stream:
            stream.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
            stream.flush()
            if mode is not None:
                os.fchmod(descriptor, mode)
            if durable:
                disk.sync_open_file(descriptor)
        os.replace(aside, path)
        if durable and new_folder:
            disk.sync_paths([path.parent])
        elif durable:
            disk.sync_entries(Path(os.path.realpath(path.parent)))
    except BaseException:
        aside.unlink(missing_ok=True)
        raise


def new_token() -> str:
    return os.urandom(6).hex()


def children(folder: Path) -> list[Path]:
    """What is in `folder`, sorted; nothing if it is absent."""
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except (FileNotFoundError, NotADirectoryError):
        return []


def holds_more_than(folder: Path, limit: int) -> bool:
    """Whether it has more files and folders than that, at any depth. It looks no further."""
    seen = 0
    for _, folders, names in os.walk(folder):
        seen += len(folders) + len(names)
        if seen > limit:
            return True
    return False


def delete(path: Path) -> None:
    """Delete whatever is at `path`, never following a link, and never entering a mount.

    What can't be deleted stays, and is raised once all the rest has gone.
    """
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return
    if not stat.S_ISDIR(status.st_mode):
        path.unlink(missing_ok=True)
        return
    failure = None
    # Someone else may be deleting the same folder.
    with contextlib.suppress(FileNotFoundError):
        for step in walk.steps(path, unlock=True):
            try:
                if step.kind == "file":
                    os.unlink(step.name, dir_fd=step.parent)
                elif step.kind != "enter":
                    os.rmdir(step.name, dir_fd=step.parent)
            except FileNotFoundError:
                continue
            except OSError as error:
                failure = failure or step.error or error
    if failure:
        raise OSError(failure.errno, f"{failure.strerror} ({failure.filename})", str(path))


def disk_usage(path: Path) -> int:
    """Bytes that `path` takes on disk, following no link and entering no mount."""
    total = 0
    with contextlib.suppress(OSError):
        for step in walk.steps(path):
            if step.kind in ("file", "enter"):
                with contextlib.suppress(OSError):
                    total += os.lstat(step.name, dir_fd=step.parent).st_blocks * 512
    return total


def last_modified(paths: Iterable[Path]) -> float:
    """The latest time of modification among those that exist; else 0."""
    latest = 0.0
    for path in paths:
        with contextlib.suppress(OSError):
            latest = max(latest, path.lstat().st_mtime)
    return latest


def holds(path: Path | str, text: bytes) -> bool:
    """Whether `text` is anywhere in the file, which may be of any size."""
    with open(path, "rb") as stream:
        carried = b""
        while block := stream.read(1 << 20):
            if text in carried + block:
                return True
            carried = block[-len(text) :]
    return False
