"""Reading files that people wrote, and writing or deleting without half-states."""

import codecs
import contextlib
import os
import stat
from pathlib import Path

from wtsafe.errors import UsageError
from wtsafe.system import disk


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


def write_atomic(path: Path, data: str | bytes, *, mode: int | None = None, durable: bool = False) -> None:
    """Replace `path` in one step, keeping its mode unless one is given.

    `durable` also survives a power cut, at the price of waiting for the disk.
    """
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
        if durable:
            disk.sync_paths([path.parent])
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


def delete(path: Path) -> None:
    """Delete whatever is at `path`, never following a link, and never entering another filesystem."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return
    if stat.S_ISDIR(status.st_mode):
        _delete_folder(str(path), None, status.st_dev)
    else:
        path.unlink(missing_ok=True)


def _delete_folder(name: str, parent: int | None, device: int) -> None:
    # Someone else may be deleting the same folder.
    with contextlib.suppress(FileNotFoundError):
        status = os.lstat(name, dir_fd=parent)
        if status.st_dev != device:
            return
        if status.st_mode & 0o700 != 0o700:
            os.chmod(name, 0o700, dir_fd=parent)
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            for item in list(os.scandir(folder)):
                if item.is_dir(follow_symlinks=False):
                    _delete_folder(item.name, folder, device)
                else:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(item.name, dir_fd=folder)
        finally:
            os.close(folder)
        os.rmdir(name, dir_fd=parent)


def disk_usage(path: Path) -> int:
    """Bytes that `path` takes on disk, following no link."""
    total = 0
    pending = [str(path)]
    while pending:
        current = pending.pop()
        with contextlib.suppress(OSError):
            status = os.lstat(current)
            total += status.st_blocks * 512
            if stat.S_ISDIR(status.st_mode):
                pending.extend(f"{current}/{name}" for name in os.listdir(current))
    return total
