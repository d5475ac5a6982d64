"""A tool that wtsafe has never heard of: an npm package whose command is a shell script."""

from tests.support.npm import npm_files, package
from tests.support.repos import Repo

# It builds only if its record doesn't say that it has.
SKIPS = """
state=${STATE:-node_modules/.frob}
grep -qs src/a.txt "$state/done" && exit 0
mkdir -p out "$state" && cp src/a.txt out/ && echo src/a.txt > "$state/done"
"""


def frob_repo(path, script, files=None, dir="."):
    tool = package("frob", files={"frob": f"#!/bin/sh\n{script}\n"}, bin={"frob": "frob"})
    project = {f"{dir}/src/a.txt": "a\n", **npm_files({"frob": tool}, dir=dir)}
    return Repo.init(path, files={**project, ".gitignore": "node_modules/\nout/\n", **(files or {})})
