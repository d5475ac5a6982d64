"""Replacing a project's dependency folders, so that a failed install leaves the old ones."""

import contextlib
import errno
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.store import entries
from wtsafe.errors import Refused
from wtsafe.layout import Storage
from wtsafe.system import files, mounts, mover
from wtsafe.text import some


def refuse_mounts(path: Path) -> None:
    """Refuse to go on with deleting or replacing `path` if anything is mounted there."""
    if mounted := [str(point) for point in mounts.within(path)]:
        raise Refused(
            "holds_mount",
            f"something is mounted at {some(mounted)}, and wtsafe never deletes or moves a mount.",
            f"Unmount it, then run the command again:  {shlex.join(['umount', *mounted])}",
        )


def old_outputs(project: Subproject) -> list[str]:
    """The dependency folders that are there now. Refuses if one of them can't be taken away."""
    old = [name for name in project.outputs() if os.path.lexists(project.path / name)]
    for name in old:
        refuse_mounts(project.path / name)
        if not mover.can_move(project.path / name):
            raise Refused(
                "foreign_folder",
                f"{project.path / name} belongs to another user, so it can't be replaced.",
                f"Make it yours, then run the command again:  {mover.chown_command(project.path / name)}",
            )
    return old


@contextlib.contextmanager
def replacing(project: Subproject, storage: Storage) -> Iterator[None]:
    """Start from nothing, but put the old dependencies back if the new ones can't be had.

    The caller has taken any work out of them.
    """
    old = old_outputs(project)
    with contextlib.ExitStack() as stack:
        moved: dict[Path, Path] = {}
        if old:
            moved = _move_aside(
                project, old, stack.enter_context(entries.staging_folder(storage, project.path))
            )
        try:
            yield
        except BaseException:
            project.delete_outputs()
            for place, kept in moved.items():
                mover.rename(kept, place)
            raise


def _move_aside(project: Subproject, names: list[str], staging: Path) -> dict[Path, Path]:
    """Returns where each folder went. One on another filesystem is deleted instead."""
    moved = {}
    for index, name in enumerate(names):
        try:
            mover.rename(project.path / name, staging / str(index))
            moved[project.path / name] = staging / str(index)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            files.delete(project.path / name)
    return moved
