"""Each value in docs/limits.md has its constant's name behind it, in a comment."""

import re
from pkgutil import resolve_name

from tests.commands import ROOT
from tidegate.plan.windows import DAY, HOUR

UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "hr": HOUR, "years": 366 * DAY}
PAGE = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
STATED = re.findall(r"([\d,]+) ?(\w*)<!-- (\S+) -->", PAGE)

UNSEEN = {
    "MAX_INLINE_DEPTH",
    "MAX_INLINED_TERMS",
    "MAX_MERGED_TERMS",
    "MAX_ROUNDS",
    "MAX_TEXT",
    "MAX_QUOTED_CHARACTERS",
    "MAX_BODY_BYTES",
}
"""These only tune a step, shorten a message, or are another's value."""


def test_the_page_has_the_values_of_the_code():
    assert len(STATED) == PAGE.count("<!--")
    stated = {name: int(number.replace(",", "")) * UNITS[unit] for number, unit, name in STATED}
    assert stated == {name: resolve_name(name) for name in stated}


def test_every_limit_of_the_code_is_on_the_page():
    source = ROOT / "src"
    limits = {
        ".".join([*path.relative_to(source).with_suffix("").parts, name])
        for path in source.rglob("*.py")
        for name in re.findall(r"(?m)^MAX_\w+", path.read_text(encoding="utf-8"))
        if name not in UNSEEN
    }
    assert limits - {name for *_, name in STATED} == set()
