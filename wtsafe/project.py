"""One repository with its config and state, and how a path leads to it."""

import contextlib
import functools
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from wtsafe import config, errors, layout
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.git import gateway, worktrees
from wtsafe.git.repository import Repository
from wtsafe.guard import policy
from wtsafe.layout import Checkout, State, Storage, user_data
from wtsafe.model import Entry, Worktree
from wtsafe.names import digest, folder_name
from wtsafe.progress import Progress, Reporter, activity
from wtsafe.state import registry
from wtsafe.system import files, locks

RepoPath = str | os.PathLike[str] | None

P = ParamSpec("P")
T = TypeVar("T")


def operation(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a public operation. It raises only WtsafeError, and the locks that it takes bear its name."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        doing = _describe_call(function.__name__, args[0] if args else kwargs.get("branch"))
        try:
            with activity(doing, cast(Progress | None, kwargs.get("progress"))):
                return function(*args, **kwargs)
        except OSError as error:
            raise errors.from_os_error(error) from error
        except UnicodeEncodeError as error:
            if error.encoding == "utf-8":
                raise  # no locale would help
            raise errors.outside_locale(error) from error

    return wrapper


def _describe_call(name: str, subject: object) -> str:
    if isinstance(subject, str):
        return f"{name} {subject}"
    if isinstance(subject, list | tuple):
        return " ".join([name, *map(str, subject)])
    return name


def locate(repo: RepoPath) -> tuple[Checkout, Path | None]:
    """The checkout that `repo` means, and for a nested repository, its place inside an outer tree."""
    try:
        path = layout.real_path(os.path.expanduser(repo or "."))
    except FileNotFoundError:
        raise UsageError(
            "no_repository", "the current folder no longer exists.", "Change folder, or pass --repo PATH."
        ) from None
    here = layout.find_checkout(path)
    if here and here.linked and (inner := _through_outer(here, path)):
        return inner
    if here is None or not path.exists():
        cause = "is not in a git repository" if path.exists() else "does not exist"
        raise UsageError("no_repository", f"{path} {cause}.", "Run wtsafe in one, or pass --repo PATH.")
    return here, None


class KnownTrees:
    """The part of a project that takes neither git nor the config to read: the trees in its registry."""

    def __init__(self, here: Checkout) -> None:
        if not here.git_dir.is_dir():
            raise _cut_off(here)
        self.here = here  # the checkout that it was found from
        self.state = State(here.common_dir)

    def entries(self) -> list[Entry]:
        return registry.read(self.state).trees

    def find(self, name: str) -> Entry | None:
        """The tree of this branch. A detached tree has none, so its path or folder name serves too."""
        stored = registry.read(self.state)
        path = str(layout.real_path(name)) if os.path.isabs(name) else None
        others = (e for e in stored.trees if e.path == path or (not e.branch and label(e) == name))
        adopted = (e for e in stored.trees if not e.branch and (w := self.worktree(e)) and w.branch == name)
        return stored.find(name) or next(others, None) or next(adopted, None)

    def worktree(self, entry: Entry) -> Worktree | None:
        """Git's side of an entry; None if git no longer has it. Its path beats the entry's."""
        admin = registry.git_dir_of(self.state, entry)
        return worktrees.read_linked(admin) if entry.admin and registry.owns(entry, admin) else None


class Project(KnownTrees):
    """Opening one writes nothing.

    A config file that doesn't load is an error. With `despite_config`, for the commands that people need
    in an emergency, its bad keys are left out instead, and `config_errors` says why.
    """

    def __init__(self, here: Checkout, place: Path | None = None, *, despite_config: bool = False) -> None:
        gateway.require_git()
        super().__init__(here)
        if layout.GitView(here.common_dir).exists():
            raise _confined()
        self.place = place  # for a nested repository: where its tree belongs inside an outer tree
        self.repo = Repository(here.common_dir)
        self.git = self.repo.git
        self._recorded = registry.read(self.state)
        self.found_landed: set[tuple[str, ...]] = set()  # remembered by `branches/landed.py`
        self._despite_config = despite_config
        self.config_errors: list[WtsafeError] = []
        user_config = self._read_config(of_repo=False)
        guarded = policy.read(self.state)
        # Which config to read depends on the protected branch, which the config may then change.
        self.protected = (
            self._recorded.protected
            or (guarded.protected if guarded else "")
            or config.load(user_config, None).repo.protected
            or self._default_protected()
        )
        self.protected = self._after_rename(self.protected)
        self.shared = self._find_shared(guarded.shared_admin if guarded else "")
        self.config = self._load_config(user_config)
        self.protected = self.config.repo.protected or self.protected

    @classmethod
    def open(cls, repo: RepoPath = None, *, despite_config: bool = False) -> "Project":
        """The innermost repository around `repo`, or around the current folder."""
        return cls(*locate(repo), despite_config=despite_config)

    @classmethod
    def open_anyway(cls, repo: RepoPath, report: Reporter) -> "Project":
        """Open it despite a config that doesn't load, with a warning."""
        project = cls.open(repo, despite_config=True)
        for error in project.config_errors:
            report.warn(f"going on without what can't be read. {error.message} {error.hint}")
        return project

    @property
    def shared_root(self) -> Path | None:
        """The shared checkout's folder. A bare repository may have none."""
        return self.shared.root if self.shared else None

    @property
    def home(self) -> Path:
        """The folder that stands for the repository: pass it as `repo` to open it again."""
        common = self.repo.common_dir
        if not self.repo.bare:
            return self.shared.root if self.shared else common
        around = layout.checkout_at(common.parent)
        return common.parent if around and around.git_dir == common else common

    @property
    def remote(self) -> str | None:
        remotes = self.repo.remotes
        preferred = (self.repo.settings.get(f"branch.{self.protected}.remote"), "origin", *remotes)
        return next((name for name in preferred if name in remotes), None)

    @property
    def remote_git(self) -> gateway.Git:
        """For fetch and push: a remote's relative path counts from the checkout."""
        return gateway.Git(self.home, self.git.env)

    @property
    def remote_branch(self) -> str:
        """The protected branch's name on the remote."""
        tracks = self.repo.settings.get(f"branch.{self.protected}.remote") == self.remote
        merge = self.repo.settings.get(f"branch.{self.protected}.merge", "") if tracks else ""
        return merge.removeprefix("refs/heads/") or self.protected

    @property
    def upstream(self) -> str | None:
        """The ref that follows the remote's protected branch. It may not exist yet."""
        return f"refs/remotes/{self.remote}/{self.remote_branch}" if self.remote else None

    def protected_refs(self, *also: str) -> dict[str, str]:
        """The protected branch and its upstream, as far as they exist, with their commits."""
        return self.repo.refs(f"refs/heads/{self.protected}", *filter(None, [self.upstream]), *also)

    def protected_commits(self) -> list[str]:
        """The commits that work can have landed on: the protected branch's, then its upstream's."""
        refs = self.protected_refs()
        names = (f"refs/heads/{self.protected}", self.upstream or "")
        return list(dict.fromkeys(refs[name] for name in names if name in refs))

    @property
    def policy(self) -> policy.Policy:
        """What the guard should enforce."""
        admin = self.shared.git_dir.name if self.shared and self.shared.linked else ""
        return policy.Policy(self.protected, self.upstream or "", admin)

    @functools.cached_property
    def root(self) -> Path:
        """The folder that holds the trees."""
        template = self.config.trees.root
        if template != config.TreesSection().root:
            name = self.home.name.removesuffix(".git")
            return layout.real_path(self.home / os.path.expanduser(template.replace("{repo}", name)))
        return self.outside_root

    @functools.cached_property
    def outside_root(self) -> Path:
        """The default root, which no checkout contains."""
        # A tree inside any checkout would load its node_modules, and be found by its test runners.
        outermost = self.home
        while outermost.parent != outermost and (around := layout.find_checkout(outermost.parent)):
            outermost = around.root
        name = folder_name(
            self.home.relative_to(outermost.parent).as_posix().removesuffix(".git"), fold=False
        )
        root = outermost.parent / f"{name}.worktrees"
        if outermost != layout.real_path(Path.home()) and os.access(
            root if root.is_dir() else root.parent, os.W_OK
        ):
            return layout.real_path(root)
        return layout.real_path(user_data() / "trees" / f"{name}-{digest(str(self.repo.common_dir))}")

    @functools.cached_property
    def storage(self) -> Storage:
        # Inside a checkout, `git clean` would take the archives, and test runners would find the spares.
        around = layout.find_checkout(self.root)
        return Storage(self.state.dir / "storage" if around else self.root / ".wtsafe")

    def record(self) -> None:
        """Remember what later commands could no longer work out. Called by whatever first writes."""
        shared = ""
        if self.shared and self.shared.linked:
            shared = self.shared.git_dir.name
        elif self.shared and self.shared.root / ".git" != self.repo.common_dir:
            shared = str(self.shared.root)
        protected = self._recorded.protected
        # A misspelt name must not outlive the config that held it.
        if protected != self.protected and self.protected_refs():
            protected = self.protected
        if (self._recorded.protected, self._recorded.shared) != (protected, shared):
            with registry.edit(self.state) as self._recorded:
                self._recorded.protected, self._recorded.shared = protected, shared

    def worktrees(self) -> list[Worktree]:
        """Every worktree with files, the main one first."""
        return self._main_worktree() + worktrees.linked(self.repo.common_dir)

    def worktrees_on(self, branch: str) -> list[Worktree]:
        """Those that have this branch. Of the others, only HEAD is read."""
        main = [worktree for worktree in self._main_worktree() if worktree.branch == branch]
        return main + worktrees.linked_on(self.repo.common_dir, branch)

    def _main_worktree(self) -> list[Worktree]:
        return [worktrees.describe(*self.shared[:2])] if self.shared and not self.shared.linked else []

    def branch_lock_file(self, branch: str) -> Path:
        # Folded, because on some filesystems `Feat` and `feat` are one ref.
        return self.state.lock(f"branch-{digest(branch.casefold(), 16)}")

    def branch_lock(self, branch: str) -> contextlib.AbstractContextManager[None]:
        """Held by whatever makes, changes or removes this branch's tree. Pass `label(entry)` for an entry."""
        return locks.lock(
            self.branch_lock_file(branch),
            waiting_for=f"another wtsafe command on {branch}",
            outlive=True,
        )

    def command(self, *words: str) -> str:
        """A wtsafe command line for a message, which works from the caller's current folder."""
        with contextlib.suppress(FileNotFoundError):
            around = layout.find_checkout(Path.cwd())
            if around and around.common_dir == self.repo.common_dir:
                return shlex.join(["wtsafe", *words])
        return shlex.join(["wtsafe", *words, "--repo", str(self.home)])

    def enter_command(self, *words: str) -> str:
        """The same, for a command that prints a tree's path."""
        return f'WT=$({self.command(*words)}) && cd "$WT"'

    def _after_rename(self, name: str) -> str:
        """The protected branch's new name, if it was renamed to that of the repository's default branch."""
        if worktrees.head_branch(self.repo.common_dir) == name or self.repo.tip(name):
            return name
        default = self._default_protected()
        log = self.git.maybe(
            "log", "-g", "--no-show-signature", "--format=%gs", f"refs/heads/{default}", "--"
        )
        if f"renamed refs/heads/{name} to " not in (log or ""):
            return name
        # Any other new name is a slip in the shared checkout, for the watchdog to report.
        on_remote = any(self.repo.commit(f"refs/remotes/{remote}/{default}") for remote in self.repo.remotes)
        return default if on_remote or default in ("main", "master") else name

    def _default_protected(self) -> str:
        remotes = self.repo.remotes
        remote = "origin" if "origin" in remotes or not remotes else remotes[0]
        head = self.git.maybe("symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD")
        # After a rename on the remote, it may name a branch that is gone.
        if head and (self.repo.commit(head) or self.repo.tip(head.removeprefix(f"refs/remotes/{remote}/"))):
            return head.removeprefix(f"refs/remotes/{remote}/")
        current = worktrees.head_branch(self.repo.common_dir)
        # A bare clone's HEAD is the remote's.
        for name in (current if self.repo.bare else None, "main", "master"):
            if name and (self.repo.tip(name) or self.repo.commit(f"refs/remotes/{remote}/{name}")):
                return name
        return current or "main"

    def _find_shared(self, guarded_admin: str) -> Checkout | None:
        common = self.repo.common_dir
        if self.repo.bare:
            candidates = worktrees.linked(common)
            recorded = [w for w in candidates if w.git_dir.name == (self._recorded.shared or guarded_admin)]
            holding = [w for w in candidates if w.branch == self.protected]
            # A tree that strays onto the protected branch doesn't become the shared checkout.
            usable = (w for w in recorded + holding if not (w.git_dir / layout.ENTRY_FILE).exists())
            return next((Checkout(w.path, w.git_dir, common) for w in usable if not w.missing), None)
        configured = common / self.repo.settings.get("core.worktree", "..")
        for place in (self.here.root, configured, common / self._recorded.shared):
            found = layout.checkout_at(layout.real_path(place))
            if found and found.git_dir == common and found.root != common:
                return found
        return None

    def _load_config(self, user_config: config.Source | None) -> config.Config:
        try:
            return config.load(user_config, self._read_config(of_repo=True))
        except UsageError as error:
            if not error.message.startswith(str(layout.user_config())):
                error.hint += self._how_to_commit_config()
            raise

    def _read_config(self, *, of_repo: bool) -> config.Source | None:
        source = None
        try:
            if of_repo:
                source = self.read_shared_file(layout.REPO_CONFIG, config.MAX_BYTES)
            else:
                source = _source(layout.user_config())
            if source and self._despite_config:
                config.check(source, of_repo=of_repo)
        except (WtsafeError, OSError) as error:
            if not self._despite_config:
                raise
            self.config_errors.append(errors.wrap(error))
            return config.usable_part(source, of_repo=of_repo) if source else None
        return source

    def _how_to_commit_config(self) -> str:
        """No tree can be made to fix a tracked config in, since `create` needs the config."""
        name = layout.REPO_CONFIG
        tracked = self.git.maybe("cat-file", "-e", f"refs/heads/{self.protected}:{name}") is not None
        if not tracked or self.shared is None:
            return ""
        git = ["git", "-C", str(self.shared.root)]
        commit = ["wtsafe", "override", "--repo", str(self.shared.root), "--reason", "fix the config", "--"]
        commit += [*git, "commit", "-m", "Fix the wtsafe config", name]
        steps = f"\nEdit it in the shared checkout, then commit it there:  {shlex.join(commit)}"
        if worktrees.head_branch(self.shared.git_dir) != self.protected:
            return f"\nPut the shared checkout back first:  {shlex.join([*git, 'switch', self.protected])}{steps}"
        return steps

    def read_shared_file(self, name: str, limit: int) -> config.Source | None:
        """A settings file of the shared checkout. While that is off the protected branch, a tracked
        one is read from the branch: another branch's commands must not run."""
        if self.shared and worktrees.head_branch(self.shared.git_dir) == self.protected:
            return _source(self.shared.root / name, limit)
        if self.shared and not gateway.Git(self.shared.root)("ls-files", "--", name):
            untracked = _source(self.shared.root / name, limit)
            if untracked:
                return untracked
        for ref in filter(None, (f"refs/heads/{self.protected}", self.upstream)):
            if self.repo.commit(ref):
                blob = self.git.run("cat-file", "blob", f"{ref}:{name}", check=False)
                title = f"{name} on {self.protected}"
                return (
                    config.Source(title, files.decode(blob.out, title, limit)) if blob.status == 0 else None
                )
        return None


def label(entry: Entry) -> str:
    """What commands and messages call a tree: its branch, or its git folder's name if it is detached."""
    return entry.branch or entry.admin


def resolve_owner(owner: str | None) -> str:
    return os.environ.get("WTSAFE_OWNER", "") if owner is None else owner


def _confined() -> WtsafeError:
    return errors.Refused(
        "confined",
        "this process is confined, and can't reach wtsafe outside the confinement.",
        "If your tool's own sandbox blocks Unix sockets, ask to run this command outside that sandbox. "
        "It also needs WTSAFE_CONFINED in its environment, and the `wtsafe exec` above it still running. "
        "wtsafe's API never works in here: run the `wtsafe` command, with --json.",
    )


def _cut_off(here: Checkout) -> WtsafeError:
    repository = here.git_dir.parent.parent
    if here.git_dir.parent.name == "worktrees" and (repository / "HEAD").is_file():
        fix = shlex.join(["wtsafe", "doctor", "--fix", "--repo", str(repository)])
        cause = f"git has forgotten the worktree {here.root}, as `git worktree prune` does to one that is out of sight."
        return WtsafeError("repository_moved", cause, f"Reconnect it:  {fix}")
    return WtsafeError(
        "repository_moved",
        f"{here.root} belongs to a repository that is no longer at {here.git_dir}.",
        "If it was moved, run `wtsafe doctor --fix` in its new place.",
    )


def _source(path: Path, limit: int = config.MAX_BYTES) -> config.Source | None:
    text = files.read_text(path, limit)
    return None if text is None else config.Source(str(path), text)


def _through_outer(outer: Checkout, path: Path) -> tuple[Checkout, Path] | None:
    """A nested repository that is absent from this outer tree, and its place in that tree."""
    if path == outer.root or files.children(path):
        return None
    shared = Project(outer, despite_config=True).shared
    if shared is None or shared.root == outer.root:
        return None
    inner = layout.find_checkout(shared.root / path.relative_to(outer.root))
    if inner is None or shared.root not in inner.root.parents or inner.common_dir == outer.common_dir:
        return None
    return inner, outer.root / inner.root.relative_to(shared.root)
