"""Proof that git really runs the guard, from running its hooks in a way that changes nothing."""

from wtsafe.guard.scripts import HOOKS
from wtsafe.guard.wiring import HookSetup, Method

_TIMEOUT = 30


def probe(site: HookSetup, method: Method) -> dict[str, bool]:
    """For each hook that can be tried, whether git reached the guard and the guard knew where it was.

    Call it only when the guard is in force: otherwise git would run someone else's hook.
    """
    alone = []
    if method == "config":
        # Git goes on to the other hooks after one has failed.
        others = (key for key in site.settings if key.startswith("hook.") and key.endswith(".command"))
        off = [key.removesuffix(".command") for key in others if not key.startswith("hook.wtsafe-")]
        alone = [("core.hooksPath", "/dev/null"), *((f"{name}.enabled", "false") for name in off)]
    options = [word for key, value in alone for word in ("-c", f"{key}={value}")]
    git = site.git.with_env(WTSAFE_GUARD_PROBE="1")
    fired = {}
    for name in HOOKS:
        # So does the pre-commit framework, whose hooks may rewrite files.
        if method == "slots" and site.slot(name).name != name:
            continue
        result = git.run_slow(*options, "hook", "run", name, "--", "-", "-", "1", deadline=_TIMEOUT)
        fired[name] = result.status != 0 and f"wtsafe: {name} probed, shared=true" in result.err
    return fired
