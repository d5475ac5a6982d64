"""Small Python projects, and asking a tree what it has."""

import io
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import wtsafe
from tests.support import tools
from tests.support.repos import Repo, run

POETRY_1, POETRY_2 = "poetry==1.8.5", "poetry==2.2.1"
FLIT = '[build-system]\nrequires = ["flit_core==3.12.0"]\nbuild-backend = "flit_core.buildapi"\n'
SOURCE = {"src/shop/__init__.py": "", ".gitignore": ".venv\n__pycache__\n"}


def pyproject(*dependencies, more="", backend=FLIT, name="shop"):
    head = f'[project]\nname = "{name}"\nversion = "1.0"\ndescription = ""\nrequires-python = ">=3.9"\n'
    return f"{head}dependencies = {list(dependencies)}\n{more}\n{backend}"


def poetry_project(more=""):
    head = '[tool.poetry]\nname = "shop"\nversion = "1.0"\ndescription = ""\nauthors = []\n'
    backend = '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n'
    return f'{backend}{head}[tool.poetry.dependencies]\npython = "^3.9"\n{more}\n'


def use_poetry(monkeypatch, spec):
    folder = Path(os.environ["HOME"], "poetry-bin")
    folder.mkdir()
    (folder / "poetry").symlink_to(tools.python_tool(spec) / "poetry")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def hide_uv(monkeypatch):
    folder = Path(os.environ["HOME"], "python-bin")
    folder.mkdir()
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    parts = [part for part in os.get_exec_path() if not shutil.which("uv", path=part)]
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), *parts]))


def make(repo, branch="job", **options):
    """A tree, and the warnings of its create."""
    created = wtsafe.create(branch, repo=repo, **options)
    return Repo(created.path), list(created.warnings)


def installed(folder):
    """The packages in a project's venv, less those that come with a venv."""
    found = Path(folder).glob(".venv/lib/*/site-packages/*.dist-info")
    return {path.name.partition("-")[0].lower() for path in found} - {"pip", "setuptools"}


def ask(folder, code):
    return run(Path(folder, ".venv/bin/python"), "-I", "-B", "-c", code).stdout.strip()


def state(repo):
    """What `list` says of the only tree's dependencies."""
    (tree,) = wtsafe.list_trees(repo=repo).trees
    return tree.deps


def wheel(name, files):
    """The bytes of `NAME-1.0-py3-none-any.whl`."""
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    files = files | {f"{name}-1.0.dist-info/{each}": text for each, text in about.items()}
    files[f"{name}-1.0.dist-info/RECORD"] = "".join(f"{path},,\n" for path in files)
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return data.getvalue()


def sdist(name, files):
    """The bytes of `NAME-1.0.tar.gz`."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in (
            files | {"PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"}
        ).items():
            member = tarfile.TarInfo(f"{name}-1.0/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()
