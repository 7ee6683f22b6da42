"""The generated tables are fresh, and whatever names a page names one that is there."""

import re
from pathlib import Path

import pytest

from tests.commands import ROOT
from tests.docs.pages import PAGES, anchors, links, read
from tests.docs.tables import regenerated
from tidegate.lang.flow.nodes import BUILT_IN


@pytest.mark.parametrize("page", [page for page in PAGES if "<!-- generated" in read(page)])
def test_the_generated_tables_are_fresh(page):
    assert read(page) == regenerated(read(page)), "run `make docs`"


def test_every_node_has_its_table():
    assert BUILT_IN.keys() <= anchors(read("docs/flows.md"))


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = (ROOT / page).parent / path if path else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(read(target)))


def test_every_link_resolves():
    inward = [(link, page) for page in PAGES for link in links(read(page)) if "://" not in link]
    assert [each for each in inward if not resolves(*each)] == []


def test_the_readme_leads_to_every_page_and_example():
    wanted = {page for page in PAGES if page.startswith("docs/")}
    wanted |= {f"examples/{path.name}" for path in (ROOT / "examples").iterdir()}
    assert wanted - {link.partition("#")[0] for link in links(read("README.md"))} == set()


def test_the_source_names_only_pages_that_exist():
    folders = ["src/**/*.py", "web/src/**/*.ts*", "benchmarks/**/*.py", "examples/*/*.t[io]*"]
    named = [
        (link, path)
        for folder in folders
        for path in ROOT.glob(folder)
        for link in re.findall(r"\bdocs/\w+\.md(?:#[\w-]+)?", read(path))
    ]
    assert named
    assert [(link, path) for link, path in named if not resolves(link, Path("README.md"))] == []
