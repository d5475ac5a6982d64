"""Checking the version of stored data.

Each stored format has a `version` field. Data from a newer wtsafe is never taken for damaged data:
the caller gets the error `newer_format`, and so neither repairs nor replaces it.
"""

from typing import TypeVar

import msgspec

from wtsafe.errors import newer_format

T = TypeVar("T")


class DamagedData(ValueError):
    """Stored data has no version, or not the shape that its version promises."""


def refuse_newer(data: object, *, known: int, source: object) -> None:
    """Raise `newer_format`, naming `source`, if the parsed `data` has a version above `known`."""
    version = _version_of(data)
    if version is not None and version > known:
        raise newer_format(source, version)


def convert(data: object, record_type: type[T], *, known: int, source: object) -> T:
    """Turn parsed data, which must state its version, into a record. Raises DamagedData or `newer_format`."""
    refuse_newer(data, known=known, source=source)
    version = _version_of(data)
    if version is None or version < 1:
        raise DamagedData(f"{source} states no version")
    try:
        return msgspec.convert(data, record_type)
    except msgspec.ValidationError as error:
        raise DamagedData(f"{source}: {error}") from error


def _version_of(data: object) -> int | None:
    if not isinstance(data, dict):
        return None
    version = data.get("version")
    return version if isinstance(version, int) else None
