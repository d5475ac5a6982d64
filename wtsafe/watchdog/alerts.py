"""Alerts go to the log at once, and stay in the watchdog's memory until every notifier has had them."""

import socket
import time

import msgspec

from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.state import events
from wtsafe.system import files
from wtsafe.watchdog import notify, state
from wtsafe.watchdog.findings import WatchdogFinding
from wtsafe.watchdog.state import Memory, Unsent

MAX_UNSENT = 100


def raise_alert(project: Project, memory: Memory, finding: WatchdogFinding) -> None:
    """Log a finding, and queue it in `memory` for `deliver`."""
    name = "watchdog_repair" if finding.action == "repaired" else "watchdog_alert"
    fields = msgspec.to_builtins(finding, enc_hook=str)
    del fields["action"]
    events.append(project.state, name, **{**fields, "files": fields["files"][:20]})
    if notify.notifiers(project.config.notify):
        host = socket.gethostname()
        event = {
            "v": events.VERSION,
            "id": files.new_token(),
            "time": events.timestamp(time.time()),
            "event": name,
            "host": host,
            "repo": str(project.home),
            **fields,
            "text": f"wtsafe on {host}: {finding.message}\n{finding.hint}".rstrip(),
        }
        memory.unsent = [*memory.unsent, Unsent(event["id"], event)][-MAX_UNSENT:]


def deliver(project: Project, report: Reporter) -> int:
    """Send what is waiting, oldest first. Returns how many alerts are still unsent."""
    notifiers = notify.notifiers(project.config.notify)
    waiting = state.read(project.state).unsent
    for name, send in notifiers.items():
        for alert in waiting:
            if name in alert.delivered:
                continue
            if failure := send(alert.event):
                report.warn(f"an alert is kept for the next pass, because {name} failed: {failure.cause}")
                if failure.unreachable:
                    break
                continue
            # One at a time, so that a kill repeats one message at most.
            with state.edit(project.state) as memory:
                for stored in memory.unsent:
                    if stored.id == alert.id:
                        stored.delivered.append(name)
    if waiting:
        with state.edit(project.state) as memory:
            # An alert stays while some notifier has not had it.
            memory.unsent = [alert for alert in memory.unsent if notifiers.keys() - alert.delivered]
            waiting = memory.unsent
    return len(waiting)
