"""Managers that wtsafe doesn't run. It keeps their variables off other checkouts, and says what to set up."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wtsafe.deps.ecosystems.no_install import NoInstall
from wtsafe.progress import Reporter

LOCKFILES = {
    "Gemfile.lock": "Bundler",
    "Pipfile.lock": "Pipenv",
    "Podfile.lock": "CocoaPods",
    "composer.lock": "Composer",
    "deno.lock": "Deno",
    "mix.lock": "Mix",
    "pdm.lock": "PDM",
    "pixi.lock": "Pixi",
}

# These fetch what they need as they build.
_BUILD_FILES = {"pom.xml": "Maven", "build.gradle": "Gradle", "build.gradle.kts": "Gradle"}
_MANAGERS = LOCKFILES | _BUILD_FILES
SIGNS = frozenset(_MANAGERS)
_SETUP = {
    "Bundler": "bundle config set --local path vendor/bundle && bundle install",
    "CocoaPods": "pod install",
    "Composer": "composer install",
    "Deno": "deno install --frozen",
    "Gradle": "./gradlew testClasses",
    "Maven": "mvn test-compile",
    "Mix": "mix deps.get",
    "PDM": "pdm sync",
    "Pipenv": "pipenv sync --dev",
    "Pixi": "pixi install --locked",
}
_SHARED_BY_TREES = {
    "Gradle": "`publishToMavenLocal` overwrites one copy for all trees.",
    "Maven": "`mvn install` overwrites one SNAPSHOT for all trees, unless [trees.env] has "
    'MAVEN_ARGS = "-Dmaven.repo.local=${WTSAFE_TREE}/.m2".',
}


class Unhandled(NoInstall):
    build_files = tuple(_BUILD_FILES)
    local_settings = (
        *(".bundle/config", ".ruby-version", "auth.json", ".php-version"),
        *(".mvn/maven.config", ".mvn/settings.xml", "gradle.properties", ".java-version", ".sdkmanrc"),
        *(".tool-versions", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml"),
    )
    source_variables = (
        *(
            "BUNDLE_GEMFILE",
            "BUNDLE_PATH",
            "BUNDLE_BIN",
            "BUNDLE_APP_CONFIG",
            "GEM_HOME",
            "GEM_PATH",
            "RUBYLIB",
        ),
        *("COMPOSER", "COMPOSER_VENDOR_DIR", "COMPOSER_BIN_DIR"),
        *("CLASSPATH", "MAVEN_BASEDIR", "MAVEN_PROJECTBASEDIR", "GRADLE_USER_HOME"),
        *("PIPENV_PIPFILE", "PDM_PROJECT", "PIXI_PROJECT_MANIFEST"),
        *("MIX_EXS", "MIX_BUILD_PATH", "MIX_BUILD_ROOT", "MIX_DEPS_PATH"),
    )
    option_variables = ("RUBYOPT", "MAVEN_ARGS", "MAVEN_OPTS", "GRADLE_OPTS", "JAVA_TOOL_OPTIONS")

    def is_command_folder(self, path: Path) -> bool:
        return path.match("vendor/bin")


class SetupAdvice(NamedTuple):
    manager: str
    text: str
    needed: bool  # without it, the tree has no dependencies


def setup_advice(source: str, setup: Sequence[str]) -> SetupAdvice | None:
    """For a file of `SIGNS`, by its path from the top. None if one of these set-up commands runs its manager."""
    folder, name = posixpath.split(source)
    manager = _MANAGERS[name]
    command = _SETUP[manager]
    program = command.split()[0].removeprefix("./").removesuffix("w")
    if any(re.search(rf"\b{program}w?\b", line) for line in setup):
        return None
    if folder:
        command = f"cd {shlex.quote(folder)} && {command}"
    text = f"wtsafe can't install with {manager} ({source}). Put `{command}` in `trees.setup`."
    if hazard := _SHARED_BY_TREES.get(manager):
        text += f" {hazard}"
    return SetupAdvice(manager, text, needed=name in LOCKFILES)


def warn(manager: str, source: str, report: Reporter) -> None:
    report.warn(f"wtsafe can't install with {manager} ({source}). Put its install command in `trees.setup`.")
