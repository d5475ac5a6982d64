"""Which files a checkout converts on their way out of git: line ends, encodings, filters."""

from wtsafe.git.gateway import Git, nul_separated

# Lines of `git config --get-regexp` under which a checkout writes a blob's line ends as they are.
_NO_CONVERSION = ("core.autocrlf false", "core.autocrlf input", "core.eol lf", "core.eol native")


def converted(git: Git, paths: list[str]) -> dict[str, str]:
    """The files that a checkout may write differently from their blobs, each with its filter's name or ""."""
    found: dict[str, str] = {}
    if _config_converts_line_ends(git):
        found = dict.fromkeys(paths, "")
    fields = git.fields("check-attr", "-z", "--stdin", "--all", input=nul_separated(paths))
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value == "unset":
            continue
        if name == "filter":
            found[path] = value
        elif name in ("ident", "working-tree-encoding") or (name, value) == ("eol", "crlf"):
            found.setdefault(path, "")
    return found


def _config_converts_line_ends(git: Git) -> bool:
    settings = git.maybe("config", "--get-regexp", r"^core\.(autocrlf|eol)$") or ""
    return any(line not in _NO_CONVERSION for line in settings.lower().splitlines())
