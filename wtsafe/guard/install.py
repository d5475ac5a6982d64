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
from wtsafe.system import files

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
                site = HookSetup(repo, policy, shared)
                return bool(in_force(site)) or _apply(site, report)
    report.warn(
        "the guard was uninstalled, so the shared checkout takes commits. See `wtsafe guard install`."
    )
    return False


def install(repo: Repository, policy: Policy, shared: Path | None, report: Reporter) -> bool:
    """Install the guard by the best method for this git, even after `uninstall`."""
    _refuse_newer(repo.state)
    with repo.admin_lock():
        _off_marker(repo.state).unlink(missing_ok=True)
        site = HookSetup(repo, policy, shared)
        return not site.problems(site.methods()[0]) or _apply(site, report)


def uninstall(repo: Repository, policy: Policy, shared: Path | None, report: Reporter) -> None:
    """Put everything back, and keep `ensure` from installing the guard again."""
    _refuse_newer(repo.state)
    with repo.admin_lock():
        site = HookSetup(repo, policy, shared)
        files.write_atomic(_off_marker(repo.state), "Written by `wtsafe guard uninstall`.\n")
        repo.state.policy.unlink(missing_ok=True)
        _rehome_strays(site, report)
        _clear(site, keep={})
        files.delete(repo.state.hooks)


def in_force(site: HookSetup) -> Method | None:
    """The method by which the guard is whole and wired in."""
    return next((method for method in site.methods() if not site.problems(method)), None)


def is_off(state: State) -> bool:
    return _off_marker(state).exists()


def was_installed(state: State) -> bool:
    """Whether there is a guard to keep in repair, whatever has happened to it."""
    return not is_off(state) and (state.policy.exists() or state.hooks.exists())


def first_tip(state: State, branch: str) -> str:
    """Where the branch was when the guard was installed, which the watchdog's first pass starts from."""
    fields = os.fsdecode(scripts.content(_first_tip_file(state)) or b"").split()
    return fields[2] if len(fields) == 3 and fields[:2] == ["1", branch] else ""


def _first_tip_file(state: State) -> Path:
    return state.hooks / "first-tip"


def _off_marker(state: State) -> Path:
    return state.dir / "guard-uninstalled"


def _refuse_newer(state: State) -> None:
    if version := scripts.newer_version(state):
        raise errors.newer_format(f"the guard in {state.dir}", version)


def _apply(site: HookSetup, report: Reporter) -> bool:
    first = not site.state.policy.exists()
    if not _first_tip_file(site.state).exists() and (tip := site.repo.tip(site.policy.protected)):
        # The format's version, the branch, the commit.
        files.write_atomic(_first_tip_file(site.state), f"1 {site.policy.protected} {tip}\n")
    # Another tree's install script may set core.hooksPath while we work, which changes the best method.
    for _ in range(3):
        method = site.methods()[0]
        _wire(site, method, report)
        site = HookSetup(site.repo, site.policy, site.shared)
        if in_force(site):
            where = site.shared or f"the branch {site.policy.protected}"
            report.info(f"{'installed' if first else 'repaired'} the guard, which refuses commits in {where}")
            return True
    report.warn(f"the guard is not in force: {site.problems(method)[0]}. See `wtsafe guard status`.")
    return False


def _wire(site: HookSetup, method: Method, report: Reporter) -> None:
    wanted = site.files(method)
    _rehome_strays(site, report)
    for path, content in wanted.items():
        script = content.startswith(b"#!")
        if scripts.content(path) != content or (script and not os.access(path, os.X_OK)):
            files.write_atomic(path, content, mode=0o755 if script else 0o644)
    if method != "slots":
        # A checkout's own config file is read last, so the include goes there only if it must.
        for config in _config_files(site):
            if HookSetup(site.repo, site.policy, site.shared).setting_problems(method):
                _include(site, config, wanted=False)
                _include(site, config, wanted=True)
    _clear(site, keep=wanted)


def _clear(site: HookSetup, keep: dict[Path, bytes]) -> None:
    """Remove what another method left. The settings go first: they lead git to the rest."""
    settings = wiring.settings_file(site.state)
    if settings not in keep:
        for config in _config_files(site):
            _include(site, config, wanted=False)
    # Hook managers rename what they find to NAME.legacy or NAME.old, and bring it back when they leave.
    slots = [path for path in files.children(site.slots) if path.stem in scripts.HOOKS]
    ours = [path for path in (*slots, *files.children(site.dispatchers)) if scripts.is_ours(path)]
    for path in (*sorted(site.state.hooks.glob(f"{settings.name}*")), *ours):
        if path not in keep:
            path.unlink(missing_ok=True)


def _config_files(site: HookSetup) -> list[Path]:
    own = is_true(site.settings.get("extensions.worktreeconfig"))
    return [site.repo.common_dir / "config", *([site.shared_git_dir / "config.worktree"] if own else [])]


def _include(site: HookSetup, config: Path, *, wanted: bool) -> None:
    path = os.path.relpath(wiring.settings_file(site.state), config.parent)
    if wanted or (config.exists() and os.fsencode(path) in config.read_bytes()):
        action = ("--add",) if wanted else ("--fixed-value", "--unset-all")
        site.repo.git.run(
            "config", "--file", str(config), *action, _INCLUDE, path, retry=True, own_process_group=True
        )


def _rehome_strays(site: HookSetup, report: Reporter) -> None:
    """A tool that follows core.hooksPath installs its hooks over the dispatchers. They belong to the user."""
    for stray in files.children(site.dispatchers):
        if stray.name.startswith(".") or scripts.is_ours(stray):
            continue
        home = site.slots / stray.name
        if stray.is_file() and scripts.content(home) == scripts.content(stray):
            stray.unlink()
            continue
        if os.path.lexists(home) and not scripts.is_ours(home):
            home = home.with_name(f"{stray.name}.{files.new_token()}.saved")
        site.slots.mkdir(exist_ok=True)
        os.replace(stray, home)
        if home != site.theirs / stray.name:
            report.warn(
                f"another tool put a hook among the guard's. It is now {home}, where git won't run it."
            )
