"""The guard's shell scripts: the ones that ship with wtsafe, and the version of the installed ones."""

import functools
import re
from pathlib import Path

from wtsafe.errors import WtsafeError
from wtsafe.guard import policy
from wtsafe.layout import State

HOOKS = ("pre-commit", "prepare-commit-msg", "applypatch-msg", "pre-rebase", "post-checkout")
RULES = "rules.sh"

_SIGNATURE = b"#!/bin/sh\n# Written by wtsafe"
_RULES_VERSION = rb"^# wtsafe guard, version (\d{1,9})$"
_POLICY_VERSION = rb"^version=(\d{1,9})$"


@functools.cache
def shipped(name: str) -> bytes:
    package = Path(__file__).parents[1]
    # A wheel has them inside the package; a source checkout, beside it.
    for folder in (package / "_hooks", package.parent / "hooks"):
        if (folder / RULES).is_file():
            return (folder / name).read_bytes().replace(b"\r\n", b"\n")
    raise WtsafeError("hooks_missing", f"{package} was installed without its hooks.", "Reinstall wtsafe.")


def content(path: Path) -> bytes | None:
    """What a script or setting file holds; None if it can't be read. Ours are all small."""
    try:
        with open(path, "rb") as stream:
            return stream.read(1 << 16)
    except OSError:
        return None


def is_ours(path: Path) -> bool:
    return (content(path) or b"").startswith(_SIGNATURE)


def newer_version(state: State) -> int | None:
    """The version of the installed guard, if a later release of wtsafe wrote it."""
    rules_version = _number(_RULES_VERSION, content(state.hooks / RULES))
    if rules_version > _number(_RULES_VERSION, shipped(RULES)):
        return rules_version
    policy_version = _number(_POLICY_VERSION, content(state.policy))
    if policy_version > policy.VERSION:
        return policy_version
    return None


def _number(pattern: bytes, text: bytes | None) -> int:
    match = re.search(pattern, text or b"", re.MULTILINE)
    return int(match[1]) if match else 0
