"""What a program writes: by its row in the table, by the name of its task, or by options that many share."""

import os
import re

from wtsafe.agents.shell import find
from wtsafe.agents.shell.command import Arguments, Command, resolve
from wtsafe.agents.shell.program_table import ALL, NO_VERB, NODE_FOLDER, NODE_VALUED, PROGRAMS, Use
from wtsafe.agents.shell.syntax import UNKNOWN

_NEVER_WRITES = ("--help", "--version", "--dry-run", "--dryrun")

# A script, task or target whose name has one of these words is taken to write where it runs.
_WRITING_TASKS = {
    *("bootstrap", "build", "bump", "bundle", "clean", "codegen", "compile", "deps", "distclean"),
    *("fix", "fmt", "format", "gen", "generate", "install", "prepare", "prettier", "release", "setup"),
    *("autofix", "dedupe", "extract", "g", "rebuild", "regen", "regenerate", "reinstall", "spotless"),
    *("tidy", "update", "upgrade"),
}
# These count only as a task's whole name: `make dist` writes, and `serve:dist` doesn't.
_PRODUCTS = ("all", "changelog", "dist", "package", "proto", "vendor")
_READING_TASKS = {"check", "dry", "help", "list", "status", "test", "verify"}
_WRITING_FLAGS = ("--fix", "--write", "-u", "--update", "--updateSnapshot", "--update-snapshots")

_USES = {name: uses for names, uses in PROGRAMS.items() for name in names.split()}

# Programs that run a project's named tasks: their options for the folder, and their others with a value.
_TASK_RUNNERS = {
    "make gmake": ("-C --directory", "-f --file -I"),
    "just task rake turbo nx gradle gradlew mvn mvnw": ("-d --dir --working-directory --cwd", "-f --filter"),
    "poe invoke inv mise hatch pdm pixi rye deno composer": ("-C --cd --cwd", "-c -f"),
    "tox nox": ("", "-c -f"),
    "npm pnpm yarn bun": (NODE_FOLDER, NODE_VALUED),
}
_RUNNERS = {name: options for names, options in _TASK_RUNNERS.items() for name in names.split()}
_SCRIPT_ENDINGS = (".sh", ".py", ".js", ".mjs", ".ts")
_INTERPRETERS = ("sh", "bash", "zsh", "python", "python3", "node", "tsx")

# For a program that has no row: options that say "change these files", and options that name an output.
_FIXING = (
    "--fix",
    "--write",
    "--in-place",
    "--inplace",
    "-in-place",
    "--autofix",
    "--reformat",
    "--update-snapshots",
)
# The same for the verb of a package's command, or a part of it, as in `migration:generate`.
_GENERATING = {
    *("add", "build", "codegen", "create", "fix", "fmt", "format", "g", "gen", "generate"),
    *("bump", "codemod", "deduplicate", "extract", "init", "make", "migrate", "new", "scaffold", "update"),
    "upgrade",
}
_NAMING_OUTPUT = (
    *("-o", "-out", "-destination", "--out", "--output", "--outfile", "--out-file", "--output-file"),
    *("--outdir", "--outDir", "--out-dir", "--output-dir", "--output-directory"),
)
# To these, such options are only text, or are for another machine.
_ONLY_PASS_WORDS = {
    *("ag", "echo", "egrep", "export", "find", "grep", "man", "print", "printf", "rg", "test"),
    *("[", "ack", "fgrep", "join", "ls", "nm", "od", "strings", "zgrep"),
    *("bash", "eval", "sh", "ssh", "tmux", "watch", "zsh"),
}


def is_known(name: str) -> bool:
    return name in _USES


def written(command: Command) -> list[str]:
    """The files and folders that the program writes, spelt from the command's folder."""
    if any(word in _NEVER_WRITES for word in command.words):
        return []
    if command.name == "cargo" and "CARGO_TARGET_DIR" in command.env:
        command = command._replace(words=[*command.words, "--target-dir", command.env["CARGO_TARGET_DIR"]])
    if environment := _python_environment(command):
        return [environment]
    for use in _USES.get(command.name, ()):
        if paths := _written_by(use, command):
            return paths
    return _written_by_task(command) or _written_by_script(command)


def guessed(command: Command) -> list[str]:
    """What a program without a row writes, going by options such as `--fix` and `--out-dir`."""
    name, words = command.name, list(command.words[1:])
    if name in _USES or name in _RUNNERS or name in _ONLY_PASS_WORDS:
        return []
    if any(word in (*_NEVER_WRITES, "--check") for word in words):
        return []
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("-") else [word])]
    # `--output json` names a format.
    pairs = list(zip(["", *words], words, strict=False))
    outputs = [word for option, word in pairs if option in _NAMING_OUTPUT and _looks_like_path(word)]
    if outputs:
        return outputs
    if not any(word in _FIXING for word in words):
        return ["."] if _generates_here(command, words) else []
    operands = [word for option, word in pairs if option in _FIXING or not option.startswith("-")]
    if name in _INTERPRETERS:
        operands = operands[1:]
    return [word for word in operands if "/" in word or UNKNOWN in word] or ["."]


