"""Package managers, formatters, generators and archivers: when each one writes, and where.

To teach the hook another program, add a row to `PROGRAMS`. Each field holds words, separated by spaces.
"""

import os
from typing import NamedTuple

from wtsafe.agents.shell.command import Arguments, Command, resolve

NO_VERB = "-"  # among a row's verbs: the program run with none


class Use(NamedTuple):
    """One way in which a program writes. Unless its words say otherwise, it writes in its current folder."""

    verbs: str = ""  # it needs one of these as its first operands; `mod:tidy` is two
    needs: str = ""  # it needs one of these options
    unless: str = ""  # with one of these options, it writes nothing there
    folder: str = ""  # options that change its current folder
    output: str = ""  # options that name what it writes
    operands: slice | None = None  # the operands after the verb that name what it writes
    valued: str = ""  # its other options that take a value


_ALL, _FIRST, _LAST = slice(None), slice(1), slice(-1, None)
_NEVER_WRITES = ("--help", "--version", "--dry-run", "--dryrun")

# A script, task or target whose name has one of these words is taken to write where it runs.
_WRITING_TASKS = {
    *("all", "bootstrap", "build", "bump", "bundle", "clean", "codegen", "compile", "deps", "distclean"),
    *("fix", "fmt", "format", "gen", "generate", "install", "prepare", "prettier", "release", "setup"),
}
_READING_TASKS = {"check", "dry", "help", "list", "test", "verify"}
_WRITING_FLAGS = ("--fix", "--write", "-u", "--update", "--updateSnapshot", "--update-snapshots")

_NODE_FOLDER = "--prefix -C --dir --cwd"
_NODE_VALUED = "--workspace --filter -F --registry --loglevel --cache"
_NODE = Use(
    verbs="install i in ci clean-install add remove rm r un uninstall update up upgrade dedupe prune "
    "rebuild link unlink init create import patch-commit shrinkwrap pkg:set pkg:delete pkg:fix audit:fix "
    "set:version version:patch version:minor version:major version:prerelease version:NUMBER",
    unless="-g --global --location -h",
    folder=_NODE_FOLDER,
    valued=_NODE_VALUED,
)
_NODE_PACK = Use("pack", folder=_NODE_FOLDER, output="--pack-destination --out")
_PIP_VALUED = "-r --requirement -e --editable -c -i --index-url"
_PYTHON_FOLDER = "-C --directory --project -P -p"
_CHECKS = "--check --diff"
_CONFIG = "--config -c --ignore-path --ext --exclude --ignore-pattern"
_IN_PLACE = Use(needs="-i --in-place", operands=_ALL)
_GO_STYLE = Use(needs="-w", operands=_ALL, valued="-i -r -local")
_SNAPSHOTS = Use(needs="-u --update --updateSnapshot --update-snapshots --snapshot-update", folder="--root")
_COMPRESSOR = Use(unless="-c --stdout -l --list -t --test", operands=_ALL, output="-o")

