"""Making a venv in a spare."""

import os
import tempfile
from pathlib import Path
from urllib.parse import unquote

from wtsafe.deps.ecosystems.base import NotMovable, Subproject, Words
from wtsafe.deps.ecosystems.python import install, managers, movable_inputs, own_builds, own_code, venv
from wtsafe.deps.ecosystems.python.declared import Declared, value
from wtsafe.deps.ecosystems.python.wanted import Asked
from wtsafe.deps.ecosystems.runner import InstallFailed, Runner
from wtsafe.layout import Storage
from wtsafe.progress import Reporter
from wtsafe.system import files


def make(project: Subproject, storage: Storage, report: Reporter) -> Words:
    """Returns the folders whose packages must be built in the tree."""
    asked = Asked(project)
    folder = project.path / venv.NAME
    own = (".", *asked.local_folders())
    if all(own_builds.is_declarative(Declared(project.path / name)) for name in own):
        install.install(project, storage, report, scripts=True)
        unbuilt: Words = ()
    else:
        install.install_dependencies(project, storage, report)
        unbuilt = own
    _require_known_origins(asked)
    if any(source for _, source in venv.eggs(folder)):
        raise NotMovable("an old installer has linked a package without recording its files")
    # Which packages are gone depends on the shared checkout at the time of the claim.
    files.delete(folder / own_code.GONE)
    _remove_path_from_bytecode(project, report)
    return unbuilt


def _require_known_origins(asked: Asked) -> None:
    """Refuse a package whose source may change while the key stays the same."""
    project = asked.project
    is_locked = project.manager is not managers.PIP
    covered = [".", *asked.local_folders(), *movable_inputs.local_archives(asked)]
    known = {os.path.normpath(project.path / name) for name in covered}
    for distribution, origin in own_builds.origins(project.path / venv.NAME).items():
        url = str(origin.get("url"))
        if os.path.normpath(unquote(url.removeprefix("file://"))) in known:
            continue
        commit = value(origin, "vcs_info", "commit_id")
        is_pinned = is_locked or (commit and commit == value(origin, "vcs_info", "requested_revision"))
        if "dir_info" in origin or not is_pinned:
            raise NotMovable(
                f"{distribution.stem} comes from a folder or an address whose content may change"
            )


def _remove_path_from_bytecode(project: Subproject, report: Reporter) -> None:
    """Rewriting thousands of files at the claim would take too long. Python adds the path when it imports."""
    marker = os.fsencode(project.tree.name)
    sources = []
    for compiled in (project.path / venv.NAME).rglob("__pycache__/*.pyc"):
        if not files.holds(compiled, marker):
            continue
        compiled.unlink()
        source = compiled.parent.with_name(compiled.name.rsplit(".", 2)[0] + ".py")
        if source.is_file() and not files.holds(source, marker):
            sources.append(source)
    if not sources:
        return
    with tempfile.NamedTemporaryFile(prefix="wtsafe-") as listed:
        Path(listed.name).write_bytes(b"\n".join(map(os.fsencode, sources)))
        command = (install.PYTHON, "-I", "-B", "-m", "compileall", "-q", "-s", str(project.tree))
        try:
            Runner(project, report).run([*command, "-i", listed.name])
        except InstallFailed:
            raise NotMovable("its Python can't compile without the path") from None
