"""The Python API: everything that the command line does.

Each function returns a frozen result, raises only `WtsafeError`, and may be called from any thread. None
prints, or changes the working folder or `os.environ`.

A name's module is loaded when the name is first used. A new name goes in the table, and in the imports
below it, which only type checkers read.
"""

import importlib

_MODULES = {
    "adopt": "wtsafe.commands.adopt",
    "AgentSetup": "wtsafe.commands.agents",
    "AgentStatus": "wtsafe.commands.agents",
    "SettingsChange": "wtsafe.commands.agents",
    "SettingsStatus": "wtsafe.commands.agents",
    "Text": "wtsafe.commands.agents",
    "agent_instructions": "wtsafe.commands.agents",
    "agent_settings": "wtsafe.commands.agents",
    "agent_status": "wtsafe.commands.agents",
    "install_agent": "wtsafe.commands.agents",
    "uninstall_agent": "wtsafe.commands.agents",
    "create": "wtsafe.commands.create",
    "check_deps": "wtsafe.commands.deps.check",
    "Scrubbed": "wtsafe.commands.deps.scrub",
    "Stripped": "wtsafe.commands.deps.scrub",
    "scrub_deps": "wtsafe.commands.deps.scrub",
    "Synced": "wtsafe.commands.deps.sync",
    "sync_deps": "wtsafe.commands.deps.sync",
    "ChangedFile": "wtsafe.commands.diff",
    "Diff": "wtsafe.commands.diff",
    "diff": "wtsafe.commands.diff",
    "Check": "wtsafe.commands.doctor.checkup",
    "Checkup": "wtsafe.commands.doctor.checkup",
    "DoctorFinding": "wtsafe.commands.doctor.checkup",
    "doctor": "wtsafe.commands.doctor.checkup",
    "Environment": "wtsafe.commands.exec",
    "Ran": "wtsafe.commands.exec",
    "env": "wtsafe.commands.exec",
    "run": "wtsafe.commands.exec",
    "Collected": "wtsafe.commands.gc.collect",
    "Decision": "wtsafe.commands.gc.decision",
    "gc": "wtsafe.commands.gc.collect",
    "GuardStatus": "wtsafe.commands.guard",
    "guard_install": "wtsafe.commands.guard",
    "guard_status": "wtsafe.commands.guard",
    "guard_uninstall": "wtsafe.commands.guard",
    "Defaults": "wtsafe.commands.init",
    "Initialised": "wtsafe.commands.init",
    "Proposal": "wtsafe.commands.init",
    "default_config": "wtsafe.commands.init",
    "init": "wtsafe.commands.init",
    "Landed": "wtsafe.commands.land",
    "land": "wtsafe.commands.land",
    "leaks": "wtsafe.commands.leaks",
    "Fleet": "wtsafe.commands.list",
    "list_trees": "wtsafe.commands.list",
    "watch_trees": "wtsafe.commands.list",
    "Log": "wtsafe.commands.log",
    "log": "wtsafe.commands.log",
    "Overridden": "wtsafe.commands.override",
    "override": "wtsafe.commands.override",
    "Located": "wtsafe.commands.path",
    "path": "wtsafe.commands.path",
    "Removed": "wtsafe.commands.remove",
    "remove": "wtsafe.commands.remove",
    "Dropped": "wtsafe.commands.restore",
    "Rescues": "wtsafe.commands.restore",
    "Restored": "wtsafe.commands.restore",
    "drop_rescue": "wtsafe.commands.restore",
    "rescues": "wtsafe.commands.restore",
    "restore": "wtsafe.commands.restore",
    "Shell": "wtsafe.commands.shell",
    "shell": "wtsafe.commands.shell",
    "StoppedTree": "wtsafe.commands.stop",
    "stop": "wtsafe.commands.stop",
    "SyncedTrees": "wtsafe.commands.sync",
    "sync": "wtsafe.commands.sync",
    "tree": "wtsafe.commands.tree",
    "Warmed": "wtsafe.commands.warm",
    "warm": "wtsafe.commands.warm",
    "Scheduled": "wtsafe.commands.watchdog.install",
    "Unscheduled": "wtsafe.commands.watchdog.install",
    "watchdog_install": "wtsafe.commands.watchdog.install",
    "watchdog_uninstall": "wtsafe.commands.watchdog.install",
    "Pass": "wtsafe.commands.watchdog.run",
    "watchdog_every": "wtsafe.commands.watchdog.run",
    "watchdog_run": "wtsafe.commands.watchdog.run",
    "OpenIncident": "wtsafe.commands.watchdog.status",
    "Paused": "wtsafe.commands.watchdog.status",
    "WatchdogStatus": "wtsafe.commands.watchdog.status",
    "watchdog_pause": "wtsafe.commands.watchdog.status",
    "watchdog_status": "wtsafe.commands.watchdog.status",
    "Audit": "wtsafe.deps.audit",
    "AuditFinding": "wtsafe.deps.ecosystems.tally",
    "Inconclusive": "wtsafe.errors",
    "Refused": "wtsafe.errors",
    "UsageError": "wtsafe.errors",
    "WtsafeError": "wtsafe.errors",
    "Landing": "wtsafe.landing.options",
    "LeakFinding": "wtsafe.leakcheck.results",
    "Leaks": "wtsafe.leakcheck.results",
    "Trial": "wtsafe.leakcheck.results",
    "Deps": "wtsafe.model",
    "Note": "wtsafe.progress",
    "Progress": "wtsafe.progress",
    "NestedRemoval": "wtsafe.rescue.records",
    "Rescue": "wtsafe.rescue.records",
    "EndedProcess": "wtsafe.runtime.processes",
    "SparedProcess": "wtsafe.runtime.processes",
    "TreeSync": "wtsafe.syncing.options",
    "Created": "wtsafe.trees.create",
    "Overlap": "wtsafe.trees.overlaps",
    "RemovedTree": "wtsafe.trees.remove_steps",
    "Shared": "wtsafe.trees.status",
    "Tree": "wtsafe.trees.status",
    "WatchdogFinding": "wtsafe.watchdog.findings",
    "Watched": "wtsafe.watchdog.incidents",
}

