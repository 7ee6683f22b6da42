"""Where keys stand in a TOML text, which `tomllib` does not say."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from tidegate.diagnostics import Source, Span

KeyPath = tuple[str | int, ...]

KEY = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_DOTTED = rf"(?:{KEY})(?:[ \t]*\.[ \t]*(?:{KEY}))*"
_STATEMENT = re.compile(rf"^[ \t]*(?:(\[\[?)[ \t]*({_DOTTED})[ \t]*\]|({_DOTTED})[ \t]*=)", re.M)


def place_of_key(source: Source, path: KeyPath) -> Span:
    """Return the place of a key, or else of the nearest table that holds it."""
    places = _places(source)
    depth = next((n for n in range(len(path), 0, -1) if path[:n] in places), 0)
    span = places.get(path[:depth], Span(source, 0, 0))
    for key in path[depth:]:
        inline = re.compile(rf"""[{{,]\s*["']?({re.escape(str(key))})["']?\s*=""")
        if found := inline.search(source.text, span.end, _next_statement(span)):
            span = Span(source, *found.span(1))
    return span


def _next_statement(span: Span) -> int:
    found = _STATEMENT.search(span.source.text, span.end)
    return found.start() if found else len(span.source.text)


@lru_cache(16)
def _places(source: Source) -> dict[KeyPath, Span]:
    return dict(reversed(list(_keys(source))))


def _keys(source: Source) -> Iterator[tuple[KeyPath, Span]]:
    table: KeyPath = ()
    lengths: Counter[KeyPath] = Counter()
    for statement in _STATEMENT.finditer(source.text):
        bracket = statement[1]
        path = () if bracket else table
        keys = list(re.compile(KEY).finditer(source.text, *statement.span(2 if bracket else 3)))
        for key in keys:
            span = Span(source, *key.span())
            path += (key[0].strip("\"'"),)
            yield path, span
            if bracket == "[[" and key is keys[-1]:
                lengths[path] += 1
            if lengths[path]:
                path += (lengths[path] - 1,)
                yield path, span
        if bracket:
            table = path
