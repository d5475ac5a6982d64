"""One repository's part in a pass: which findings become incidents, alerts and repairs."""

import time
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from wtsafe import errors
from wtsafe.errors import WtsafeError
from wtsafe.guard import install
from wtsafe.layout import Checkout
from wtsafe.model import Record
from wtsafe.names import digest
from wtsafe.progress import Reporter
from wtsafe.project import Project
from wtsafe.rescue import fast_forward, in_use, records, shared_checkout
from wtsafe.rescue.journal import pending
from wtsafe.state import events
from wtsafe.system import locks
from wtsafe.text import parse_duration, span
from wtsafe.trees import rename
from wtsafe.watchdog import alerts, findings, state
from wtsafe.watchdog.findings import WatchdogFinding
from wtsafe.watchdog.state import Incident, Memory

# Other files changing after this long a rest are a new incident, or one forgotten file would hide all others.
_REST = 3600
# Seconds to wait for the shared checkout, which a landing or a carry holds for moments.
_PATIENCE = 30
# A repair that has waited this many seconds for a git command or an override raises an alert.
_LONG_WAIT = 900


class Watched(Record, frozen=True, kw_only=True):
    """One repository's part in a pass."""

    repo: Path
    # skipped: another pass is at work on it. paused: only its trees and its guard were examined.
    outcome: Literal["examined", "paused", "skipped", "failed"]
    shared: Path | None = None
    trees: int = 0  # how many were examined
    findings: tuple[WatchdogFinding, ...] = ()
    unsent: int = 0  # alerts kept for the next pass
    error: str = ""


def cause(error: WtsafeError | OSError) -> str:
    return errors.wrap(error).message