# Not typing's, which is slow to import.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from wtsafe.commands.adopt import adopt as adopt
    from wtsafe.commands.agents import AgentSetup as AgentSetup
    from wtsafe.commands.agents import AgentStatus as AgentStatus
    from wtsafe.commands.agents import SettingsChange as SettingsChange
    from wtsafe.commands.agents import SettingsStatus as SettingsStatus
    from wtsafe.commands.agents import Text as Text
    from wtsafe.commands.agents import agent_instructions as agent_instructions
    from wtsafe.commands.agents import agent_settings as agent_settings
    from wtsafe.commands.agents import agent_status as agent_status
    from wtsafe.commands.agents import install_agent as install_agent
    from wtsafe.commands.agents import uninstall_agent as uninstall_agent
    from wtsafe.commands.create import create as create
    from wtsafe.commands.deps.check import check_deps as check_deps
    from wtsafe.commands.deps.scrub import Scrubbed as Scrubbed
    from wtsafe.commands.deps.scrub import Stripped as Stripped
    from wtsafe.commands.deps.scrub import scrub_deps as scrub_deps
    from wtsafe.commands.deps.sync import Synced as Synced
    from wtsafe.commands.deps.sync import sync_deps as sync_deps
    from wtsafe.commands.diff import ChangedFile as ChangedFile
    from wtsafe.commands.diff import Diff as Diff
    from wtsafe.commands.diff import diff as diff
    from wtsafe.commands.doctor.checkup import Check as Check
    from wtsafe.commands.doctor.checkup import Checkup as Checkup
    from wtsafe.commands.doctor.checkup import DoctorFinding as DoctorFinding
    from wtsafe.commands.doctor.checkup import doctor as doctor
    from wtsafe.commands.exec import Environment as Environment
    from wtsafe.commands.exec import Ran as Ran
    from wtsafe.commands.exec import env as env
    from wtsafe.commands.exec import run as run
    from wtsafe.commands.gc.collect import Collected as Collected
    from wtsafe.commands.gc.collect import gc as gc
    from wtsafe.commands.gc.decision import Decision as Decision
    from wtsafe.commands.guard import GuardStatus as GuardStatus
    from wtsafe.commands.guard import guard_install as guard_install
    from wtsafe.commands.guard import guard_status as guard_status
    from wtsafe.commands.guard import guard_uninstall as guard_uninstall
    from wtsafe.commands.init import Defaults as Defaults
    from wtsafe.commands.init import Initialised as Initialised
    from wtsafe.commands.init import Proposal as Proposal
    from wtsafe.commands.init import default_config as default_config
    from wtsafe.commands.init import init as init
    from wtsafe.commands.land import Landed as Landed
    from wtsafe.commands.land import land as land
    from wtsafe.commands.leaks import leaks as leaks
    from wtsafe.commands.list import Fleet as Fleet
    from wtsafe.commands.list import list_trees as list_trees
    from wtsafe.commands.list import watch_trees as watch_trees
    from wtsafe.commands.log import Log as Log
    from wtsafe.commands.log import log as log
    from wtsafe.commands.override import Overridden as Overridden
    from wtsafe.commands.override import override as override
    from wtsafe.commands.path import Located as Located
    from wtsafe.commands.path import path as path
    from wtsafe.commands.remove import Removed as Removed
    from wtsafe.commands.remove import remove as remove
    from wtsafe.commands.restore import Dropped as Dropped
    from wtsafe.commands.restore import Rescues as Rescues
    from wtsafe.commands.restore import Restored as Restored
    from wtsafe.commands.restore import drop_rescue as drop_rescue
    from wtsafe.commands.restore import rescues as rescues
    from wtsafe.commands.restore import restore as restore
    from wtsafe.commands.shell import Shell as Shell
    from wtsafe.commands.shell import shell as shell
    from wtsafe.commands.stop import StoppedTree as StoppedTree
    from wtsafe.commands.stop import stop as stop
    from wtsafe.commands.sync import SyncedTrees as SyncedTrees
    from wtsafe.commands.sync import sync as sync
    from wtsafe.commands.tree import tree as tree
    from wtsafe.commands.warm import Warmed as Warmed
    from wtsafe.commands.warm import warm as warm
    from wtsafe.commands.watchdog.install import Scheduled as Scheduled
    from wtsafe.commands.watchdog.install import Unscheduled as Unscheduled
    from wtsafe.commands.watchdog.install import watchdog_install as watchdog_install
    from wtsafe.commands.watchdog.install import watchdog_uninstall as watchdog_uninstall
    from wtsafe.commands.watchdog.run import Pass as Pass
    from wtsafe.commands.watchdog.run import watchdog_every as watchdog_every
    from wtsafe.commands.watchdog.run import watchdog_run as watchdog_run
    from wtsafe.commands.watchdog.status import OpenIncident as OpenIncident
    from wtsafe.commands.watchdog.status import Paused as Paused
    from wtsafe.commands.watchdog.status import WatchdogStatus as WatchdogStatus
    from wtsafe.commands.watchdog.status import watchdog_pause as watchdog_pause
    from wtsafe.commands.watchdog.status import watchdog_status as watchdog_status
    from wtsafe.deps.audit import Audit as Audit
    from wtsafe.deps.ecosystems.tally import AuditFinding as AuditFinding
    from wtsafe.errors import Inconclusive as Inconclusive
    from wtsafe.errors import Refused as Refused
    from wtsafe.errors import UsageError as UsageError
    from wtsafe.errors import WtsafeError as WtsafeError
    from wtsafe.landing.options import Landing as Landing
    from wtsafe.leakcheck.results import LeakFinding as LeakFinding
    from wtsafe.leakcheck.results import Leaks as Leaks
    from wtsafe.leakcheck.results import Trial as Trial
    from wtsafe.model import Deps as Deps
    from wtsafe.progress import Note as Note
    from wtsafe.progress import Progress as Progress
    from wtsafe.rescue.records import NestedRemoval as NestedRemoval
    from wtsafe.rescue.records import Rescue as Rescue
    from wtsafe.runtime.processes import EndedProcess as EndedProcess
    from wtsafe.runtime.processes import SparedProcess as SparedProcess
    from wtsafe.syncing.options import TreeSync as TreeSync
    from wtsafe.trees.create import Created as Created
    from wtsafe.trees.overlaps import Overlap as Overlap
    from wtsafe.trees.remove_steps import RemovedTree as RemovedTree
    from wtsafe.trees.status import Shared as Shared
    from wtsafe.trees.status import Tree as Tree
    from wtsafe.watchdog.findings import WatchdogFinding as WatchdogFinding
    from wtsafe.watchdog.incidents import Watched as Watched
else:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'wtsafe.api' has no attribute {name!r}")
        value = getattr(importlib.import_module(_MODULES[name]), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
