"""The state that tools are known to leave, and how to keep it from travelling.

This only names what was found. What is state is decided by allow-list, because any such table is behind.
"""

import re
from typing import NamedTuple


class Known(NamedTuple):
    pattern: str  # searched for in "/<path>/"
    tool: str
    fix: str
    generated: bool = False  # an install script makes it, and the project needs it


_CACHE_DIR = (
    "Set `cacheDir` in the Vite config to an ignored folder outside node_modules, such as `.cache/vite`."
)

# The first match wins.
KNOWN = (
    Known(r"/\.vite/vitest/", "vitest", _CACHE_DIR),
    Known(
        r"/\.vitest(-cache)?/|/\.experimental-vitest-cache/",
        "vitest",
        "Set vitest's `fsModuleCachePath` to an ignored folder outside node_modules.",
    ),
    Known(r"/\.vite-temp/", "vite", "Pass `--configLoader runner`, which writes no temporary config."),
    Known(r"/\.vite/", "vite", _CACHE_DIR),
    Known(
        r"\.tsbuildinfo/|/node_modules/\.tmp/",
        "tsc",
        "Set `tsBuildInfoFile` to a path inside `outDir`, so that it goes wherever the output goes.",
    ),
    Known(r"/\.eslintcache/|/\.cache/eslint", "eslint", "Point `--cache-location` outside node_modules."),
    Known(r"/\.cache/prettier/", "prettier", "Point `--cache-location` outside node_modules."),
    Known(r"/\.cache/webpack/", "webpack", "Point `cache.cacheDirectory` outside node_modules."),
    Known(r"/\.cache/babel-loader/", "babel-loader", "Point `cacheDirectory` outside node_modules."),
    Known(r"/\.cache/storybook/", "storybook", "Set CACHE_DIR to a folder outside node_modules."),
    Known(
        r"/\.cache/nx/|/\.nx/", "nx", "Set NX_CACHE_DIRECTORY to a folder in the tree; `wtsafe exec` does."
    ),
    Known(
        r"/\.cache/turbo/|/\.turbo/",
        "turbo",
        "Set TURBO_CACHE_DIR to a folder in the tree; `wtsafe exec` does.",
    ),
    Known(r"/\.astro/", "astro", "Point `cacheDir` in the Astro config outside node_modules."),
    Known(r"/\.prisma/", "prisma", "Give the generator an `output` outside node_modules.", generated=True),
    Known(r"/jest_\w+/", "jest", "Set `cacheDirectory` to a folder in the tree, or run under `wtsafe exec`."),
    Known(r"/node-compile-cache/", "node", "Give each tree its own TMPDIR; `wtsafe exec` does."),
)

GENERAL_FIX = "Have the tool keep it in an ignored folder outside node_modules."


def identify(path: str) -> Known | None:
    """The tool that owns this file or folder. The path may be relative to any folder above it."""
    return next((known for known in KNOWN if re.search(known.pattern, f"/{path}/")), None)
