"""File names for any text, which no other text gets."""

import hashlib
import os
import re


def folder_name(name: str, *, fold: bool = True) -> str:
    """A readable folder name that no other `name` gets; with `fold`, not even where case is ignored."""
    flat = name.replace("/", "--")
    if not fold:
        ambiguous = "/" in name and re.search(r"--|-/|/-", name)
        return f"{flat}-{digest(name)}" if ambiguous else flat
    if len(name) <= 60 and re.fullmatch(r"[a-z0-9_.]+(?:[-/][a-z0-9_.]+)*", name):
        return flat
    plain = re.sub(r"[^\w.-]+", "-", flat)
    # Cut to 50 bytes, without half a character at the end.
    readable = plain.encode()[:50].decode(errors="ignore").strip("-.")
    return f"{readable or 'tree'}-{digest(name)}"


def digest(text: str, length: int = 6) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]
