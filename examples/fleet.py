"""Eight workers go from create to land to gc, on a small npm project in a temporary folder.

Run it with the Python that has wtsafe installed. A real orchestrator would start an agent in `work`.
"""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import wtsafe

UNITS = {
    "second": 1e3,
    "minute": 6e4,
    "hour": 36e5,
    "day": 864e5,
    "week": 6048e5,
    "s": 1e3,
    "m": 6e4,
    "h": 36e5,
}


def make_project(folder):
    folder.mkdir()
    manifest = {"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"ms": "2.1.3"}}
    (folder / "package.json").write_text(json.dumps(manifest))
    (folder / ".gitignore").write_text("node_modules/\n")
    script = "npm install --package-lock-only && git init -b main && git add -A && git commit -m Start"
    subprocess.run(script, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def work(repo, unit):
    created = wtsafe.create(f"test/{unit}", repo=repo, owner=f"worker-{unit}")
    (created.path / f"{unit}.test.js").write_text(
        f"require('node:assert').equal(require('ms')('1 {unit}'), {UNITS[unit]:.0f});\n"
    )
    ran = wtsafe.run(
        created.branch, ["sh", "-c", f"npm test && git add -A && git commit -m 'Test {unit}'"], repo=repo
    )
    if ran.status:
        return f"{created.branch}: failed\n{ran.output}"
    # The check runs again on the rebased commit, with every other worker's test beside it.
    (landing,) = wtsafe.land(created.branch, repo=repo, check="npm test").results
    return f"{landing.branch}: {landing.outcome}"


def main(repo):
    make_project(repo)
    wtsafe.warm(2, repo=repo)
    with ThreadPoolExecutor(len(UNITS)) as pool:
        for line in pool.map(lambda unit: work(repo, unit), UNITS):
            print(line)
    decisions = wtsafe.gc(repo=repo, idle="0s").decisions
    print(f"gc removed {sum(d.kind == 'tree' and d.action == 'removed' for d in decisions)} trees")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Path(scratch, "shop"))
