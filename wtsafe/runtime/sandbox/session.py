"""The unconfined parent of a confined command, from its start to its end."""

import contextlib
import os
import select
import socket
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from wtsafe import errors
from wtsafe.errors import WtsafeError
from wtsafe.git import private_refs
from wtsafe.layout import GitView, PrivateState
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.runtime.sandbox import broker, plan
from wtsafe.runtime.sandbox.broker import BrokeredCall
from wtsafe.runtime.sandbox.namespace import Namespace
from wtsafe.runtime.sandbox.private_config import ConfigKeeper
from wtsafe.state.confined import ConfinedCaller, made_refs
from wtsafe.system import linux_namespaces as kernel
from wtsafe.system.linux_stand_in import StandIn


class ConfinedSession:
    def __init__(
        self, caller: ConfinedCaller, projects: Callable[[], Sequence[Project]], server: str, report: Reporter
    ) -> None:
        """`projects` opens the repositories as they are now. `server` is the module that serves `wtsafe` calls."""
        self._caller = caller
        self._projects = projects
        self._server = server
        self._report = report
        self._keepers: dict[int, ConfigKeeper] = {}  # by the descriptor that tells of changes
        self._calls: list[BrokeredCall] = []

    def run(self, rights: plan.Rights, become: Callable[[], NoReturn]) -> NoReturn:
        """Have a confined child `become` the command, and end as it does."""
        self._rights = rights
        stand_in = StandIn()

        def start() -> NoReturn:
            stand_in.release()
            become()

        try:
            self._namespace = Namespace(rights, start)
            self._socket = GitView(rights.repositories[0].project.repo.common_dir).broker
            self._listener = broker.listen(self._from_outside(self._socket))
            self._follow_new_views()
        except BaseException:
            stand_in.release()
            # Someone's removal explains a failure better than the step that met it.
            for tree in rights.trees:
                if not os.path.lexists(tree.path / ".git"):
                    raise plan.removed(rights.repositories[0].project, tree.path) from None
            raise
        # The folder and the pipes are the command's alone.
        os.chdir("/")
        with open(os.devnull, "r+b") as nowhere:
            os.dup2(nowhere.fileno(), 0)
            os.dup2(nowhere.fileno(), 1)
        stand_in.attach(self._namespace.child)
        self._namespace.let_child_go()

        stand_in.attend()
        while stand_in.status is None:
            self._serve_once(stand_in)
        for call in self._calls:
            if call.caller_is_there:
                self._report.warn(f"waiting for `{call.name}`, which the command left running")
        # Those that we leave behind get SIGTERM as we end.
        while self._calls and not stand_in.is_told_to_end:
            self._serve_once(stand_in)
        self._finish()
        stand_in.end_like_child()

    def _serve_once(self, stand_in: StandIn) -> None:
        """Wait until something happens, and see to it. A server's end wakes `stand_in` too."""
        callers = {call.connection: call for call in self._calls if call.caller_is_there}
        watched: list[Any] = [stand_in, self._listener, *self._keepers, *callers]
        for source in select.select(watched, [], [])[0]:
            if source is stand_in:
                stand_in.attend()
            elif source is self._listener:
                self._accept(stand_in)
            elif isinstance(source, socket.socket):
                callers[source].pass_on_signals()
            else:
                os.read(source, 1 << 16)
                self._follow_config(self._keepers[source])
        for call in list(self._calls):
            if outcome := call.outcome():
                self._calls.remove(call)
                if outcome["open_trees"] and not self._caller.has_lost_its_tree():
                    outcome["problem"] = self._widen()
                call.reply(outcome)

    def _accept(self, stand_in: StandIn) -> None:
        connection, _ = self._listener.accept()
        # The call may rely on an upstream that was set an instant ago.
        for keeper in self._keepers.values():
            self._follow_config(keeper)
        try:
            self._calls.append(BrokeredCall(connection, self._server, self._caller, [stand_in.witness_pid]))
        except (OSError, ValueError):
            connection.close()

    def _widen(self) -> str:
        """Open the trees that the caller has just made. Returns what went wrong."""
        try:
            self._rights = plan.decide(self._projects(), self._caller, Reporter())
            new = self._namespace.widen(self._rights)
            self._follow_new_views()
            for keeper in self._keepers.values():
                for repository in self._rights_in(keeper):
                    for tree in set(repository.trees).intersection(new):
                        keeper.copy_in(tree.branch, repository.project.repo.settings)
        except (WtsafeError, OSError) as error:
            return f"the tree was made, but is read-only in this confinement: {errors.wrap(error).message}"
        return ""

    def _follow_new_views(self) -> None:
        known = [keeper.repo.common_dir for keeper in self._keepers.values()]
        for repository in self._rights.repositories:
            repo = repository.project.repo
            if repo.common_dir in known:
                continue
            keeper = ConfigKeeper(repo, self._namespace.root)
            self._keepers[kernel.watch_folder(keeper.view.private)] = keeper
            if not os.path.lexists(keeper.view.broker):
                keeper.view.broker.symlink_to(self._socket)

    def _follow_config(self, keeper: ConfigKeeper) -> None:
        with self._warning_that("a change to git's config was not followed"):
            keeper.keep_hook_in_force()
            own: set[str] = set()
            for repository in self._rights_in(keeper):
                own = made_refs(PrivateState(repository.trees[0].git_dir))
                own.update(f"refs/heads/{tree.branch}" for tree in repository.trees)
            keeper.copy_back(own)

    def _finish(self) -> None:
        for keeper in self._keepers.values():
            self._follow_config(keeper)
        for repository in self._rights.repositories:
            tree, repo = repository.trees[0], repository.project.repo
            if tree.token and PrivateState(tree.git_dir).anchored.exists():
                with self._warning_that("the anchors of the private stash were not tidied"):
                    private_refs.anchor(repo, tree.token, tree.git_dir)

    def _rights_in(self, keeper: ConfigKeeper) -> list[plan.RepositoryRights]:
        """Empty once that repository's own trees have been removed."""
        every = self._rights.repositories
        return [each for each in every if each.project.repo.common_dir == keeper.repo.common_dir]

    def _from_outside(self, path: Path) -> Path:
        return self._namespace.root / path.relative_to("/")

    @contextlib.contextmanager
    def _warning_that(self, what: str) -> Iterator[None]:
        """No failure of ours may end the command."""
        try:
            yield
        except (WtsafeError, OSError) as error:
            self._report.warn(f"{what}: {errors.wrap(error).message}")
