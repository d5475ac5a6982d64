"""Scratch repositories, driven with the real git."""

import os
import shutil
import subprocess
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"


def run(*command, cwd=None, check=True, env=None, input=None):
    """Run a command; `env` is added to the test's environment."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        input=input or "",
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    assert not check or done.returncode == 0, (
        f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


class Repo:
    """Any checkout: a shared one or a tree. It can stand wherever a path does."""

    def __init__(self, path):
        self.path = Path(path)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name):
        return self.path / name

    @classmethod
    def init(cls, path, *options, files=None):
        run("git", "init", "-q", *options, path)
        repo = cls(path)
        repo.commit(files or {"README.md": "shop\n", ".gitignore": "node_modules/\n.env*\n"}, "first")
        return repo

    @classmethod
    def from_fixture(cls, name, path):
        shutil.copytree(FIXTURES / name, path)
        run("git", "init", "-q", path)
        repo = cls(path)
        repo.commit({}, "first")
        return repo

    def git(self, *args, **options):
        return run("git", *args, cwd=self.path, **options).stdout.rstrip("\n")

    def try_git(self, *args, **options):
        return run("git", *args, cwd=self.path, check=False, **options)

    def wtsafe(self, *args, **options):
        """Run the installed command here."""
        return run("wtsafe", *args, cwd=self.path, **options)

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="change"):
        """Write the files and commit everything, past any hook. Returns the commit."""
        self.write(files)
        self.git("add", "-A")
        self.git(
            "-c", "core.hooksPath=/dev/null", "commit", "-q", "--allow-empty", "-m", message, env=_OVERRIDE
        )
        return self.head()

    def configure(self, text):
        """Write an untracked, ignored `.wtsafe.toml`."""
        self.write({".wtsafe.toml": text})
        exclude = self.path / self.git("rev-parse", "--git-path", "info/exclude")
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a") as stream:
            stream.write("/.wtsafe.toml\n")

    def head(self, revision="HEAD"):
        return self.git("rev-parse", "--verify", revision)

    def branch(self):
        return self.git("branch", "--show-current")

    def status(self):
        return self.git("status", "--porcelain", "--untracked-files=all")

    def worktrees(self):
        """The paths of the linked worktrees, by git's own account."""
        lines = self.git("worktree", "list", "--porcelain", "-z").split("\0")
        return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")][1:]


_OVERRIDE = {"WTSAFE_ALLOW_SHARED_COMMIT": "1"}


def clone_with_origin(path, files=None):
    seed = Repo.init(path.with_name(f"{path.name}-seed"), files=files)
    origin = path.with_name("origin.git")
    run("git", "clone", "-q", "--bare", seed, origin)
    shutil.rmtree(seed.path)
    return clone_of(origin, path)


def clone_of(origin, path, *options):
    run("git", "clone", "-q", *options, origin, path)
    return Repo(path)
