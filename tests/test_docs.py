import re

import pytest

from scripts import reference
from tests.support.tools import ROOT

pytestmark = pytest.mark.quick

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_reference_pages_are_up_to_date():
    assert [path.name for path, text in reference.pages() if path.read_text() != text] == [], (
        "run scripts/reference.py"
    )


def test_every_command_with_json_has_its_fields_documented():
    with_json = [
        name
        for name, command in reference.leaves().items()
        if any("--json" in p.opts for p in command.params)
    ]
    assert sorted(with_json) == sorted(reference.PRINTS)


def test_commands_in_the_docs_exist_with_their_flags():
    leaves, seen = reference.leaves(), 0
    for page in PAGES:
        text = page.read_text().partition(reference.MARK)[0]
        code = re.findall(r"```sh\n(.*?)```", text, re.DOTALL) + re.findall(r"`([^`\n]+)`", text)
        for line in re.findall(r"(?:^|\$\()wtsafe ([a-z][^\n)#|>]*)", "\n".join(code), re.MULTILINE):
            words = re.sub(r"'.*'|\"", "", line.partition(" -- ")[0]).split()
            names = [name for name in leaves if name.split()[: len(words)] == words[: name.count(" ") + 1]]
            assert names, f"{page.name}: wtsafe {line}"
            flags = {flag for name in names for param in leaves[name].params for flag in param.opts}
            assert {word for word in words if word.startswith("-")} <= flags, f"{page.name}: wtsafe {line}"
            seen += 1
    assert seen > 80


def test_every_page_is_in_the_readmes_map():
    readme = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


def test_picture_loads_nothing_and_shows_no_scratch_folder():
    picture = (ROOT / "docs/fleet.svg").read_text()
    assert "/src/shop" in picture
    assert re.findall(r"url\((?!#)|href=|/tmp/|/home/|/Users/", picture) == []


def test_links_between_the_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
