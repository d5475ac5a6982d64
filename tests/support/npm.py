"""Tiny real npm projects. Their packages are tarballs in the repository, so they need no registry.

repo = npm_repo(tmp_path / "shop")                      # depends on `greet` 1.0.0
repo.commit(npm_files({"greet": package("greet", "2.0.0")}, scripts={"prepare": "..."}, dir="web"))
"""

import base64
import gzip
import hashlib
import io
import json
import os
import posixpath
import stat
import tarfile
from pathlib import Path

from tests.support.repos import Repo, run

_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}


def package(name, version="1.0.0", files=None, **fields):
    """A package's files. Unless `files` says otherwise, it exports "<name> <version>"."""
    return {
        "package.json": json.dumps({"name": name, "version": version, **fields}),
        "index.js": f"module.exports = '{name} {version}';\n",
        **(files or {}),
    }


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(text.encode()), 0o755 if text.startswith("#!") else 0o644
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


def npm_files(packages=None, *, dir=".", members=None, **fields):
    """The files of a project, lockfile included, without running npm.

    `packages` maps names to `package(...)`, and `members` maps workspace folders to the same.
    `fields` go into package.json.
    """
    packages = {"greet": package("greet")} if packages is None else packages
    manifest = {"name": "app", "version": "1.0.0", "dependencies": {}, **fields}
    files, locked = {".gitignore": "node_modules/\n.env*\n"}, {}
    for name, content in packages.items():
        inner = json.loads(content["package.json"])
        path = f"vendor/{name.lstrip('@').replace('/', '-')}-{inner['version']}.tgz"
        files[path] = tarball(content)
        manifest["dependencies"][name] = f"file:{path}"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(files[path]).digest()).decode()
        locked[f"node_modules/{name}"] = {
            **_lock_entry(inner),
            "resolved": f"file:{path}",
            "integrity": integrity,
        }
    for folder, content in (members or {}).items():
        inner = json.loads(content["package.json"])
        files |= {f"{folder}/{name}": text for name, text in content.items()}
        manifest.setdefault("workspaces", []).append(folder)
        locked[folder] = {"name": inner["name"], **_lock_entry(inner)}
        locked[f"node_modules/{inner['name']}"] = {"resolved": folder, "link": True}
    lockfile = {"name": "app", "lockfileVersion": 3, "packages": {"": _lock_entry(manifest), **locked}}
    files |= {
        "package.json": json.dumps(manifest, indent=2),
        "package-lock.json": json.dumps(lockfile, indent=2),
    }
    return {posixpath.normpath(f"{dir}/{name}"): content for name, content in files.items()}


def _lock_entry(manifest):
    entry = {
        key: manifest[key] for key in ("version", "dependencies", "bin", "workspaces") if key in manifest
    }
    return entry | ({"hasInstallScript": True} if _INSTALL_SCRIPTS & set(manifest.get("scripts", ())) else {})


def npm_repo(path, packages=None, **options):
    return Repo.init(path, files=npm_files(packages, **options))


def registry_repo(path, dependencies, files=None, **fields):
    """A repository whose project has these pinned packages from the registry. It costs one npm call."""
    manifest = {"name": "app", "version": "1.0.0", "dependencies": dependencies, **fields}
    Repo(path).write({".gitignore": "node_modules/\n", "package.json": json.dumps(manifest), **(files or {})})
    run("npm", "install", "--package-lock-only", "--ignore-scripts", cwd=path)
    return Repo.init(path, files={"README.md": "shop\n"})


def npm_ci(folder):
    run("npm", "ci", cwd=folder)


def loads(folder, name):
    """What `require(name)` gives in this folder."""
    return run("node", "-p", f"require({name!r})", cwd=folder).stdout.strip()


def contents(folder):
    """Every path under `folder`, with its mode and its digest or link target."""
    found = {}
    for path in Path(folder).rglob("*"):
        mode = path.lstat().st_mode
        what = os.readlink(path) if stat.S_ISLNK(mode) else ""
        found[str(path.relative_to(folder))] = (
            mode,
            hashlib.sha256(path.read_bytes()).hexdigest() if stat.S_ISREG(mode) else what,
        )
    return found
