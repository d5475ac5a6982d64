"""A project's way through the store: claim a prepared copy, else copy the entry, else install and fill.

The install starts from the nearest entry, if there is one.
"""

import contextlib
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems.base import Machine, PristineInstall, StoreUnusable, Subproject
from wtsafe.deps.store import entries, families
from wtsafe.deps.store.key import StoreKey
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.model import DepsMethod
from wtsafe.progress import Reporter
from wtsafe.system import copier, locks
from wtsafe.text import some


class WantedEntry(NamedTuple):
    """One project's entry, which may not exist yet."""

    project: Subproject
    storage: Storage
    key: str
    scripts: bool
    computed: StoreKey  # `key` is its exact one, or that of an entry with the same install


def obtain(
    wanted: WantedEntry, prepared: Path | None, report: Reporter
) -> tuple[DepsMethod, tuple[str, ...]]:
    """Put the entry in the project. Returns how, and the packages whose scripts have yet to run."""
    project, storage, key = wanted.project, wanted.storage, wanted.key
    label = entries.claim(prepared / key, project.path) if prepared else None
    if label and not _lacking(wanted, label):
        entries.touch(storage, key)
        project.ecosystem.relocate(project)
        return "spare", label.unbuilt
    # The second turn replaces an entry that the first found damaged.
    for _ in range(2):
        project.delete_outputs()
        label = None
        try:
            label = _read_label(wanted)
            if label is None:
                # Filling the store is left to the refill that follows a claim.
                if prepared and (made := _from_nearest(wanted, prepared, report)):
                    return "spare", made.unbuilt
                with _filling(wanted):
                    label = _read_label(wanted)
                    if label is None:
                        return _fill(wanted, report)
            if label.refused:
                raise StoreUnusable
            report.step(f"copying the dependencies of the {project} from the store")
            entries.copy_out(storage, key, project.path)
            if lost := _lacking(wanted, label):
                raise entries.Damaged(f"it lacks {some(lost)}")
        except entries.Damaged as error:
            report.warn(f"the store's entry for the {project} was damaged, and is rebuilt: {error.message}.")
            entries.set_aside(storage, key, label)
        else:
            project.ecosystem.relocate(project)
            families.add(project, storage, wanted.computed, key)
            return "store", label.unbuilt
    raise StoreUnusable


def ensure(wanted: WantedEntry, report: Reporter) -> bool:
    """Fill the entry from a throw-away checkout, unless it is there. Says whether it can be used."""
    with _filling(wanted):
        label = None
        with contextlib.suppress(entries.Damaged):
            label = _read_label(wanted)
        if entries.verify(wanted.storage, wanted.key):
            entries.set_aside(wanted.storage, wanted.key, label)
            label = None
        if label is None:
            wanted.project.delete_outputs()
            _fill(wanted, report)
            label = _read_label(wanted)
    if label is None or label.refused:
        return False
    families.add(wanted.project, wanted.storage, wanted.computed, wanted.key)
    return True


def _lacking(wanted: WantedEntry, label: entries.Label) -> list[str]:
    """What failed downloads left out of the entry, whose files are now in the project."""
    if label.complete:
        return []
    return wanted.project.ecosystem.lost_downloads(wanted.project, Machine(wanted.storage), built=False)


def _read_label(wanted: WantedEntry) -> entries.Label | None:
    try:
        return entries.read_label(wanted.storage.store / wanted.key)
    except entries.Damaged:
        raise
    except WtsafeError as error:
        raise StoreUnusable(error.message) from None


def _filling(wanted: WantedEntry) -> contextlib.AbstractContextManager[None]:
    return locks.lock(
        entries.lock_file(wanted.storage, wanted.key),
        waiting_for="another install of the same dependencies",
    )


def _fill(wanted: WantedEntry, report: Reporter) -> tuple[DepsMethod, tuple[str, ...]]:
    """Install, and snapshot that. Returns how, and the packages whose scripts have yet to run."""
    project, storage, key = wanted.project, wanted.storage, wanted.key
    method: DepsMethod = "store"
    made = _from_nearest(wanted, None, report)
    if made is None:
        method = "install"
        made = project.ecosystem.install_for_store(project, storage, report, scripts=wanted.scripts)
    if made.incomplete:
        report.warn(f"{made.incomplete}, so the install is not stored.")
        return method, made.unbuilt
    report.step("filling the store")
    try:
        if made.refused:
            report.info(f"the {project} is installed afresh in every tree: {made.refused}.")
            entries.publish(storage, key, project.path, [], refused=made.refused)
        else:
            entries.publish(storage, key, project.path, made.listing, made.folders, made.unbuilt)
            families.add(project, storage, wanted.computed, key)
    except copier.Changed as error:
        report.warn(f"the store could not be filled: {error.message}")
    except OSError as error:
        report.warn(f"the store could not be filled: {error}")
    return method, made.unbuilt


def _from_nearest(wanted: WantedEntry, prepared: Path | None, report: Reporter) -> PristineInstall | None:
    """Update the nearest entry in `prepared`, or else in the store. None, leaving nothing, in any doubt."""
    project, storage = wanted.project, wanted.storage
    nearest = _nearest(wanted, prepared or storage.store)
    if nearest is None:
        return None

    def seed() -> None:
        if prepared is None:
            entries.copy_out(storage, nearest, project.path)
        elif not entries.claim(prepared / nearest, project.path):
            raise StoreUnusable

    report.step(f"updating an earlier install of the {project}")
    with contextlib.suppress(StoreUnusable, entries.Damaged):
        made = project.ecosystem.update_for_store(project, storage, report, seed, scripts=wanted.scripts)
        if not (made.refused or made.incomplete):
            return made
    project.delete_outputs()
    return None


def _nearest(wanted: WantedEntry, place: Path) -> str | None:
    project = wanted.project
    distances = {}
    for name in families.relatives(wanted.storage, wanted.computed.family):
        with contextlib.suppress(WtsafeError):
            label = entries.read_label(place / name)
            if label is None or label.refused or not set(label.folders) <= set(project.outputs()):
                continue
            distance = project.ecosystem.distance(project, place / name / entries.FILES)
            if distance is not None:
                distances[name] = distance
    return min(distances, key=distances.__getitem__, default=None)
