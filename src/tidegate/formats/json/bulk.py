"""The general path: lines of any shape, parsed together by Polars.

Polars fails a whole batch for one bad line, matches keys by their exact spelling, and passes
numbers through a float. So patterns first set aside each line on which it might differ from the
object reader.
"""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain

import numpy as np
import polars as pl

from tidegate.formats.blocks import Block, Indexes
from tidegate.formats.conversion.columns import field_of
from tidegate.formats.conversion.objects import text_dtype
from tidegate.formats.limits import MAX_NESTING
from tidegate.formats.records import Request, Source
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, Schema, StructType

_MAX_KEYS = 200
_STRING = r'"(?:[^"\\]|\\.)*"'
_EARLIER_ITEMS = rf'\[\s*(?:(?:{_STRING}|[^"\[\]{{,]*)\s*,\s*)*'
_NOT_AN_OBJECT = r"^\s*[^\s{]|[^\s}]\s*$|^\s*$"
_UNUSUAL_VALUES = r"\\u[dD][89a-fA-F]|[:,\[]\s*(?:NaN|-?Infinity)"


def read_bulk(
    block: Block, starts: Indexes, ends: Indexes, request: Request
) -> tuple[Indexes, dict[Source, pl.Series]] | None:
    """Return which of these lines were read and their values, or None if none could be."""
    wanted = _wanted(request)
    if wanted is None:
        return None
    wanted = _respelt(wanted, block)
    lines = block.strings(starts, ends)
    trusted = ~lines.str.contains("|".join(_doubts(wanted, request)))
    trusted &= ~lines.str.contains(rf"^(?:[^\[{{]*[\[{{]){{{MAX_NESTING + 1}}}")
    if not request.declared:
        trusted &= _has_only_known_keys(lines, request)
    if not trusted.any():
        return None
    try:
        rows = pl.read_ndjson(
            lines.filter(trusted).str.join("\n").cast(pl.Binary).item(),
            schema={field.name: text_dtype(field.type) for field in wanted.fields},
        ).to_struct()
    except pl.exceptions.PolarsError:
        return None
    values = {source: reduce(field_of, source.steps, rows) for source in request.sources}
    return np.flatnonzero(trusted.to_numpy()), values


def _wanted(request: Request) -> StructType | None:
    """Return the sources as one nested type, if Polars can read them that way."""
    tree: dict[str, object] = {}
    for source in request.sources:
        branch = tree
        for step in source.steps[:-1]:
            below = branch.setdefault(step, {})
            if not isinstance(below, dict):
                return None
            branch = below
        if branch.setdefault(source.steps[-1], source.type) != source.type:
            return None
    wanted = _struct(tree)
    keys = list(_keys(wanted))
    is_plain = all(
        re.fullmatch(r'[^"\\/]+', name) and not name.isdecimal() and not _is_matrix(type_)
        for name, type_ in keys
    )
    is_distinct = len({step.casefold() for step in tree}) == len(tree)
    return wanted if is_plain and is_distinct and 0 < len(keys) <= _MAX_KEYS else None


def _struct(tree: dict[str, object]) -> StructType:
    return StructType(
        Schema.of(
            (name, below if isinstance(below, DataType) else _struct(below))  # type: ignore[arg-type]
            for name, below in tree.items()
        )
    )


def _is_matrix(type_: DataType) -> bool:
    return isinstance(type_, ArrayType) and isinstance(type_.element, ArrayType)


def _keys(type_: DataType) -> Iterator[tuple[str, DataType]]:
    if isinstance(type_, ArrayType):
        yield from _keys(type_.element)
    elif isinstance(type_, StructType):
        for field in type_.fields:
            yield field.name, field.type
            yield from _keys(field.type)


def _respelt(wanted: StructType, block: Block) -> StructType:
    """Spell the outermost keys as the start of the block does."""
    sample = block.data[: 1 << 14].decode(errors="replace")
    fields = []
    for field in wanted.fields:
        found = re.search(rf'"({re.escape(field.name)})"\s*:', sample, re.IGNORECASE)
        fields.append(
            (found[1] if found and f'"{field.name}"' not in sample else field.name, field.type)
        )
    return StructType(Schema.of(fields))


def _doubts(wanted: StructType, request: Request) -> Iterator[str]:
    yield _NOT_AN_OBJECT
    yield _UNUSUAL_VALUES
    yield r'\\u[^"]*"\s*:'
    for source in request.sources:
        if source.steps != (source.path,):
            yield f'"(?i:{pl.escape_regex(source.path)})"'
    for field in wanted.fields:
        yield rf'"{pl.escape_regex(field.name)}"\s*:.*"{pl.escape_regex(field.name)}"\s*:'
    for name, type_ in _keys(wanted):
        yield from (rf'"{other}"\s*:' for other in _other_spellings(name))
        yield rf'"{pl.escape_regex(name)}"\s*:\s*(?:{_doubtful_value(type_)})'


def _other_spellings(name: str) -> Iterator[str]:
    for index, letter in enumerate(name):
        if letter.swapcase() != letter:
            same, rest = pl.escape_regex(name[:index]), pl.escape_regex(name[index + 1 :])
            yield f"{same}{letter.swapcase()}(?i:{rest})"


def _doubtful_value(type_: DataType) -> str:
    match type_:
        case ArrayType(element):
            item = r"[^\s{n\]]" if isinstance(element, StructType) else _doubtful_value(element)
            return rf"[^\s\[n]|{_EARLIER_ITEMS}(?:{item})"
        case StructType():
            return r"[^\s{n]"
        case types.DOUBLE:
            return r"[\[{]"
        case types.STRING | types.NULL | types.BOOLEAN:
            return r"[\[{]|-0|-?[0-9]+[.eE]|-?[0-9]{19}"
        case _:
            return r"[\[{]|-?[0-9.]+[eE]|-?[0-9.]{20}|-?[0-9]{1,19}\.[0-9]{6}"


def _has_only_known_keys(lines: pl.Series, request: Request) -> pl.Series:
    names = chain(request.mapped_paths, (name for name, _ in _keys(StructType(request.schema))))
    known = "|".join(pl.escape_regex(name) for name in list(names)[:_MAX_KEYS])
    return lines.str.contains(rf'^(?:[^":]|"(?i:{known})"\s*:|{_STRING})*$')
