"""Which files in Node's folders a manager or a tool wrote. A package's must equal the manager's cached copy."""

import base64
import contextlib
import filecmp
import functools
import hashlib
import os
import re
import tarfile
import zlib
from pathlib import Path

from wtsafe.deps.ecosystems import tagged_caches
from wtsafe.deps.ecosystems.base import Subproject
from wtsafe.deps.ecosystems.node import lockfile, modules, package_json, pnpm_store, settings
from wtsafe.errors import WtsafeError

_GENERATED = (
    # The managers' own.
    r"node_modules/\.(package-lock\.json|yarn-integrity|yarn-state\.yml|package-map\.json|modules\.yaml)",
    r"node_modules/\.(pnpm-workspace-state[\w-]*\.json|pnpm/lock\.yaml)",
    r"\.pnp\.(cjs|loader\.mjs|data\.json)",
    r"\.yarn/(install-state\.gz|cache/(\.gitignore|[^/]+\.zip))",
    r"\.pnpm-store/v\d+/(files/.+|index/.+|index\.db.*|projects/[^/]+)",
    # Tools' caches. By convention, each tool takes a folder in `.cache`.
    r"node_modules/\.cache/([^/]+/.+|\.?\w*lintcache\w*|\.?prettier-?cache)",
    r"node_modules/\.vite/(deps[^/]*|vitest)/.+",
    r"node_modules/\.(vite-temp|vitest|vitest-cache|experimental-vitest-cache|astro|prisma|nx|turbo)/.+",
    r"node_modules/\.(tmp|cache)/[^/]*\.tsbuildinfo",
)
_GENERATED_PATH = re.compile(f"/({'|'.join(_GENERATED)})$")
# These write text under plain names in `.cache`. Most tools name their files by a digest.
_CACHING_TOOLS = (
    r"[\w.-]*(loader|plugin|lint|webpack|vite|babel|storybook|nuxt|playwright|prettier|typescript)[\w.-]*"
    r"|ava|c8|jest|jiti|mkdist|nx|nyc|prisma|sb-[\w-]+|turbo|wrangler|mf|gh-pages|firebase"
)
_UNKNOWN_CACHE = re.compile(rf"/node_modules/\.cache/(?!({_CACHING_TOOLS})/)([^/]+/.+)$")
_DIGEST = re.compile(r"[0-9a-f]{8}")
_LINK_PLACE = re.compile(r"/node_modules/(\.bin/|@[^/]+/)?[^/]+$")
_SHIM_START = b"#!/bin/sh\n"


