"""The Python API: everything that the command line does.

Each function returns a frozen result, raises only `WtsafeError`, and may be called from any thread. None
prints, or changes the working folder or `os.environ`.
"""

from wtsafe.commands.adopt import adopt
from wtsafe.commands.agents import (
    AgentSetup,
    AgentStatus,
    agent_instructions,
    agent_settings,
    agent_status,
    install_agent,
    uninstall_agent,
)
from wtsafe.commands.create import create
from wtsafe.commands.deps.check import check_deps
from wtsafe.commands.deps.scrub import Scrubbed, scrub_deps
from wtsafe.commands.deps.sync import Synced, sync_deps
from wtsafe.commands.doctor.checkup import Checkup, doctor
from wtsafe.commands.exec import Environment, Ran, env, run
from wtsafe.commands.gc.collect import Collected, gc
from wtsafe.commands.guard import GuardStatus, guard_install, guard_status, guard_uninstall
from wtsafe.commands.init import Defaults, Initialised, default_config, init
from wtsafe.commands.land import Landed, land
from wtsafe.commands.leaks import leaks
from wtsafe.commands.list import Fleet, list_trees
from wtsafe.commands.log import Log, log
from wtsafe.commands.override import Overridden, override
from wtsafe.commands.path import Located, path
from wtsafe.commands.remove import Removed, remove
from wtsafe.commands.restore import Dropped, Rescues, Restored, drop_rescue, rescues, restore
from wtsafe.commands.tree import tree
from wtsafe.commands.warm import Warmed, warm
from wtsafe.commands.watchdog.install import Scheduled, Unscheduled, watchdog_install, watchdog_uninstall
from wtsafe.commands.watchdog.run import Pass, watchdog_every, watchdog_run
from wtsafe.commands.watchdog.status import Paused, WatchdogStatus, watchdog_pause, watchdog_status
from wtsafe.deps.audit import Audit
from wtsafe.errors import Inconclusive, Refused, UsageError, WtsafeError
from wtsafe.landing.queue import Landing
from wtsafe.leakcheck.results import Leaks
from wtsafe.model import Deps
from wtsafe.progress import Note, Progress
from wtsafe.rescue.records import Rescue
from wtsafe.trees.create import Created
from wtsafe.trees.overlaps import Overlap
from wtsafe.trees.status import Tree

__all__ = [
    "AgentSetup",
    "AgentStatus",
    "Audit",
    "Checkup",
    "Collected",
    "Created",
    "Defaults",
    "Deps",
    "Dropped",
    "Environment",
    "Fleet",
    "GuardStatus",
    "Inconclusive",
    "Initialised",
    "Landed",
    "Landing",
    "Leaks",
    "Located",
    "Log",
    "Note",
    "Overlap",
    "Overridden",
    "Pass",
    "Paused",
    "Progress",
    "Ran",
    "Refused",
    "Removed",
    "Rescue",
    "Rescues",
    "Restored",
    "Scheduled",
    "Scrubbed",
    "Synced",
    "Tree",
    "Unscheduled",
    "UsageError",
    "Warmed",
    "WatchdogStatus",
    "WtsafeError",
    "adopt",
    "agent_instructions",
    "agent_settings",
    "agent_status",
    "check_deps",
    "create",
    "default_config",
    "doctor",
    "drop_rescue",
    "env",
    "gc",
    "guard_install",
    "guard_status",
    "guard_uninstall",
    "init",
    "install_agent",
    "land",
    "leaks",
    "list_trees",
    "log",
    "override",
    "path",
    "remove",
    "rescues",
    "restore",
    "run",
    "scrub_deps",
    "sync_deps",
    "tree",
    "uninstall_agent",
    "warm",
    "watchdog_every",
    "watchdog_install",
    "watchdog_pause",
    "watchdog_run",
    "watchdog_status",
    "watchdog_uninstall",
]
