"""Managing the guard: the git hooks that refuse commits in the shared checkout."""

from pathlib import Path
from typing import Literal

from wtsafe.errors import WtsafeError
from wtsafe.guard import install, probe, scripts
from wtsafe.guard.wiring import HookSetup, Method
from wtsafe.model import Record
from wtsafe.progress import Progress, Reporter
from wtsafe.project import Project, RepoPath, operation
from wtsafe.state import events

GuardState = Literal["active", "displaced", "not_installed", "uninstalled", "unproven"]


class GuardStatus(Record, frozen=True):
    state: GuardState  # "unproven": it is there, but could not be tried
    protected: str
    shared: Path | None
    method: Method | None = None
    fired: tuple[str, ...] = ()  # the hooks that git was seen to run
    problems: tuple[str, ...] = ()
    hint: str = ""
    warnings: tuple[str, ...] = ()


@operation
def guard_install(*, repo: RepoPath = None, progress: Progress | None = None) -> GuardStatus:
    """Install or repair the guard, also after `guard_uninstall`, and prove that git runs it."""
    project = Project.open(repo)
    report = Reporter(progress)
    project.record()
    was_off = install.is_off(project.state)
    install.install(project.repo, project.policy, project.shared_root, report)
    if was_off:
        events.append(project.state, "guard_install")
    status = examine(project, tuple(report.warnings))
    if status.state == "displaced":
        raise WtsafeError(
            "guard_not_in_force",
            f"the guard is installed, but {status.problems[0]}.",
            "Look for hook settings in `git config --list --show-origin`, and for a noexec mount.",
        )
    return status


@operation
def guard_uninstall(*, repo: RepoPath = None, progress: Progress | None = None) -> GuardStatus:
    """Remove the guard. Neither `create` nor the watchdog brings it back; `guard_install` does."""
    project = Project.open(repo)
    report = Reporter(progress)
    project.record()
    was_off = install.is_off(project.state)
    install.uninstall(project.repo, project.policy, project.shared_root, report)
    if not was_off:
        events.append(project.state, "guard_uninstall")
    return examine(project, tuple(report.warnings))


@operation
def guard_status(*, repo: RepoPath = None) -> GuardStatus:
    """Check the guard's files and settings, and have git run its hooks. Changes nothing."""
    return examine(Project.open(repo))


def examine(project: Project, warnings: tuple[str, ...] = ()) -> GuardStatus:
    """The guard's state, from its files and settings and from having git run it."""
    shared = project.shared_root
    reinstall = f"Run `{project.command('guard', 'install')}`."

    def status(
        state: GuardState,
        hint: str,
        *problems: str,
        method: Method | None = None,
        fired: tuple[str, ...] = (),
    ) -> GuardStatus:
        return GuardStatus(state, project.protected, shared, method, fired, problems, hint, warnings)

    if version := scripts.newer_version(project.state):
        return status("unproven", "Upgrade wtsafe.", f"a newer wtsafe installed it (version {version})")
    if not install.was_installed(project.state):
        return status("uninstalled" if install.is_off(project.state) else "not_installed", reinstall)
    setup = HookSetup(project.repo, project.policy, shared)
    method = install.in_force(setup)
    if method is None:
        return status("displaced", reinstall, *setup.diagnosis())
    if shared is None:
        hint = f"Check {project.protected} out in a worktree, and run this there."
        return status("unproven", hint, "there is no shared checkout to try it in", method=method)
    tried = probe.probe(setup, method)
    fired = tuple(name for name, ran in tried.items() if ran)
    silent = [f"git did not run its {name} hook" for name, ran in tried.items() if not ran]
    if silent:
        return status("displaced", reinstall, *silent, method=method, fired=fired)
    return status("active", "", method=method, fired=fired)
