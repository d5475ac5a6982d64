"""Finding all of wtsafe's classes, and making an instance of any of them."""

import importlib
import inspect
import pkgutil
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path

import wtsafe

_PLAIN = {str: "text", bytes: b"bytes", int: 1, float: 1.5, bool: True, Path: Path("/")}


def import_every_module():
    for module in pkgutil.walk_packages(wtsafe.__path__, "wtsafe."):
        importlib.import_module(module.name)


def sample_of(kind):
    """A value of this type, made from its type hints. None stands in for what is not data."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind in _PLAIN:
        return _PLAIN[kind]
    if origin is typing.Literal:
        return parts[0]
    if origin in (typing.Union, types.UnionType):
        return sample_of(parts[0])
    if origin in (tuple, list, Sequence):
        return (sample_of(parts[0]),)
    if origin in (dict, Mapping):
        return {}
    if not isinstance(kind, type) or not kind.__module__.startswith("wtsafe."):
        return None
    if typing.Protocol in kind.__bases__ or inspect.isabstract(kind):
        return None
    parameters = inspect.signature(kind, eval_str=True).parameters.values()
    required = [each for each in parameters if each.default is each.empty]
    return kind(**{each.name: sample_of(each.annotation) for each in required})


# A program. Modules and libraries load only when needed, so nothing else shows that all of them can.
LOAD_EVERY_MODULE = """
import importlib, pkgutil, apprise, wtsafe
for module in pkgutil.walk_packages(wtsafe.__path__, "wtsafe."):
    importlib.import_module(module.name)
"""
