"""Installing, repairing and removing the guard. Killed anywhere, the next call finishes the job."""

import os
from pathlib import Path

from wtsafe import errors
from wtsafe.git.config import is_true
from wtsafe.git.repository import Repository
from wtsafe.guard import scripts, wiring
from wtsafe.guard.policy import Policy
from wtsafe.guard.wiring import HookSetup, Method
from wtsafe.layout import State
from wtsafe.progress import Reporter
from wtsafe.system import disk, files

# Always true. Unlike a plain [include], it gets a section of its own at the file's end, and so wins.
_INCLUDE = "includeIf.gitdir:/.path"


def ensure(repo: Repository, policy: Policy, shared: Path | None, report: Reporter) -> bool:
    """Install or repair the guard, unless it was uninstalled on purpose. True if it is in force."""
    if version := scripts.newer_version(repo.state):
        report.warn(f"a newer wtsafe installed the guard (version {version}), so it was not verified.")
        return True
    if not is_off(repo.state):
        if in_force(HookSetup(repo, policy, shared)):
            return True
        with repo.admin_lock():
            if not is_off(repo.state):
                setup = HookSetup(repo, policy, shared)
                if in_force(setup):  # another caller repaired it while we waited
                    return True
                return _apply(setup, report)
    report.warn(
        "the guard was uninstalled, so the shared checkout takes commits. See `wtsafe guard install`."
    )
    return False


def install(repo: Repository, policy: Policy, shared: Path | None, report: Reporter) -> bool:
    """Install the guard by the best method for this git, even after `uninstall`."""
    _refuse_newer(repo.state)
    with repo.admin_lock():
        _off_marker(repo.state).unlink(missing_ok=True)
        setup = HookSetup(repo, policy, shared)
        best = setup.methods()[0]
        if not setup.problems(best):
            return True
        return _apply(setup, report)


def uninstall(repo: Repository, policy: Policy, shared: Path | None, report: Reporter) -> None:
    """Put everything back, and keep `ensure` from installing the guard again."""
    _refuse_newer(repo.state)
    with repo.admin_lock():
        setup = HookSetup(repo, policy, shared)
        files.write_atomic(_off_marker(repo.state), "Written by `wtsafe guard uninstall`.\n")
        repo.state.policy.unlink(missing_ok=True)
        _move_foreign_hooks(setup, report)
        _clear(setup, keep={})
        files.delete(repo.state.hooks)


def in_force(setup: HookSetup) -> Method | None:
    """The method by which the guard is whole and wired in."""
    return next((method for method in setup.methods() if not setup.problems(method)), None)


def is_off(state: State) -> bool:
    return _off_marker(state).exists()


def was_installed(state: State) -> bool:
    """Whether there is a guard to keep in repair, whatever has happened to it."""
    return not is_off(state) and (state.policy.exists() or state.hooks.exists())


def first_tip(state: State, branch: str) -> str:
    """Where the branch was when the guard was installed, which the watchdog's first pass starts from."""
    fields = os.fsdecode(scripts.content(_first_tip_file(state)) or b"").split()
    if len(fields) != 3:
        return ""
    version, recorded_branch, tip = fields
    return tip if version == "1" and recorded_branch == branch else ""


def _first_tip_file(state: State) -> Path:
    return state.hooks / "first-tip"


def _off_marker(state: State) -> Path:
    return state.dir / "guard-uninstalled"


def _refuse_newer(state: State) -> None:
    if version := scripts.newer_version(state):
        raise errors.newer_format(f"the guard in {state.dir}", version)