PROGRAMS: dict[str, tuple[Use, ...]] = {
    # Package managers
    "npm": (_NODE._replace(valued=f"{_NODE_VALUED} -w"), _NODE_PACK),
    "pnpm": (_NODE, _NODE_PACK),
    "bun": (_NODE,),
    "yarn": (_NODE._replace(verbs=f"{_NODE.verbs} {NO_VERB}", unless="-v -h"), _NODE_PACK),
    "npm-check-updates ncu": (Use(needs="-u --upgrade", folder="--cwd"),),
    "corepack": (Use("use up"),),
    "uv": (
        Use("add remove sync lock version:NUMBER", unless="--check --script", folder="--directory --project"),
        Use("version", needs="--bump", folder="--directory --project"),
        Use("venv init", folder="--directory --project", operands=_FIRST, valued="-p --python --name"),
        Use("build", folder="--directory --project", output="-o --out-dir"),
        Use("export pip:compile", needs="-o --output-file", output="-o --output-file"),
        Use(
            "pip:install pip:uninstall pip:sync",
            unless="--system",
            folder="--directory",
            output="--target --prefix --python -p",
        ),
    ),
    "pip pip3": (
        Use("install", needs="-e --editable -r --requirement -t --target", unless="--user",
            output="-t --target --prefix", valued=_PIP_VALUED),
    ),
    "pip-compile": (Use(output="-o --output-file"),),
    "poetry pdm pipenv rye pixi": (
        Use("add remove install uninstall update lock sync init build version:patch version:minor "
            "version:major version:NUMBER", unless="--check", folder=_PYTHON_FOLDER),
    ),
    "venv virtualenv": (Use(operands=_ALL, valued="-p --python --prompt"),),
    "cargo": (
        Use("add remove rm update fmt fix clean generate-lockfile vendor", unless="--check",
            folder="-C", output="--manifest-path"),
        Use("init new", operands=_FIRST, valued="--name --edition --vcs"),
        Use("clippy", needs="--fix", output="--manifest-path"),
    ),
    "go": (Use("get generate fmt fix mod:tidy mod:init mod:edit mod:vendor work:init work:use", folder="-C"),),
    "bundle": (Use(f"install add remove update lock {NO_VERB}", unless="-v"),),
    "composer": (Use("install require remove update dump-autoload", folder="-d --working-dir"),),
    "deno": (Use("add remove fmt", unless="--check"),),
    "dotnet": (Use("add remove format restore new", unless="--verify-no-changes", output="-o --output"),),
    "mix": (Use("format deps.get deps.update", unless="--check-formatted"),),
    "pod": (Use("install update"),),
    "dart flutter": (Use("format pub:get pub:add pub:remove pub:upgrade"),),
    # Formatters and linters that fix
    "prettier": (Use(needs="--write -w", operands=_ALL, valued=f"{_CONFIG} --log-level --parser --plugin"),),
    "eslint oxlint stylelint markdownlint markdownlint-cli2 standard xo": (
        Use(needs="--fix", operands=_ALL, valued=f"{_CONFIG} --rule --max-warnings -f --format"),
    ),
    "biome": (Use("format check lint", needs="--write --fix --apply --apply-unsafe", operands=_ALL),),
    "dprint taplo": (Use("fmt format", unless=_CHECKS, operands=_ALL),),
    "black isort rustfmt stylua mdformat pyupgrade": (
        Use(unless=f"{_CHECKS} --check-only -c --code", operands=_ALL,
            valued="-l --line-length --config --profile --exclude -t --target-version --edition"),
    ),
    "ruff": (
        Use("format", unless=_CHECKS, operands=_ALL, valued="--config --line-length --exclude"),
        Use("check", needs="--fix --fix-only --add-noqa", unless="--diff", operands=_ALL,
            valued="--config --select --ignore --extend-select --exclude"),
    ),
    "autopep8 autoflake yapf clang-format docformatter": (_IN_PLACE,),
    "gofmt goimports gofumpt shfmt codespell typos": (_GO_STYLE,),
    "golangci-lint": (Use("run", needs="--fix"), Use("fmt", unless="--diff")),
    "rubocop": (Use(needs="-a -A --autocorrect --autocorrect-all --auto-correct", operands=_ALL),),
    "terraform tofu": (Use("fmt init", unless="-check", folder="-chdir"),),
    "pre-commit": (Use("run autoupdate"),),
    "dos2unix unix2dos": (Use(unless="-i --info", operands=_ALL),),
    "yq": (Use(needs="-i --inplace", operands=_LAST),),
    "sd": (Use(unless="-p --preview", operands=slice(2, None)),),
    "rename": (Use(unless="-n", operands=_LAST),),
    "ast-grep sg": (Use(needs="-U --update-all"),),
    "jscodeshift": (Use(unless="-d --dry", operands=_ALL, valued="-t --transform"),),
    # Generators and builds
    "tsc": (
        Use(unless="--noEmit -v -h --showConfig --listFilesOnly", output="--outDir --outFile -p --project"),
    ),
    "vite next nuxt astro ng parcel mkdocs": (
        Use("build generate g add", output="--outDir --dist-dir -d --site-dir"),
    ),
    "webpack tsup": (Use(output="--output-path -o --out-dir -d"),),
    "esbuild babel swc rollup tailwindcss openapi-typescript openapi-generator-cli pandoc gcc cc g++ clang": (
        Use(needs="-o --outfile --outdir --out-dir --out-file --output",
            output="-o --outfile --outdir --out-dir --out-file --output"),
    ),
    "protoc": tuple(
        Use(needs=f"--{language}_out", output=f"--{language}_out")
        for language in ("python", "go", "js", "ts", "java", "cpp")
    ),
    "prisma drizzle-kit buf sqlc": (Use("generate format init migrate:dev db:pull", output="--schema -o"),),
    "graphql-codegen": (Use(unless="--check"),),
    "alembic": (Use("revision init"),),
    "manage.py django-admin": (Use("makemigrations startapp collectstatic", unless="--check"),),
    "rails": (Use("generate g destroy"),),
    "changeset shadcn storybook playwright": (Use("add init version"),),
    "jest vitest pytest": (_SNAPSHOTS,),
    "cmake": (Use(needs="-B --build", output="-B --build"),),
    # Archivers and downloads
    "unzip": (Use(unless="-l -p -t -v -Z -c", output="-d"),),
    "zip": (Use(unless="-sf", operands=_FIRST, valued="-x -i"),),
    "7z 7za": (Use("x e", output="-o"), Use("a", operands=_FIRST)),
    "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd": (_COMPRESSOR,),
    "cpio": (Use(needs="-i --extract", unless="-t", folder="-D"),),
    "wget": (Use(unless="--spider", output="-O --output-document -P --directory-prefix"),),
    "scp": (Use(operands=_LAST, valued="-i -P -o -F"),),
    "sort": (Use(needs="-o --output", output="-o --output", valued="-k -t"),),
    "rimraf trash": (Use(operands=_ALL),),
}  # fmt: skip
_USES = {name: uses for names, uses in PROGRAMS.items() for name in names.split()}

