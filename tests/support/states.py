"""Random states of a checkout, and a fingerprint that tells whether one came back."""

import os
import stat
from pathlib import Path

from tests.support.macos import LATIN
from tests.support.repos import Repo, run
from wtsafe import create

NAMES = [
    *("a.txt", "b.txt", "src/c.py", "src/deep/d.py", "win.bat", "with space.txt", "naïve/été.txt"),
    *("-dash", ":colon", "star*", 'quo"te', "back\\slash", "new\nline", "tab\t", LATIN),
]
BASE = {
    ".gitignore": "node_modules/\n.env*\n*.db\nbuild/\n",
    ".gitattributes": "*.txt text=auto\n*.bat eol=crlf\n",
    **{name: f"line {number}\nend\n" for number, name in enumerate(NAMES[::2])},
}
IGNORED = [".env", "src/.env.local", "notes.db", "build/out/x.js"]


def new_tree(repo, branch="work", **options):
    return Repo(create(branch, repo=repo, **{"deps": "none", "guard": False, "fetch": False, **options}).path)


def scramble(checkout, chance, *, steps=14, ignored=True, hidden=True, folders=True):
    """Make staged, unstaged, untracked and ignored changes of every kind."""

    def git(*args):
        checkout.try_git("--literal-pathspecs", *args)

    for _ in range(steps):
        name = chance.choice(NAMES)
        path = checkout / name
        move = chance.choice(["write"] * 4 + ["stage"] * 3 + ["delete", "link", "mode", "folder", "other"])
        if move in ("write", "stage"):
            _clear(path)
            path.write_bytes(_content(chance))
            if move == "stage":
                git("add", *chance.choice([[], [], ["-N"]]), "--", name)
                if chance.random() < 0.4:
                    path.write_bytes(_content(chance))
        elif move == "delete":
            _clear(path)
            if chance.random() < 0.5:
                git("rm", "-q", "--cached", "--", name)
        elif move == "link":
            _clear(path)
            path.symlink_to(chance.choice(["a.txt", "nowhere", "src", "odd\nname"]))
        elif move == "mode" and path.is_file() and not path.is_symlink():
            path.chmod(chance.choice([0o755, 0o600, 0o700, 0o664, 0o444]))
        elif move == "folder":
            _clear(path)
            checkout.write({f"{name}/inside": _content(chance)})
        elif hidden and path.is_file() and not path.is_symlink():
            git("update-index", chance.choice(["--assume-unchanged", "--skip-worktree"]), "--", name)
            _clear(path)
            path.write_bytes(_content(chance))
    for name in chance.sample(IGNORED, chance.randrange(4)) if ignored else ():
        checkout.write({name: b"secret " + _content(chance)})
        (checkout / name).chmod(0o600)
    if folders and chance.random() < 0.5:
        (checkout / "empty/nest").mkdir(parents=True, exist_ok=True)
        (checkout / "empty").chmod(0o700)
    checkout.write({"new.txt": _content(chance)})


def fingerprint(checkout, *, folders=True, skip=()):
    """Every file's bytes and mode, the index with its flags, and HEAD."""
    return {
        "files": listing(checkout, folders=folders, skip=skip),
        "index": checkout.git("ls-files", "--stage", "-v", "-z"),
        "staged": checkout.git("diff", "--cached", "--raw", "-z"),
        "head": checkout.try_git("rev-parse", "-q", "--verify", "HEAD").stdout,
    }


def listing(top, *, folders=True, skip=()):
    found = {}
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        for path in (Path(folder, name) for name in subfolders + names if name != ".git"):
            name, mode = str(path.relative_to(top)), path.lstat().st_mode
            if name in skip:
                continue
            if stat.S_ISLNK(mode):
                found[name] = os.readlink(path)
            elif stat.S_ISREG(mode):
                found[name] = (oct(mode), path.read_bytes())
            elif folders:
                found[name] = oct(mode)
    return found


def prune(repo):
    """Have git throw away all that it may."""
    repo.git("gc", "-q", "--prune=now")


def in_objects(repo, text):
    """Whether any git object, reachable or not, holds `text`."""
    return text in repo.git("cat-file", "--batch-all-objects", "--batch")


def age(tree, seconds=7200):
    """Make a tree look untouched for this long."""
    when = (tree / ".git").stat().st_mtime - seconds
    admin = Path(tree.git("rev-parse", "--absolute-git-dir"))
    for top in (tree.path, admin):
        for path in (top, *top.rglob("*")):
            os.utime(path, (when, when), follow_symlinks=False)


def _content(chance):
    word = chance.randbytes(4).hex().encode()
    return chance.choice(
        [word + b"\n", word + b"\r\nend\r\n", b"\0" + chance.randbytes(300), b"", word + b"\r\nx\n"]
    )


def _clear(path):
    if path.is_dir() and not path.is_symlink():
        run("rm", "-r", "--", path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