def _apply(setup: HookSetup, report: Reporter) -> bool:
    """Write the guard's files and settings. True if it is then in force."""
    verb = "repaired" if setup.state.policy.exists() else "installed"
    if not _first_tip_file(setup.state).exists() and (tip := setup.repo.tip(setup.policy.protected)):
        # The format's version, the branch, the commit.
        files.write_atomic(_first_tip_file(setup.state), f"1 {setup.policy.protected} {tip}\n")
    # Another tree's install script may set core.hooksPath while we work, which changes the best method.
    for _ in range(3):
        method = setup.methods()[0]
        _wire(setup, method, report)
        setup = setup.reread()
        if in_force(setup):
            where = setup.shared or f"the branch {setup.policy.protected}"
            report.info(f"{verb} the guard, which refuses commits in {where}")
            return True
    report.warn(f"the guard is not in force: {setup.problems(method)[0]}. See `wtsafe guard status`.")
    return False


def _wire(setup: HookSetup, method: Method, report: Reporter) -> None:
    wanted = setup.files(method)
    _move_foreign_hooks(setup, report)
    for path, content in wanted.items():
        script = content.startswith(b"#!")
        not_executable = script and not os.access(path, os.X_OK)
        if scripts.content(path) != content or not_executable:
            files.write_atomic(path, content, mode=0o755 if script else 0o644)
    if method != "slots":
        # A checkout's own config file is read last, so the include goes there only if it must.
        for config in _config_files(setup):
            if setup.reread().setting_problems(method):
                _remove_include(setup, config)
                _add_include(setup, config)
    _clear(setup, keep=wanted)


def _clear(setup: HookSetup, keep: dict[Path, bytes]) -> None:
    """Remove what another method left. The settings go first: they lead git to the rest."""
    settings = wiring.settings_file(setup.state)
    if settings not in keep:
        for config in _config_files(setup):
            _remove_include(setup, config)
    # Hook managers rename what they find to NAME.legacy or NAME.old, and bring it back when they leave.
    slots = [path for path in files.children(setup.slots) if path.stem in scripts.HOOKS]
    ours = [path for path in (*slots, *files.children(setup.dispatchers)) if scripts.is_ours(path)]
    for path in (*sorted(setup.state.hooks.glob(f"{settings.name}*")), *ours):
        if path not in keep:
            path.unlink(missing_ok=True)


def _config_files(setup: HookSetup) -> list[Path]:
    """The repository's config files that the shared checkout reads, in git's order."""
    found = [setup.repo.common_dir / "config"]
    if is_true(setup.settings.get("extensions.worktreeconfig")):
        found.append(setup.shared_git_dir / "config.worktree")
    return found


def _add_include(setup: HookSetup, config: Path) -> None:
    _edit_config(setup, config, "--add", _INCLUDE, _include_path(setup, config))


def _remove_include(setup: HookSetup, config: Path) -> None:
    path = _include_path(setup, config)
    if config.exists() and os.fsencode(path) in config.read_bytes():
        _edit_config(setup, config, "--fixed-value", "--unset-all", _INCLUDE, path)


def _include_path(setup: HookSetup, config: Path) -> str:
    """How this config file names the guard's settings."""
    return os.path.relpath(wiring.settings_file(setup.state), config.parent)


def _edit_config(setup: HookSetup, config: Path, *args: str) -> None:
    setup.repo.git.run("config", "--file", str(config), *args, retry=True, own_process_group=True)
    disk.sync_file(config)  # git never syncs it


def _move_foreign_hooks(setup: HookSetup, report: Reporter) -> None:
    """Move to `.git/hooks` the hooks that a tool which follows core.hooksPath has put among the dispatchers."""
    for hook in files.children(setup.dispatchers):
        if hook.name.startswith(".") or scripts.is_ours(hook):
            continue
        destination = setup.slots / hook.name
        if hook.is_file() and scripts.content(destination) == scripts.content(hook):
            hook.unlink()
            continue
        if os.path.lexists(destination) and not scripts.is_ours(destination):
            destination = destination.with_name(f"{hook.name}.{files.new_token()}.saved")
        setup.slots.mkdir(exist_ok=True)
        os.replace(hook, destination)
        if destination != setup.theirs / hook.name:
            report.warn(
                f"another tool put a hook among the guard's. It is now {destination}, where git won't run it."
            )
