"""Regular expressions in Java's syntax, for those that mean the same there."""

from __future__ import annotations

import re

_ESCAPE = r"\\[dDsSwWtnr]|\\[^\w\s<>]"
_CLASS = rf"\[\^?(?:{_ESCAPE}|(?!--)[^\\\[\]&~])+\]"
_REPEAT = r"(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??"
_TOKEN = re.compile(
    rf"(?:{_CLASS}|{_ESCAPE}|[^\\\[\]{{}}()|*+?^$])(?:{_REPEAT})?"
    r"|\((?:\?:|(?!\?))|\)(?:\?\??)?|\\[Azb]|[|^$]"
)
"""A group may not repeat: Java would recurse for each turn, and can take exponential time."""


def java_pattern(pattern: str, flags: str = "") -> str | None:
    """`flags` is some of `ims`. Classes are Unicode's, and only a newline ends a line."""
    if leading := re.match(r"\(\?([is]+)\)", pattern):
        pattern, flags = pattern[leading.end() :], flags + leading[1]
    tokens = _TOKEN.findall(pattern)
    if "".join(tokens) != pattern or "m" in flags:
        return None
    body = "".join(r"\z" if token == "$" else token for token in tokens)
    unicode = "i" in flags or re.search(r"\\[dDsSwWb]", pattern)
    lines = "s" not in flags and any(token.startswith(".") for token in tokens)
    modes = "".join(sorted(set(flags))) + "U" * bool(unicode) + "d" * lines
    return f"(?{modes}){body}" if modes else body