class NodeFiles:
    """`project` is the npm project that the folder would belong to; the folder may be another manager's."""

    def __init__(self, project: Subproject) -> None:
        self.project = project
        self._tarballs: dict[str, dict[str, set[bytes]]] = {}

    def __call__(self, path: str) -> bool:
        name = path[len(str(self.project.path)) + 1 :]
        if _GENERATED_PATH.search(f"/{name}"):
            return not _looks_handwritten(f"/{name}", path)
        if os.path.islink(path):
            return bool(_LINK_PLACE.search(f"/{name}")) and not os.path.isabs(os.readlink(path))
        if os.path.dirname(name).endswith("node_modules/.bin"):
            return _is_shim(path)
        if "node_modules/.pnpm/" in name:
            return self._in_pnpm_store(path)
        return self._in_npm_tarball(name) or self._in_unpacked_cache(name)

    def _in_npm_tarball(self, name: str) -> bool:
        package = modules.package_of(name)
        # A bundled package is in the tarball of the one around it.
        while package and not self._integrity.get(package):
            package = modules.package_of(package.rpartition("node_modules/")[0])
        if not package:
            return False
        if package not in self._tarballs:
            self._tarballs[package] = self._read_tarball(self._integrity[package])
        allowed = self._tarballs[package].get(name[len(package) + 1 :])
        return allowed is not None and _digest(self.project.path / name, "sha1") in allowed

    @functools.cached_property
    def _integrity(self) -> dict[str, str]:
        locked = {}
        with contextlib.suppress(WtsafeError):
            locked = dict(lockfile.packages(self.project) or {})
        locked |= lockfile.as_installed(self.project.path)
        return {path: each.integrity for path, each in locked.items()}

    @functools.cached_property
    def _npm_cache(self) -> Path:
        return self.project.path / os.path.expanduser(settings.npm(self.project).get("cache", "~/.npm"))

    def _read_tarball(self, integrity: str) -> dict[str, set[bytes]]:
        """The digests that each of its files may have once npm has unpacked it."""
        found: dict[str, set[bytes]] = {}
        with contextlib.suppress(IndexError, ValueError, OSError, EOFError, tarfile.TarError, zlib.error):
            algorithm, _, encoded = integrity.split()[0].partition("-")
            key = base64.b64decode(encoded).hex()
            tarball = self._npm_cache / "_cacache/content-v2" / algorithm / key[:2] / key[2:4] / key[4:]
            with tarfile.open(tarball) as archive:
                for member in archive:
                    if member.isfile() and (stream := archive.extractfile(member)):
                        name = os.path.normpath(member.name.partition("/")[2])
                        digests = _digests_as_unpacked(stream.read())
                        for spelling in {name, re.sub(r"\.gitignore$", ".npmignore", name)}:
                            found.setdefault(spelling, set()).update(digests)
        return found

    def _in_pnpm_store(self, path: str) -> bool:
        """The store names each file by its digest."""
        if self._pnpm_store is None:
            return False
        key = _digest(Path(path), "sha512").hex()
        stored = f"{self._pnpm_store}/files/{key[:2]}/{key[2:]}"
        return os.path.isfile(stored) or os.path.isfile(f"{stored}-exec")

    @functools.cached_property
    def _pnpm_store(self) -> str | None:
        return pnpm_store.used_by(self.project.path)

    def _in_unpacked_cache(self, name: str) -> bool:
        """Yarn 1 and bun keep each package unpacked."""
        package = modules.package_of(name)
        if not package or package == name:
            return False
        path = self.project.path / name
        for copy in _unpacked_copies(self.project.path / package):
            original = copy / name[len(package) + 1 :]
            if not original.is_file():
                continue
            if not original.samefile(path):
                if filecmp.cmp(original, path, shallow=False):
                    return True
            # Through a hard link, an edit reaches the cache too, and leaves the file newer than its folder.
            elif original.stat().st_mtime_ns <= copy.stat().st_ctime_ns:
                return True
        return False


def _looks_handwritten(name: str, path: str) -> bool:
    """For a file in a cache: text, under a plain name, in a folder that no known tool has."""
    found = _UNKNOWN_CACHE.search(name)
    return bool(found and not _DIGEST.search(found[0]) and tagged_caches.is_text(path))


def _unpacked_copies(package: Path) -> list[Path]:
    manifest = package_json.of_package(package)
    name, version = str(manifest.get("name")), str(manifest.get("version"))
    if not re.fullmatch(r"(@[\w.-]+/)?[\w.-]+ [\w.+-]+", f"{name} {version}"):
        return []
    bun = Path(os.environ.get("BUN_INSTALL_CACHE_DIR") or os.path.expanduser("~/.bun/install/cache"))
    yarn = [
        os.environ.get("YARN_CACHE_FOLDER"),
        os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "yarn"),
        os.path.expanduser("~/Library/Caches/Yarn"),
        "/usr/local/share/.cache/yarn",  # root's
    ]
    copies = _starting_with(bun / os.path.dirname(name), f"{os.path.basename(name)}@{version}@")
    for cache in filter(None, yarn):
        entries = _starting_with(Path(cache, "v6"), f"npm-{name.replace('/', '-')}-{version}")
        copies += [entry / "node_modules" / name for entry in entries]
    return copies


def _starting_with(folder: Path, prefix: str) -> list[Path]:
    try:
        return list(_listed(folder, folder.stat().st_mtime_ns, prefix))
    except OSError:
        return []


@functools.lru_cache(maxsize=64)
def _listed(folder: Path, _modified: int, prefix: str) -> tuple[Path, ...]:
    return tuple(folder / name for name in os.listdir(folder) if name.startswith(prefix))


def _digests_as_unpacked(content: bytes) -> set[bytes]:
    # npm mends the line end of a command's first line.
    variants = [content, content.replace(b"\r\n", b"\n", 1)] if content.startswith(b"#!") else [content]
    return {hashlib.sha1(variant).digest() for variant in variants}


def _digest(path: Path, algorithm: str) -> bytes:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, algorithm).digest()


def _is_shim(path: str) -> bool:
    """pnpm writes a script where the others make a link."""
    with open(path, "rb") as stream:
        head = stream.read(4096)
    return head.startswith(_SHIM_START) and b"basedir=" in head