class Round:
    def __init__(self, project: Project, memory: Memory, report: Reporter) -> None:
        self.project = project
        self.memory = memory
        self.report = report
        self.now = time.time()
        self.grace = parse_duration(project.config.watchdog.grace)
        self.found: list[WatchdogFinding] = []
        self.lasting: set[str] = set()

    def run(self) -> Watched:
        project, memory = self.project, self.memory
        paused = memory.paused_until > self.now
        failures = []
        checks = [self._config, self._guard, self._moves, self._trees, self._queue]
        if not paused:
            checks.append(self._shared)
        for check in checks:
            try:
                check()
            except (WtsafeError, OSError) as error:
                failures.append(cause(error))
        memory.last_error = "; ".join(failures)
        if failures:
            self._once(
                "error",
                WatchdogFinding(
                    kind="error",
                    path=project.home,
                    message=f"{project.home} could not be examined: {failures[0]}",
                ),
            )
        else:
            memory.last_run = self.now
            for key, incident in list(memory.incidents.items()):
                # A repair that was cut short is still owed its alert.
                if key not in self.lasting and not incident.repair_began:
                    del memory.incidents[key]
        outcome: Literal["paused", "examined"] = "paused" if paused else "examined"
        return Watched(
            repo=project.home,
            outcome="failed" if failures else outcome,
            shared=project.shared_root,
            trees=len(project.entries()),
            findings=tuple(self.found),
            error=memory.last_error,
        )

    def _config(self) -> None:
        for error in self.project.config_errors[:1]:
            message = f"most commands will fail, because the config doesn't load. {error.message}"
            finding = WatchdogFinding(kind="config", path=self.project.home, message=message, hint=error.hint)
            self._once("config", finding)

    def _guard(self) -> None:
        project = self.project
        if not install.was_installed(project.state):
            return
        notes: list[str] = []
        quiet = Reporter(lambda note: notes.append(note.text))
        shared = project.shared_root
        if not install.ensure(project.repo, project.policy, shared, quiet):
            self._once(
                "guard",
                WatchdogFinding(kind="guard", path=project.home, message=f"in {project.home}, {notes[-1]}"),
            )
        elif notes and not quiet.warnings:
            events.append(project.state, "guard_repair")
            message = f"the guard of {project.home} had been displaced, and was reinstalled."
            self.found.append(
                WatchdogFinding(kind="guard", action="repaired", path=project.home, message=message)
            )

    def _moves(self) -> None:
        project, memory = self.project, self.memory
        if memory.protected != project.protected:
            memory.protected, memory.tip = (
                project.protected,
                install.first_tip(project.state, project.protected),
            )
        # Not `tip`, which takes a failure of git's for a missing branch.
        ref = f"refs/heads/{project.protected}"
        tip = project.repo.refs(ref).get(ref, "")
        if in_use.override_is_running(project):
            return
        if memory.tip not in ("", tip) and (finding := findings.moved(project, memory, tip)):
            self._alert(finding)
        memory.tip = tip

    def _trees(self) -> None:
        rename.follow(self.project)
        for token, finding in findings.drifted_trees(self.project):
            self._once(f"tree-{token}", finding)

    def _queue(self) -> None:
        if found := findings.long_landing(self.project):
            self._once(*found)

    def _shared(self) -> None:
        project, shared = self.project, self.project.shared
        if shared is None:
            return
        if fast_forward.is_unfinished(project):
            fast_forward.recover(project)
        if journal := pending(project):
            if not shared_checkout.unfinished_repair(project):
                self.lasting.update(self.memory.incidents)  # a carry is moving the files just now
                return
            if journal.reason == "watchdog":
                unknown = Incident("drift", self.now, branch=journal.on)
                self._repair(shared, self.memory.incidents.setdefault("drift", unknown))
                return
            shared_checkout.recover_interrupted_move(project, self.report)
        finding = findings.in_shared(project, shared, self.memory)
        # A pass may have been killed between its repair and its alert.
        if (earlier := self.memory.incidents.get("drift")) and earlier.repair_began:
            saved = self._rescue_since(earlier.repair_began)
            if saved or not (finding and finding.kind == "drift"):
                self._repaired(shared, earlier, saved)
        if finding is None:
            return
        if finding.kind == "drift":
            self._drift(shared, finding)
        elif finding.kind == "operation":
            self._once("operation", finding, after=self.grace)
        else:
            self._edits(finding)

    def _edits(self, finding: WatchdogFinding) -> None:
        incident = self._incident("edits", finding)
        fingerprint = digest("\0".join(finding.files), 16)
        if fingerprint != incident.fingerprint:
            if self.now - incident.changed_at > _REST:
                incident.alerted = False
            incident.fingerprint, incident.changed_at = fingerprint, self.now
        self._once("edits", finding)

    def _drift(self, shared: Checkout, finding: WatchdogFinding) -> None:
        memory = self.memory
        # The reflog knows better than we do, but only for the time since we last looked.
        left = findings.left_at(self.project, shared)
        if left and self._is_new_drift(left):
            # It counts whole seconds.
            memory.incidents["drift"] = Incident("drift", min(left + 1, self.now))
        incident = self._incident("drift", finding)
        if self.project.config.watchdog.repair and self._due(incident, self.grace):
            self._repair(shared, incident)
        else:
            self._once("drift", finding, after=self.grace)

    def _is_new_drift(self, left: float) -> bool:
        """Whether the shared checkout left the protected branch since the last pass, and after any known drift."""
        if not self.memory.last_run or left + 1 <= self.memory.last_run:
            return False
        earlier = self.memory.incidents.get("drift")
        if earlier is None:
            return True
        return not earlier.repair_began and left > earlier.since

    def _repair(self, shared: Checkout, incident: Incident) -> None:
        project = self.project
        self.lasting.add("drift")
        away = f"the shared checkout {shared.root} is on {incident.branch or 'a detached HEAD'}"
        lock = project.state.shared_lock
        with locks.try_lock(
            lock, waiting_for="the shared checkout", outlive=True, patience=_PATIENCE
        ) as ours:
            if not ours:
                who = locks.holder(lock) or "another wtsafe command is at work there"
                message = f"{away}, and could not be put back yet: {who}."
                self._once(
                    "drift",
                    WatchdogFinding(kind="drift", path=shared.root, branch=incident.branch, message=message),
                )
                return
            incident.repair_began = incident.repair_began or self.now
            state.write(project.state, self.memory)
            try:
                repair = shared_checkout.put_back(project, self.report)
            except in_use.CheckoutInUse as error:
                if not pending(project):
                    incident.repair_began = 0.0
                finding = WatchdogFinding(
                    kind="drift",
                    path=shared.root,
                    branch=incident.branch,
                    message=f"{away}, and its repair is waiting for {error.who}, which is running there.",
                    hint="Let it finish, or end it. The next pass then puts the checkout back.",
                )
                self._once("drift-wait", finding, after=_LONG_WAIT)
                return
            except (WtsafeError, OSError) as error:
                if not shared_checkout.unfinished_repair(project):
                    incident.repair_began = 0.0
                finding = WatchdogFinding(
                    kind="drift",
                    path=shared.root,
                    branch=incident.branch,
                    message=f"{away}, and could not be put back: {cause(error)}",
                    hint=error.hint if isinstance(error, WtsafeError) else "",
                )
                self._once("drift", finding)
                return
        self._repaired(shared, incident, repair.rescue_id)

    def _rescue_since(self, began: float) -> str:
        ours = (record for record in records.every(self.project, self.report) if record.reason == "watchdog")
        return next((record.id for record in ours if record.created_at >= events.timestamp(began)), "")

    def _repaired(self, shared: Checkout, incident: Incident, rescue_id: str) -> None:
        project = self.project
        del self.memory.incidents["drift"]
        back = f"on {project.protected}"
        if project.config.watchdog.return_to == "detached":
            back = f"detached at the latest {project.protected}"
            self.memory.parked = findings.head(shared)
        lasted = self.now - incident.since
        ref, command, saved = "", "", "Nothing there needed saving."
        if rescue_id:
            ref = records.PREFIX + rescue_id
            command = findings.enter_command(project, "restore", rescue_id)
            saved = f"The work that no branch held was saved as {ref}."
        finding = WatchdogFinding(
            kind="drift",
            action="repaired",
            path=shared.root,
            branch=incident.branch,
            seconds=int(lasted),
            message=f"the shared checkout {shared.root} was on {incident.branch or 'a detached HEAD'} for "
            f"{span(lasted)}, and is now back, {back}. {saved}",
            hint=f"Get it back:  {command}" if command else "",
            rescue_ref=ref,
            restore_command=command,
        )
        self._alert(finding)

    def _incident(self, key: str, finding: WatchdogFinding) -> Incident:
        self.lasting.add(key)
        incident = self.memory.incidents.setdefault(key, Incident(finding.kind, self.now))
        incident.summary, incident.branch = finding.message, finding.branch
        return incident

    def _due(self, incident: Incident, grace: float) -> bool:
        # A person gets the whole grace after a pause has run out.
        return not grace or self.now - max(incident.since, self.memory.paused_until) >= grace

    def _once(self, key: str, finding: WatchdogFinding, after: float = 0) -> None:
        """Alert, unless this incident has had its alert, or is younger than `after`."""
        incident = self._incident(key, finding)
        finding = replace(finding, seconds=max(0, int(self.now - incident.since)))
        if incident.alerted:
            self.found.append(replace(finding, action="known"))
        elif self._due(incident, after):
            incident.alerted = True
            self._alert(finding)
        else:
            self.found.append(finding)

    def _alert(self, finding: WatchdogFinding) -> None:
        if finding.action != "repaired":
            finding = replace(finding, action="alerted")
        alerts.raise_alert(self.project, self.memory, finding)
        self.found.append(finding)
