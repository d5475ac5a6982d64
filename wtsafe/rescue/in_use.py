"""Keeping a carry or a repair away from a git command or an override that runs in the shared checkout.

An override marks itself and then looks for a move's journal. A move writes its journal and then looks for
marks. So whichever comes second sees the other.
"""

import contextlib
import time
from collections.abc import Iterator

from wtsafe.errors import Refused
from wtsafe.git import running
from wtsafe.layout import Checkout
from wtsafe.project import Project
from wtsafe.rescue import journal
from wtsafe.system import busy, files, locks

# Two seconds in all, for a command that is only passing by.
_PAUSES = (0.05, 0.15, 0.3, 0.5, 1)
_OVERRIDE_PATIENCE = 60


class CheckoutInUse(Refused):
    """Nothing is wrong, but the move has to wait for `who`."""

    def __init__(self, who: str) -> None:
        super().__init__(
            "checkout_busy",
            f"{who} is running in the shared checkout.",
            "Let it finish, or end it, then run the command again.",
        )
        self.who = who


def require_unused(project: Project, shared: Checkout, *, moves_head: bool) -> None:
    """Raise CheckoutInUse. A carry leaves HEAD alone, so an override, a hook or an alias may ask for one."""
    for pause in (*_PAUSES, None):
        commands = running.commands_in(shared, project.repo.settings, count_callers=moves_head)
        who = busy.describe(commands)
        if not who and moves_head and override_is_running(project):
            who = "an override"
        if not who:
            return
        if pause is None:
            raise CheckoutInUse(who)
        time.sleep(pause)


def override_is_running(project: Project) -> bool:
    state = project.state
    return any(map(locks.is_held, [state.override_lock, *files.children(state.override_marks)]))


@contextlib.contextmanager
def overriding(project: Project) -> Iterator[None]:
    """Mark an override as running. Each has a mark of its own, since several can run at once."""
    state = project.state
    # Nobody else ever takes this lock, so its file can be deleted.
    mark = state.override_marks / files.new_token()
    try:
        with locks.mark_alive(mark), locks.try_lock(state.override_lock):
            if journal.exists(project):
                # Not for ever: an override is also the way out when something is stuck.
                with locks.try_lock(
                    state.shared_lock, waiting_for="a carry or a repair", patience=_OVERRIDE_PATIENCE
                ):
                    pass
            yield
    finally:
        mark.unlink(missing_ok=True)
