"""What may be typed at a place. It goes by the words around, as the text is unfinished."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from tidegate.catalog import Catalog
from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.functions import FunctionRegistry
from tidegate.plan.names import spelling
from tidegate.plan.nodes import Node
from tidegate.project.inputs.preview import type_name
from tidegate.server.shapes import utf16_length

Kind = Literal["keyword", "function", "stream", "column", "type", "device", "action"]

_LOOKING_BACK = 4_000
_SQL_TYPES = "BOOLEAN INT BIGINT DOUBLE DECIMAL STRING BLOB TIMESTAMP DATE ARRAY STRUCT"
_DESIGN_TYPES = "Boolean Integer Long Float String Timestamp"
_OWNER = re.compile(r"\b(\w+)(?:\[[^\[\]]*\])?\.\Z")
_BEFORE_A_STREAM = re.compile(r"\b(from|join|table|latest|tumble|hop|session)\s*[\s(]\Z", re.I)
_BEFORE_A_DEVICE = re.compile(r"\b(execute|extends)\s+\Z", re.IGNORECASE)
_BEFORE_A_TYPE = re.compile(r":\s*\Z")


class Option(TypedDict):
    label: str
    kind: Kind
    detail: str | None


class Completion(TypedDict):
    start: int
    options: list[Option]


def complete(text: str, offset: int, catalog: Catalog | None, *, design: bool) -> Completion:
    """`offset` and the answer's `start` count UTF-16 units."""
    end = len(text.encode("utf-16-le")[: 2 * offset].decode("utf-16-le", "ignore"))
    start = end
    while start and (text[start - 1].isalnum() or text[start - 1] == "_"):
        start -= 1
    mark = "\n}" if design else ";"
    before = text[max(start - _LOOKING_BACK, 0) : start].rpartition(mark)[2]
    statement = before + text[start : start + _LOOKING_BACK].partition(mark)[0]
    options: dict[tuple[str, Kind], Option] = {}
    for label, kind, detail in _fitting(before, statement, catalog, design):
        options.setdefault((label, kind), {"label": label, "kind": kind, "detail": detail})
    return {"start": utf16_length(text[:start]), "options": list(options.values())}


def _fitting(
    before: str, statement: str, catalog: Catalog | None, design: bool
) -> Iterator[tuple[str, Kind, str | None]]:
    streams = {**BUILT_IN_STREAMS, **(catalog.streams if catalog else {})}
    devices = catalog.design.devices if catalog else {}
    words = re.findall(r"\w+", statement)
    if owner := _OWNER.search(before):
        device = spelling(owner[1], devices)
        if device and _BEFORE_A_DEVICE.search(before[: owner.start()]):
            for method in devices[device].methods:
                yield method.name, "action", f"({', '.join(p.name for p in method.parameters)})"
        elif name := spelling(owner[1], streams) or _aliased(owner[1], words, streams):
            yield from _columns(streams[name])
    elif design and _BEFORE_A_DEVICE.search(before):
        yield from ((name, "device", None) for name in devices)
    elif _BEFORE_A_STREAM.search(before):
        yield from ((name, "stream", None) for name in reversed(streams))
    elif design and _BEFORE_A_TYPE.search(before):
        own = catalog.design.types if catalog else ()
        yield from ((name, "type", None) for name in (*_DESIGN_TYPES.split(), *own))
    else:
        for name in filter(None, (spelling(word, streams) for word in dict.fromkeys(words))):
            yield from _columns(streams[name])
        yield from ((word, "keyword", None) for word in _keywords(design))
        yield from ((name, "type", None) for name in ([] if design else _SQL_TYPES.split()))
        functions = catalog.functions if catalog else FunctionRegistry.built_in()
        for name in filter(str.isidentifier, functions.names()):
            function = functions.scalar(name) or functions.aggregate(name)
            yield name, "function", function.signature if function else None


def _columns(node: Node) -> Iterator[tuple[str, Kind, str | None]]:
    return ((each.name, "column", type_name(each.type)) for each in node.schema)


def _aliased(alias: str, words: list[str], streams: dict[str, Node]) -> str | None:
    named = [word for word in words if word.casefold() != "as"]
    pairs = zip(named, named[1:], strict=False)  # noqa: RUF007
    found = (spelling(name, streams) for name, after in pairs if spelling(after, [alias]))
    return next(filter(None, found), None)


@cache
def _keywords(design: bool) -> list[str]:
    """They are read from the grammars. Designs are usually written in lower case."""
    root = Path(str(files("tidegate.lang")))
    grammars = [
        *root.glob("common/*.lark"),
        *root.glob(f"{'design' if design else 'sql'}/**/*.lark"),
    ]
    text = "".join(each.read_text(encoding="utf-8") for each in grammars)
    return sorted(
        {word.lower() if design else word for word in re.findall(r'"([A-Z][A-Z_]+)"', text)}
    )
