"""cron, systemd and launchd: what each needs written, and how to add and remove only that."""

import os
import plistlib
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple, Protocol

from wtsafe import layout
from wtsafe.errors import UsageError, WtsafeError
from wtsafe.names import digest
from wtsafe.system import files, process

MINUTES = 5
_CRON_MAX_LINE = 990


class Job(NamedTuple):
    name: str
    command: tuple[str, ...]
    env: dict[str, str]
    output: Path


class _Crontab(NamedTuple):
    """A crontab's lines."""

    ours: list[bytes]  # those of one job
    others: list[bytes]


class Scheduler(Protocol):
    def usable(self) -> bool: ...

    def texts(self, job: Job) -> dict[str, str]:
        """What `add` writes, by where it goes."""

    def add(self, job: Job) -> bool:
        """True if that changed anything."""

    def remove(self, name: str) -> bool:
        """True if it was there."""

    def active(self, name: str) -> bool: ...


def job_name(home: Path) -> str:
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", home.name)[:30].strip("-")
    return f"wtsafe-watchdog-{readable or 'repo'}-{digest(str(home), 10)}"


class Cron:
    def usable(self) -> bool:
        return shutil.which("crontab") is not None

    def texts(self, job: Job) -> dict[str, str]:
        words = [f"{name}={self._quote(value)}" for name, value in job.env.items()]
        words += [*map(self._quote, job.command), f">{self._quote(str(job.output))}", "2>&1"]
        line = f"*/{MINUTES} * * * * {' '.join(words)} # {job.name}\n"
        if len(os.fsencode(line)) > _CRON_MAX_LINE:
            raise UsageError(
                "path_too_long",
                "these paths are too long for a line of a crontab.",
                "Use --scheduler systemd.",
            )
        return {"crontab": line}

    def add(self, job: Job) -> bool:
        line = os.fsencode(self.texts(job)["crontab"])
        crontab = self._read(job.name)
        if crontab.ours == [line]:
            return False
        _call("crontab", "-", input=b"".join([*crontab.others, line]))
        return True

    def remove(self, name: str) -> bool:
        if not self.usable():
            return False
        crontab = self._read(name)
        if not crontab.ours:
            return False
        _call("crontab", "-", input=b"".join(crontab.others))
        return True

    def active(self, name: str) -> bool:
        if not self.usable():
            return False
        return any(not line.lstrip().startswith(b"#") for line in self._read(name).ours)

    def _read(self, name: str) -> _Crontab:
        done = _call("crontab", "-l", check=False)
        # Any other failure must not pass for an empty crontab, which we would then write.
        if done.status and not re.search(rb"no crontab|No such file", done.err, re.IGNORECASE):
            raise _failure(("crontab", "-l"), done)
        crontab = _Crontab(ours=[], others=[])
        if not done.out:
            return crontab
        for line in done.out.removesuffix(b"\n").split(b"\n"):
            if line.rstrip().endswith(f" # {name}".encode()):
                crontab.ours.append(line + b"\n")
            else:
                crontab.others.append(line + b"\n")
        return crontab

    def _quote(self, text: str) -> str:
        # Cron ends a command at %, even in quotes, and some crons take \\ for \. Outside the quotes,
        # \% means % whether cron or the shell removes the backslash.
        parts = (shlex.quote(part).replace("\\", "\\''") for part in text.split("%"))
        return "\\%".join(parts)


