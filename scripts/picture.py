"""Draws docs/fleet.svg, the README's picture, from what wtsafe prints in a scratch repository.

    .venv/bin/python -m scripts.picture

The output is as in a pipe. The script adds the colours, and shows the scratch folder as /src.
"""

import io
import json
import re
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.support import processes, sandbox
from tests.support.repos import Repo, run

PICTURE = Path(__file__).parents[1] / "docs/fleet.svg"
WIDTH = 90
COLOURS = {
    r"(?m)^wtsafe: .*": "dim",
    r"\b(landed|ok|ready)\b": "green",
    r"(?i)\bconflict\b|\bnot landed\b": "red",
    r"\bbusy\b|\brescued\b": "yellow",
}
# Each command that is shown, with the status that it must have.
SHOWN = {
    "wtsafe create feat/search --owner agent-5": 0,
    "wtsafe list --overlaps": 0,
    "wtsafe land feat/login fix/tax --batch": 0,
    "wtsafe remove feat/coupons --owner agent-3 --force": 0,
}


def make_shop(folder: Path) -> Repo:
    manifest = {"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"ms": "2.1.3"}}
    files = {
        "package.json": json.dumps(manifest),
        ".gitignore": "node_modules/\n",
        ".wtsafe.toml": '[deps]\nspares = 1\n[land]\ncheck = "npm test"\n',
        "src/cart.js": "exports.total = 0;\n",
    }
    shop = Repo.init(folder / "shop", files=files)
    run("npm", "install", "--package-lock-only", cwd=shop)
    shop.commit({})
    return shop


def start_fleet(shop: Repo) -> None:
    def tree(branch: str, owner: str) -> Repo:
        return Repo(shop.wtsafe("create", branch, "--owner", owner).stdout.strip())

    tree("feat/login", "agent-1").commit({"src/login.js": ""})
    tree("fix/tax", "agent-2").commit({"src/cart.js": "exports.total = 1.2;\n"})
    tree("feat/coupons", "agent-3").write({"src/cart.js": "exports.total = 0.9;\n"})
    tree("feat/checkout", "agent-4").write({"src/checkout.js": "", "src/pay.js": ""})
    subprocess.Popen(["wtsafe", "exec", "feat/checkout", "--", "sleep", "600"], cwd=shop)
    shop.wtsafe("warm")


def draw(shop: Repo) -> str:
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    for number, (command, status) in enumerate(SHOWN.items()):
        done = run("sh", "-c", f"exec 2>&1; {command}", cwd=shop, check=False)
        assert done.returncode == status, f"{command} exited {done.returncode}\n{done.stdout}"
        printed = Text(done.stdout.rstrip().replace(str(shop.path.parent), "/src"))
        for pattern, style in COLOURS.items():
            printed.highlight_regex(pattern, style)
        if number:
            console.line()
        console.print(Text(f"$ {command}", style="bold cyan"), printed, sep="\n")
    svg = console.export_svg(title="/src/shop", unique_id="fleet")
    # rich would load its font from the web.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code, monospace", "Menlo, DejaVu Sans Mono, Consolas, monospace")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        sandbox.enter(folder)
        try:
            shop = make_shop(folder)
            start_fleet(shop)
            PICTURE.write_text(draw(shop))
        finally:
            processes.end_leftovers(folder)


if __name__ == "__main__":
    main()
