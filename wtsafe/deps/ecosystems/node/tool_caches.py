"""The state that tools are known to leave, and how to keep it from travelling.

This only names what was found. What is state is decided by allow-list, because any such table is behind.
"""

import re
from collections.abc import Iterator

from wtsafe.deps.ecosystems.base import KnownState, MisplacedState, general_state_fix

SETTINGS_FILES = ("tsconfig*.json", "package.json", "*.config.[jt]s", "*.config.[cm][jt]s")
_STATE_SETTING = (
    r"""(?m)^(?!\s*(?://|\*)).*?"""
    r"""(tsBuildInfoFile|cacheDir(?:ectory)?|cacheLocation|--cache-location|fsModuleCachePath)"""
    r"""["':= ][^\n;&|}]{0,60}?(node_modules(?:/[\w./-]*)?)"""
)

_CACHE_DIR = (
    "Set `cacheDir` in the Vite config to an ignored folder outside node_modules, such as `.cache/vite`."
)

# The first match wins.
KNOWN = (
    KnownState(r"/\.vite/vitest/", "vitest", _CACHE_DIR),
    KnownState(
        r"/\.vitest(-cache)?/|/\.experimental-vitest-cache/",
        "vitest",
        "Set vitest's `fsModuleCachePath` to an ignored folder outside node_modules.",
    ),
    KnownState(r"/\.vite-temp/", "vite", "Pass `--configLoader runner`, which writes no temporary config."),
    KnownState(r"/\.vite/", "vite", _CACHE_DIR),
    KnownState(
        r"\.tsbuildinfo/|/node_modules/\.tmp/",
        "tsc",
        "Set `tsBuildInfoFile` to a path inside `outDir`, so that it goes wherever the output goes.",
    ),
    KnownState(
        r"/\.eslintcache/|/\.cache/eslint", "eslint", "Point `--cache-location` outside node_modules."
    ),
    KnownState(r"/\.cache/prettier/", "prettier", "Point `--cache-location` outside node_modules."),
    KnownState(r"/\.cache/webpack/", "webpack", "Point `cache.cacheDirectory` outside node_modules."),
    KnownState(r"/\.cache/babel-loader/", "babel-loader", "Point `cacheDirectory` outside node_modules."),
    KnownState(r"/\.cache/storybook/", "storybook", "Set CACHE_DIR to a folder outside node_modules."),
    KnownState(
        r"/\.cache/nx/|/\.nx/", "nx", "Set NX_CACHE_DIRECTORY to a folder in the tree; `wtsafe exec` does."
    ),
    KnownState(
        r"/\.cache/turbo/|/\.turbo/",
        "turbo",
        "Set TURBO_CACHE_DIR to a folder in the tree; `wtsafe exec` does.",
    ),
    KnownState(r"/\.astro/", "astro", "Point `cacheDir` in the Astro config outside node_modules."),
    KnownState(
        r"/\.prisma/", "prisma", "Give the generator an `output` outside node_modules.", generated=True
    ),
    KnownState(
        r"/jest_\w+/", "jest", "Set `cacheDirectory` to a folder in the tree, or run under `wtsafe exec`."
    ),
    KnownState(
        r"/node-compile-cache/",
        "node",
        "Give each tree its own TMPDIR; `wtsafe exec` does.",
        keyed_by_content=True,
    ),
)


def identify(path: str) -> KnownState | None:
    """The tool that owns this file or folder. The path may be relative to any folder above it."""
    return next((known for known in KNOWN if re.search(known.pattern, f"/{path}/")), None)


def fix_for(known: KnownState | None) -> str:
    return known.fix if known else general_state_fix("node_modules")


def misplaced(name: str, text: str) -> Iterator[MisplacedState]:
    """The settings in this file that put a tool's state in node_modules."""
    for setting, place in re.findall(_STATE_SETTING, text):
        is_build_record = setting == "tsBuildInfoFile"
        # Only a record of what was emitted is known to turn a copy's build green and empty.
        emits = is_build_record and not re.search(r'"noEmit"\s*:\s*true', text)
        yield MisplacedState(
            code="state_in_node_modules",
            message=f"{name}: {setting} puts state in {place}, where a copy or a CI cache carries it along.",
            fix=fix_for(identify(".tsbuildinfo" if is_build_record else place)),
            harmful=emits,
        )
