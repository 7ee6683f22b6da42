"""The pages of the manual, as Markdown's parser reads them."""

import re
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tests.commands import ROOT

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/*.md", "examples/*/README.md")
    for path in ROOT.glob(pattern)
)


@dataclass
class Block:
    """A fenced block, or a comment that holds a step which readers need not see."""

    line: int
    language: str
    text: str
    marker: str = ""
    """The comment just above it."""


@cache
def _tokens(text):
    return MarkdownIt().enable("table").parse(text)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(text):
    marker = ""
    for token in _tokens(text):
        comment = re.fullmatch(r"<!-- (.*?)\s*-->\s*", token.content, re.DOTALL)
        if token.type in ("fence", "code_block"):
            yield Block(token.map[0] + 1, token.info, token.content, marker)
        marker = comment[1] if comment and token.type == "html_block" else ""
        for prompt, language in {"$ ": "console", ">>> ": "python"}.items():
            if marker.startswith(prompt):
                yield Block(token.map[0] + 1, language, marker.removeprefix(">>> ") + "\n")
                marker = ""


def links(text):
    for token in _tokens(text):
        for child in token.children or ():
            if child.type in ("link_open", "image"):
                yield child.attrs.get("href") or child.attrs["src"]


def anchor(title):
    """Return the name that GitHub gives a heading."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def anchors(text):
    tokens = _tokens(text)
    return {anchor(tokens[n + 1].content) for n, t in enumerate(tokens) if t.type == "heading_open"}
