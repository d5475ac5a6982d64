"""Managers that install into a project, and that no ecosystem runs."""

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


def warn(manager: str, source: str, report: Reporter) -> None:
    report.warn(f"wtsafe can't install with {manager} ({source}). Put its install command in `trees.setup`.")