def _generates_here(command: Command, words: list[str]) -> bool:
    # In any other program, such as `ls`, the word may be a file's name.
    if not command.from_package and "node_modules/.bin/" not in "".join(command.words[:1]):
        return False
    if any(word.startswith(("/", "..", UNKNOWN)) for word in words):
        return False
    verb = "".join(word for word in words[:1] if not word.startswith("-"))
    parts = set(re.split("[:-]", f"{command.name}:{verb}"))
    return bool(parts & _GENERATING) and not (parts | set(words)) & _READING_TASKS


def _looks_like_path(word: str) -> bool:
    is_other_text = word.startswith("-") or any(mark in word for mark in ":={")
    return not is_other_text and ("/" in word or "." in word)


def _written_by(use: Use, command: Command) -> list[str]:
    words = [word for word in command.words[1:] if not word.startswith("+")]  # cargo +nightly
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
    elif use.operands == ALL and operands:
        paths = [each for operand in operands for each in find.with_checkouts_below(command.cwd, operand)]
    elif use.operands and operands[use.operands]:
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
    arguments = Arguments(command.words, ("--python", "-p"))
    if arguments.has("-t", "--target", "--prefix", "--system"):
        return ""
    python = arguments.get("--python", "-p") or ""
    if "/" in python:
        # Its folder, since the program itself is a link to the system's.
        return os.path.dirname(python) if "/bin/" in python else python
    if "/" in command.words[0]:
        return os.path.dirname(command.words[0])
    return command.env.get("VIRTUAL_ENV", "")


def _written_by_task(command: Command) -> list[str]:
    if command.name not in _RUNNERS:
        return []
    folder, valued = _RUNNERS[command.name]
    arguments = Arguments(command.words[1:], f"{folder} {valued}".split())
    if arguments.has("-n", "--just-print", "-q", "--list", "-l", "-g", "--global", "-v", "-h"):
        return []
    if "--check" in command.words:
        return []
    tasks = [word for word in arguments.operands if "=" not in word and not word.isdigit()]
    if tasks[:1] == ["workspace"]:  # yarn workspace NAME TASK
        tasks = tasks[2:]
    if command.name in ("make", "gmake"):
        tasks = tasks or ["all"]
    elif tasks[:1] in (["run"], ["run-script"], ["task"]):
        tasks = tasks[1:2]
    elif command.name == "npm":
        tasks = [task for task in tasks[:1] if task in ("test", "t")]
    elif command.name in _USES and command.name not in ("pnpm", "yarn", "bun"):
        tasks = []  # its own verbs are in its row
    else:
        tasks = tasks[:1]
    asked_to_write = tasks and any(word in _WRITING_FLAGS for word in command.words)
    if asked_to_write or any(map(_is_writing_task, tasks)):
        where = arguments.get(*folder.split()) or "."
        # A formatter's task passes its operands on. A build's may only be read.
        formats = asked_to_write or any(word in task for task in tasks for word in ("fix", "fmt", "format"))
        passed_on = Arguments(arguments.after_dashes, ("--config", "-c", "--ignore-path")).operands
        return [where, *(os.path.join(where, word) for word in passed_on if formats)]
    return []


def _written_by_script(command: Command) -> list[str]:
    """A project's own script, such as `scripts/build.sh`, goes by its name as a task does."""
    words = command.words[1:] if command.name in _INTERPRETERS else command.words
    if not words or not words[0].endswith(_SCRIPT_ENDINGS):
        return []
    script = os.path.basename(words[0])
    if script in _USES and command.name != script:
        return written(command._replace(words=words))
    # One that is given operands may be told to write elsewhere, and one from elsewhere is not the project's.
    path = resolve(command.cwd, words[0])
    has_operands = any("/" in word or not word.startswith("--") for word in words[1:])
    if has_operands or "--check" in words:
        return []
    if not path or not os.path.normpath(path).startswith(f"{command.cwd}/"):
        return []
    return ["."] if _is_writing_task(script) else []


def _is_writing_task(name: str) -> bool:
    words = {word.lower() for word in re.findall("[A-Za-z][a-z]*", name)}  # lint:fix, spotlessApply
    if os.path.splitext(name)[0] in _PRODUCTS:
        return True
    if "update" in words:  # test:update
        words.discard("test")
    return bool(words & _WRITING_TASKS) and not words & _READING_TASKS
