"""Whether `exec --confine` works on this machine."""

from wtsafe.commands.doctor.finding import Examined, Fault, nothing_to_examine
from wtsafe.errors import WtsafeError
from wtsafe.project import Project
from wtsafe.runtime.sandbox import availability
from wtsafe.system import linux_namespaces as kernel


def check(project: Project) -> Examined:
    is_default = project.config.exec.confine
    try:
        availability.require()
    except WtsafeError as error:
        if is_default:
            fault = Fault(error.code, f"exec.confine is on, but {error.message}", error.hint)
            return Examined("not available", [fault])
        return nothing_to_examine(f"not available: {error.message} {error.hint}")
    evidence = "available, and the default" if is_default else "available, with `wtsafe exec --confine`"
    if not kernel.can_scope_signals():
        evidence += f"; but {availability.NO_SIGNAL_SCOPE}"
    return Examined(evidence, [])
