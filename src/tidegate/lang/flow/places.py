"""Places in a flow's file, and the way back to them from the text that a node is spelt as."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tidegate.diagnostics import Source, Span
from tidegate.frozen import frozen

JsonPath = tuple[str | int, ...]

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.", re.DOTALL)
_Range = tuple[int, int]


@dataclass(slots=True, unsafe_hash=True)
class Place(Span):
    """`within` are the characters of the string at `path`, if not all of it is meant."""

    path: JsonPath = ()
    within: _Range | None = None


class _Index(NamedTuple):
    keys: dict[JsonPath, _Range]
    values: dict[JsonPath, _Range]
    repeated: list[Place]


@frozen
class FlowFile(Source):
    """Valid JSON. Where its values stand is worked out only when someone asks."""

    def place(self, path: JsonPath, within: _Range | None = None, *, key: bool = False) -> Place:
        """Return the place of a value, or of the nearest one round it that is written."""
        keys, values, _ = self._index
        found = next(path[:end] for end in range(len(path), -1, -1) if path[:end] in values)
        start, end = values[found]
        if found in keys and (key or self.text[start] in "{["):
            start, end = keys[found]
        elif within and found == path and self.text[start] == '"':
            edges = [each.start() for each in _CHARACTER.finditer(self.text, start + 1, end)]
            start, end = (edges[min(each, len(edges) - 1)] for each in within)
        return Place(self, start, end, path, within)

    def repeated_key(self) -> Place:
        """Return the first key that its object has already. There must be one."""
        return self._index.repeated[0]

    @cached_property
    def _index(self) -> _Index:
        keys, values, repeated = index = _Index({}, {}, [])
        path: list[str | int] = []
        wants_key = False
        for token in _TOKEN.finditer(self.text):
            text = token[0]
            if text in "}]":
                path.pop()
                wants_key = False
            elif text == ",":
                wants_key = isinstance(path[-1], str)
                path[-1] = path[-1] + 1 if isinstance(path[-1], int) else ""
            elif wants_key:
                path[-1], wants_key = json.loads(text), False
                if tuple(path) in keys:
                    repeated.append(Place(self, *token.span(), tuple(path)))
                keys[tuple(path)] = token.span()
            elif text != ":":
                values[tuple(path)] = token.span()
                if text in "{[":
                    wants_key = text == "{"
                    path.append("" if wants_key else 0)
        return index


class Piece(NamedTuple):
    """The characters `[start, end)` of a node's text, which come from the value at `path`."""

    start: int
    end: int
    path: JsonPath
    is_verbatim: bool


@frozen
class Spelt(Source):
    """The text of a node. Whatever no piece covers comes from the value at `path`."""

    file: FlowFile = field(repr=False, compare=False)
    path: JsonPath
    pieces: Sequence[Piece] = field(default=(), compare=False)

    def origin(self, span: Span) -> Span:
        # An expression's span may take in the brackets that were put round it.
        inside = [p for p in self.pieces if p.start - 1 <= span.start and span.end <= p.end + 2]
        if not inside:
            return self.file.place(self.path)
        start, end, path, is_verbatim = inside[0]
        first, last = (min(max(each, start), end) - start for each in (span.start, span.end))
        return self.file.place(path, (first, last) if is_verbatim else None)

    def place_of_setting(self, path: JsonPath) -> Span:
        return pointer(self.file, (*self.path, "settings", *path))


def pointer(file: FlowFile, path: JsonPath) -> Span:
    """Return a span that stands for a value, and costs nothing until it is shown."""
    return Span(Spelt(file.name, "", file, path), 0, 0)