class Systemd:
    def usable(self) -> bool:
        return self._systemctl("show-environment")

    def texts(self, job: Job) -> dict[str, str]:
        service, timer = self._units(job.name)
        environment = "".join(
            f"Environment={self._quote(f'{name}={value}')}\n" for name, value in job.env.items()
        )
        # Through the shell, which takes paths that ExecStart and StandardOutput don't.
        words = ("/bin/sh", "-c", 'exec "$@" >"$0" 2>&1', str(job.output), *job.command)
        command = " ".join(self._quote(word).replace("$", "$$") for word in words)
        unit = "[Unit]\nDescription=wtsafe watchdog\n\n"
        service_text = f"[Service]\nType=oneshot\n{environment}ExecStart={command}\nTimeoutStartSec=240\n"
        timer_text = (
            f"[Timer]\nOnCalendar=*:0/{MINUTES}\nAccuracySec=10s\nPersistent=true\n\n"
            "[Install]\nWantedBy=timers.target\n"
        )
        return {str(service): unit + service_text, str(timer): unit + timer_text}

    def add(self, job: Job) -> bool:
        changed = _write(self.texts(job)) or not self.active(job.name)
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", "--now", f"{job.name}.timer")
        return changed

    def remove(self, name: str) -> bool:
        present = [unit for unit in self._units(name) if unit.exists()]
        if present:
            self._systemctl("disable", "--now", f"{name}.timer")
            # Without a running manager, `disable` has left its link.
            for path in (present[0].parent / "timers.target.wants" / f"{name}.timer", *present):
                path.unlink(missing_ok=True)
            self._systemctl("daemon-reload")
        return bool(present)

    def active(self, name: str) -> bool:
        return all(map(Path.exists, self._units(name))) and self._systemctl("is-active", f"{name}.timer")

    def _systemctl(self, *words: str) -> bool:
        return _succeeds("systemctl", "--user", *words)

    def _units(self, name: str) -> tuple[Path, Path]:
        folder = layout.user_config().parents[1] / "systemd" / "user"
        return folder / f"{name}.service", folder / f"{name}.timer"

    def _quote(self, text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


class Launchd:
    def usable(self) -> bool:
        # The user's domain exists only while they are logged in at the screen, and not over SSH alone.
        return _succeeds("launchctl", "print", f"gui/{os.getuid()}")

    def texts(self, job: Job) -> dict[str, str]:
        agent = {
            "Label": job.name,
            # StandardOutPath would grow for ever.
            "ProgramArguments": ["/bin/sh", "-c", 'exec "$@" >"$0" 2>&1', str(job.output), *job.command],
            "EnvironmentVariables": job.env,
            "StartInterval": MINUTES * 60,
            "RunAtLoad": True,
            # Gets only what the shell says if it can't open the output, which is in the repository.
            "StandardErrorPath": str(start_log(job.name)),
        }
        return {str(self._plist(job.name)): plistlib.dumps(agent).decode()}

    def add(self, job: Job) -> bool:
        changed = _write(self.texts(job))
        if not changed and self.active(job.name) and not start_failure(job.name):
            return False
        _succeeds("launchctl", "bootout", self._target(job.name))
        files.write_atomic(start_log(job.name), "", durable=False)
        _call("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self._plist(job.name)))
        return True

    def remove(self, name: str) -> bool:
        if present := self._plist(name).exists():
            _succeeds("launchctl", "bootout", self._target(name))
            self._plist(name).unlink(missing_ok=True)
            start_log(name).unlink(missing_ok=True)
        return present

    def active(self, name: str) -> bool:
        return self._plist(name).exists() and _succeeds("launchctl", "print", self._target(name))

    def _plist(self, name: str) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"

    def _target(self, name: str) -> str:
        return f"gui/{os.getuid()}/{name}"


SCHEDULERS: dict[str, Scheduler] = {"cron": Cron(), "systemd": Systemd(), "launchd": Launchd()}


def start_log(name: str) -> Path:
    return Path.home() / "Library" / "Logs" / f"{name}.log"


def start_failure(name: str) -> str:
    """Why launchd's job last failed to start, if it has since it was installed."""
    try:
        return start_log(name).read_text(errors="replace").strip().rpartition("\n")[2]
    except OSError:
        return ""


def _write(texts: dict[str, str]) -> bool:
    """Write the files whose text differs. True if any did."""
    changed = False
    for name, text in texts.items():
        if not os.path.exists(name) or Path(name).read_bytes() != text.encode():
            files.write_atomic(Path(name), text, mode=0o644)
            changed = True
    return changed


def _succeeds(*command: str) -> bool:
    return shutil.which(command[0]) is not None and _call(*command, check=False).status == 0


def _call(*command: str, input: bytes = b"", check: bool = True) -> process.Captured:
    env = {**process.environment(), "LC_ALL": "C"}
    done = process.capture(command, cwd=Path("/"), deadline=60, env=env, input=input)
    if check and done.status:
        raise _failure(command, done)
    return done


def _failure(command: tuple[str, ...], done: process.Captured) -> WtsafeError:
    cause = "no answer within a minute" if done.timed_out else done.err.decode(errors="replace").strip()
    return WtsafeError(
        "scheduler_failed",
        f"`{shlex.join(command)}` failed: {cause}",
        "Fix that, choose another --scheduler, or keep `wtsafe watchdog run --every 5m` running.",
    )
