"""Whether this machine can confine a command. Run as a module, it tries."""

import json
import sys
from pathlib import Path

from wtsafe.errors import WtsafeError
from wtsafe.system import linux_namespaces as kernel
from wtsafe.system import process
from wtsafe.system.host import native

UNAVAILABLE = "confinement_unavailable"
NO_SIGNAL_SCOPE = (
    "this kernel can't keep a confined command from killing others' processes. "
    "That needs Linux 6.12, with Landlock turned on"
)


def require_linux() -> None:
    if not native.CAN_CONFINE:
        raise WtsafeError(
            UNAVAILABLE,
            "commands can be confined only on Linux.",
            "Work in a Linux container or virtual machine, or pass --no-confine.",
        )


def require() -> None:
    """Raise what `exec --confine` would, if the system forbids it."""
    require_linux()
    trial = process.capture(process.module_command(__name__), cwd=Path("/"), deadline=60)
    if trial.out:
        raise WtsafeError(UNAVAILABLE, *json.loads(trial.out))
    if trial.status:
        cause = trial.err.decode(errors="replace").strip()[-300:] or f"exit status {trial.status}"
        raise WtsafeError(UNAVAILABLE, f"a trial of confinement failed: {cause}", "Run it again.")


def unshare() -> int | None:
    """Enter a mount namespace in which we may mount. For root, returns the group to leave unmapped."""
    try:
        unmapped_group = kernel.unshare_mounts_as_root()
        if unmapped_group is None:
            kernel.unshare_as_user()
        # AppArmor grants the namespace, and refuses the mounts.
        kernel.bind(Path("/dev/null"), Path("/dev/null"), writable=True)
    except OSError as error:
        raise _forbidden(error) from None
    return unmapped_group


def give_up_root() -> None:
    """For root, once everything is mounted."""
    try:
        kernel.unshare_user()
    except OSError as error:
        raise _forbidden(error) from None


def _forbidden(error: OSError) -> WtsafeError:
    cause = f"commands can't be confined here: the system refused a namespace ({error.strerror})."
    return WtsafeError(UNAVAILABLE, cause, kernel.remedy(error))


if __name__ == "__main__":
    try:
        if unshare() is not None:
            give_up_root()
    except WtsafeError as refusal:
        json.dump([refusal.message, refusal.hint], sys.stdout)
