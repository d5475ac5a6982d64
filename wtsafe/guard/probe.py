"""Proof that git really runs the guard, from running its hooks in a way that changes nothing."""

from wtsafe.guard.scripts import HOOKS
from wtsafe.guard.wiring import HookSetup, Method

_TIMEOUT = 30


def probe(setup: HookSetup, method: Method) -> dict[str, bool]:
    """For each hook that can be tried, whether git reached the guard and the guard knew where it was.

    Call it only when the guard is in force: otherwise git would run someone else's hook.
    """
    options = _other_hooks_off(setup) if method == "config" else []
    git = setup.git.with_env(WTSAFE_GUARD_PROBE="1")
    fired = {}
    for name in HOOKS:
        # Here the pre-commit framework runs the guard. It would go on to its own hooks, which may rewrite files.
        if method == "slots" and setup.slot(name).name != name:
            continue
        result = git.run_slow(*options, "hook", "run", name, "--", "-", "-", "1", deadline=_TIMEOUT)
        fired[name] = result.status != 0 and f"wtsafe: {name} probed, shared=true" in result.err
    return fired


def _other_hooks_off(setup: HookSetup) -> list[str]:
    """Git options that leave only the guard's config hooks on. Git runs the others even after one has failed."""
    options = ["-c", "core.hooksPath=/dev/null"]
    for key in setup.settings:
        is_hook = key.startswith("hook.") and key.endswith(".command")
        if is_hook and not key.startswith("hook.wtsafe-"):
            options += ["-c", f"{key.removesuffix('.command')}.enabled=false"]
    return options
