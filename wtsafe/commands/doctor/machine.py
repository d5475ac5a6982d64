"""Checks of the tools, the settings and the disk."""

import os
import platform
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import wtsafe
from wtsafe import config, layout
from wtsafe.commands.doctor.finding import Examined, Fault, nothing_to_examine
from wtsafe.deps import discover
from wtsafe.deps.ecosystems import runner
from wtsafe.deps.ecosystems.base import Ecosystem, Subproject
from wtsafe.errors import WtsafeError
from wtsafe.git.gateway import Git
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.system import copier, files
from wtsafe.text import count, size
from wtsafe.trees import nested, spares

WORTH_REFLINKS = 1 << 30


def tools(project: Project) -> Examined:
    seen = [f"wtsafe {wtsafe.__version__}", f"Python {platform.python_version()}"]
    seen.append(project.git("version").replace(" version", ""))
    faults = []
    for program, user in _needed_programs(project).items():
        answer = runner.ask([program, "--version"], user)
        version = re.search(r"\d+\.\d+[\d.]*", answer.output)
        if answer.status == 0 and version:
            seen.append(f"{program} {version[0]}")
        else:
            cause = "doesn't run" if shutil.which(program) else "is not on PATH"
            fix = f"Install {program}, or create trees with `--deps none`."
            faults.append(Fault("tool_missing", f"{program} {cause}, and the {user} needs it.", fix))
    return Examined(", ".join(seen), faults)


def _needed_programs(project: Project) -> dict[str, Subproject]:
    """The programs that installing needs, each with a project that needs it."""
    if project.shared is None or project.config.deps.mode == "none":
        return {}
    programs = {}
    for each in discover.find(project.shared.root, project.config.deps.dirs, Reporter()):
        programs[each.manager.program] = each
        if each.manager.runtime:
            programs[each.manager.runtime] = each
    return programs


def settings(project: Project) -> Examined:
    read = [path for path in (layout.user_config(), project.home / layout.REPO_CONFIG) if path.exists()]
    evidence = f"{', '.join(map(str, read)) or 'defaults only'}; the protected branch is {project.protected}"
    return Examined(evidence, list(_settings_faults(project)))


def _settings_faults(project: Project) -> Iterator[Fault]:
    common = project.repo.common_dir
    if project.repo.bare and common.name == ".git" and (common / "index").exists():
        tracked = project.git.fields("ls-files", "-z")[:100]
        if any((common.parent / name).exists() for name in tracked):
            yield Fault(
                "wrong_core_bare",
                f"core.bare is true, yet {common.parent} is a checkout. A `git init` with GIT_DIR set does that.",
                shlex.join(["git", "-C", str(common), "config", "core.bare", "false"]),
                lambda: project.git("config", "core.bare", "false", retry=True),
            )
    if not project.protected_refs():
        yield Fault(
            "no_protected_branch",
            f"the protected branch, {project.protected}, doesn't exist.",
            "Make its first commit, or set `protected` under [repo] in .wtsafe.toml.",
        )
    try:
        nested.select(project, project.config.repo.nested)
    except WtsafeError as error:
        yield Fault(error.code, f"repo.nested: {error.message}", error.hint)
    user, notify = layout.user_config(), project.config.notify
    if (notify.telegram_token or notify.urls) and user.stat().st_mode & 0o077:
        message = f"{user} holds secrets, and other users can read it."
        yield Fault(
            "secret_readable", message, shlex.join(["chmod", "600", str(user)]), lambda: user.chmod(0o600)
        )
    if around := layout.find_checkout(project.root):
        yield Fault(
            "root_in_checkout",
            f"the trees' root is inside {around.root}, whose test runners will find them.",
            "Delete `root` under [trees], to have new trees beside the checkout.",
            advice=True,
        )


def misplaced_state(project: Project) -> Examined:
    """Settings that have a tool keep its state in a dependency folder."""
    if project.shared is None:
        return nothing_to_examine("there is no shared checkout to read")
    top = project.shared.root
    examined = 0
    faults: list[Fault] = []
    for ecosystem in discover.ECOSYSTEMS:
        patterns = [f":(glob)**/{name}" for name in ecosystem.settings_files]
        if not patterns:
            continue
        for name in Git(top).fields("ls-files", "-z", "--", *patterns):
            examined += 1
            faults += _misplaced_in(ecosystem, top, name)
    if not examined:
        return nothing_to_examine("the project has no settings file that wtsafe knows")
    return Examined(count(examined, "settings file"), faults)


def _misplaced_in(ecosystem: Ecosystem, top: Path, name: str) -> Iterator[Fault]:
    try:
        text = files.read_text(top / name, config.MAX_BYTES) or ""
    except WtsafeError as error:
        yield Fault(error.code, error.message, error.hint, advice=True)
        return
    for found in ecosystem.misplaced_state(name, text):
        yield Fault(found.code, found.message, found.fix, advice=not found.harmful)


def disk(project: Project) -> Examined:
    storage = project.storage
    parts = {
        "trees": sum(files.disk_usage(project.root / entry.path) for entry in project.entries()),
        "store": files.disk_usage(storage.store),
        "spares": files.disk_usage(storage.spares),
        "archives": files.disk_usage(storage.archives),
    }
    free = shutil.disk_usage(next(path for path in (storage.dir, *storage.dir.parents) if path.exists())).free
    faults = []
    if free < spares.MIN_FREE_BYTES:
        fix = f"Free some space: try `{project.command('gc', '--idle', '1d')}`."
        faults.append(Fault("disk_low", f"only {size(free)} is free where the trees are.", fix))
    faults += _missing_reflinks(project)
    return Examined(
        f"{', '.join(f'{name} {size(used)}' for name, used in parts.items())}; {size(free)} free", faults
    )


def _missing_reflinks(project: Project) -> Iterator[Fault]:
    copies = Counter(deps.key for entry in project.entries() for deps in entry.deps if deps.key)
    store = project.storage.store
    saving = sum(number * files.disk_usage(store / key) for key, number in copies.items())
    if saving >= WORTH_REFLINKS and os.access(store, os.W_OK) and not copier.has_reflinks(store):
        yield Fault(
            "no_reflinks",
            f"the trees' copies of the store take {size(saving)}. Reflinks would save most of that, "
            "and their filesystem has none.",
            "Set `root` under [trees] to a folder on XFS, Btrfs or APFS. Give agents that only read `--deps none`.",
            advice=True,
        )
