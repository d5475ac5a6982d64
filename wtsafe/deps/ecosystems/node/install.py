"""Running Node's managers, with their quirks."""

import functools
import os
import re
import shutil
from collections.abc import Sequence

from wtsafe.deps.ecosystems.node import managers, package_json, settings, versions, workspaces
from wtsafe.deps.ecosystems.runner import Runner, ask
from wtsafe.errors import WtsafeError
from wtsafe.layout import Storage
from wtsafe.system import process

_UNREACHABLE = (
    r"(?:error|ERR!) code (ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ECONNRESET|ENETUNREACH|EHOSTUNREACH|ENOTCACHED"
    r"|E\w*TIME(D)?OUT|ERR_SOCKET_TIMEOUT|FETCH_ERROR|E50[234])"
)
# Some releases of npm say this when a download fails, and exit 0.
_GAVE_UP = "Exit handler never called"
# Offline, npm would otherwise take 70 seconds to give up.
_QUICK_RETRIES = {"npm_config_fetch_retry_mintimeout": "1000", "npm_config_fetch_retry_factor": "3"}

_LAST_YARN_2_LOCKFILE = 4


class NodeRunner(Runner):
    def install(self, storage: Storage, *, scripts: bool) -> None:
        # Yarn 1 would rewrite the lockfile.
        if self.manager is managers.BERRY and versions.of("yarn", self.project, storage).startswith("1."):
            raise WtsafeError(
                "manager_missing",
                f"{self.project.path} needs Yarn 2 or newer, and the yarn on PATH is Yarn 1.",
                "Run `corepack enable`.",
            )
        super().install(storage, scripts=scripts)

    def environment(self) -> dict[str, str]:
        env = super().environment()
        if self._is_yarn_2:
            del env["YARN_NM_MODE"]  # which it refuses. It makes no hard links.
        if self.manager is not managers.NPM:
            return env
        if any("fetch-retry" in name for name in settings.npm(self.project)):
            return env
        return env | _QUICK_RETRIES

    def full_command(self, command: Sequence[str]) -> Sequence[str]:
        if command[0] != self.manager.program:
            return command
        # Or pnpm would install the workspace in a folder above, even one that this project is no member of.
        if self.manager is managers.PNPM and not (self.project.path / workspaces.PNPM_FILE).is_file():
            return [command[0], "--ignore-workspace", *command[1:]]
        if self._is_yarn_2:
            return ["--skip-builds" if word == "--mode=skip-build" else word for word in command]
        # Before npm 11, a linked folder's `prepare` runs all the same. This shell does nothing.
        if self.manager is managers.NPM and "--ignore-scripts" in command:
            return [
                *command,
                f"--script-shell={shutil.which('true', path=os.defpath) or shutil.which('true')}",
            ]
        return command

    @functools.cached_property
    def _is_yarn_2(self) -> bool:
        if self.manager is not managers.BERRY:
            return False
        written = re.search(r"__metadata:\s+version: (\d+)", self.project.lock_text[:1000])
        if written and int(written[1]) > _LAST_YARN_2_LOCKFILE:
            return False
        return bool(re.search(r"(?m)^2\.\d", ask(["yarn", "--version"], self.project).output))

    def has_failed(self, result: process.Finished) -> bool:
        return result.status != 0 or _GAVE_UP in result.output

    def is_unreachable(self, result: process.Finished) -> bool:
        return _GAVE_UP in result.output or bool(re.search(_UNREACHABLE, result.output))

    def hooks_are_missing(self) -> bool:
        """For a `prepare` that hides husky's complaint."""
        path = self.project.path
        if self.manager is not managers.NPM or os.environ.get("HUSKY") == "0":
            return False
        prepare = str(package_json.scripts(path).get("prepare"))
        if not re.match(r"husky( install)? *[12]?>", prepare):
            return False
        could_run = (path / ".git").exists() and (path / "node_modules/husky").is_dir()
        if not could_run or settings.ignores_scripts(self.project):
            return False
        return not (path / ".husky/_").is_dir()

    def own_scripts_command(self) -> Sequence[str]:
        if self.manager is managers.NPM:
            return self.manager.replay
        for name in ("prepare", "postinstall"):
            if name in package_json.scripts(self.project.path):
                return [self.manager.program, "run", name]
        return ()