# Programs that run a project's named tasks: their options for the folder, and their others with a value.
_TASK_RUNNERS = {
    "make gmake": ("-C --directory", "-f --file -I"),
    "just task rake turbo nx gradle gradlew mvn mvnw": ("-d --dir --working-directory --cwd", "-f --filter"),
    "npm pnpm yarn bun": (_NODE_FOLDER, _NODE_VALUED),
}
_RUNNERS = {name: options for names, options in _TASK_RUNNERS.items() for name in names.split()}
_SCRIPT_ENDINGS = (".sh", ".py", ".js", ".mjs", ".ts")
_INTERPRETERS = ("sh", "bash", "zsh", "python", "python3", "node", "tsx")


def is_known(name: str) -> bool:
    return name in _USES


def written(command: Command) -> list[str]:
    """The files and folders that the program writes, spelt from the command's folder."""
    if any(word in _NEVER_WRITES for word in command.words):
        return []
    if environment := _python_environment(command):
        return [environment]
    for use in _USES.get(command.name, ()):
        if paths := _written_by(use, command):
            return paths
    return _written_by_task(command) or _written_by_script(command)


def _written_by(use: Use, command: Command) -> list[str]:
    words = list(command.words[1:])
    arguments = Arguments(words, f"{use.folder} {use.output} {use.valued}".split())
    # Some programs spell a long option with one dash.
    given = {*arguments.options, *words}
    if given.intersection(use.unless.split()):
        return []
    if use.needs and not given.intersection(use.needs.split()):
        return []
    operands = _after_verb(use.verbs, arguments.operands)
    if operands is None:
        return []
    if output := arguments.get(*use.output.split()):
        paths = [output]
    elif use.operands and operands:
        paths = operands[use.operands]
    elif use.operands and (command.stdin or not (use.verbs or use.needs)):
        paths = []  # it is a filter
    else:
        paths = ["."]
    folder = arguments.get(*use.folder.split()) or ""
    # `-` is the standard output, and `host:path` another machine.
    return [os.path.join(folder, path) for path in paths if path != "-" and ":" not in path.partition("/")[0]]


def _after_verb(verbs: str, operands: list[str]) -> list[str] | None:
    """The operands that follow one of these verbs. None if the command has another verb."""
    if not verbs:
        return operands
    if operands[:1] == ["workspace"]:  # yarn workspace NAME VERB
        operands = operands[2:]
    spelt = ["NUMBER" if word.lstrip("v")[:1].isdigit() else word for word in operands[:2]] or [NO_VERB]
    for length in (1, 2):
        if ":".join(spelt[:length]) in verbs.split():
            return operands[length:]
    return None


def _python_environment(command: Command) -> str:
    """The virtual environment that pip changes, where the script shows which."""
    is_pip = command.name in ("pip", "pip3") or list(command.words[:2]) == ["uv", "pip"]
    if not is_pip or not {"install", "uninstall", "sync"}.intersection(command.words):
        return ""
    if Arguments(command.words).has("-t", "--target", "--prefix", "--python", "--system"):
        return ""
    if "/" in command.words[0]:
        return os.path.dirname(command.words[0])
    return command.env.get("VIRTUAL_ENV", "")


def _written_by_task(command: Command) -> list[str]:
    if command.name not in _RUNNERS:
        return []
    folder, valued = _RUNNERS[command.name]
    arguments = Arguments(command.words[1:], f"{folder} {valued}".split())
    if arguments.has("-n", "--just-print", "-q", "--list", "-l", "-g", "--global", "-v", "-h", "--check"):
        return []
    tasks = [word for word in arguments.operands if "=" not in word and not word.isdigit()]
    if command.name in ("make", "gmake"):
        tasks = tasks or ["all"]
    elif tasks[:1] in (["run"], ["run-script"]):
        tasks = tasks[1:2]
    elif command.name == "npm":
        tasks = [task for task in tasks[:1] if task in ("test", "t")]
    else:
        tasks = tasks[:1]
    asked_to_write = tasks and any(word in _WRITING_FLAGS for word in command.words)
    if asked_to_write or any(map(_is_writing_task, tasks)):
        return [arguments.get(*folder.split()) or "."]
    return []


def _written_by_script(command: Command) -> list[str]:
    """A project's own script, such as `scripts/build.sh`, goes by its name as a task does."""
    words = command.words[1:] if command.name in _INTERPRETERS else command.words
    if not words or not words[0].endswith(_SCRIPT_ENDINGS):
        return []
    script = os.path.basename(words[0])
    if script in _USES and command.name != script:
        return written(command._replace(words=words))
    # One that is given arguments may be told to write elsewhere, and one from elsewhere is not the project's.
    path = resolve(command.cwd, words[0])
    if len(words) > 1 or not path or not os.path.normpath(path).startswith(f"{command.cwd}/"):
        return []
    return ["."] if _is_writing_task(script) else []


def _is_writing_task(name: str) -> bool:
    words = set("".join(letter if letter.isalpha() else " " for letter in name).split())
    if "all" in words and len(words) > 1:  # lint:all
        words.remove("all")
    return bool(words & _WRITING_TASKS) and not words & _READING_TASKS
