"""The fast path: lines that differ from a sample line only in their values.

Machines write the same keys in the same order, line after line. A shape is the sample's text
between its values. NumPy finds the commas of a whole block, and proves for each line that this
text stands around them and that what lies between is a plain JSON value. Any line that is not
proved is left to the general readers, so a shape can make a line faster but never different.
"""

import re
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.formats.blocks import QUOTE, START, Block, Bytes, Heads, Indexes, Mask
from tidegate.formats.conversion.objects import (
    BARE_VALUE,
    MisfitError,
    Number,
    member,
    parse_json,
    text_dtype,
)
from tidegate.formats.json.objects import is_surprise, value_at
from tidegate.formats.records import Request, Source
from tidegate.formats.series import lists_of, nulls, only_where
from tidegate.frozen import frozen
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, StructType

_MAX_SAMPLE_BYTES = 1 << 12
_WORTH_A_QUERY = 16_384
_ZERO = ord("0")
_SUITED: dict[DataType, pl.DataType] = {
    types.BOOLEAN: pl.Boolean(),
    types.BIGINT: pl.Int64(),
    types.INT: pl.Int64(),
    types.DOUBLE: pl.Int64(),
    types.TIMESTAMP: pl.Int64(),
}
_MARK = re.compile(rb"[,\x00-\x1f]")
_KEY_OR_VALUE = re.compile(rb'"[^"]*"\s*:|("[^"]*"|[^\s"\[\]{},]+)')


Slots = int | list["Slots"] | None
"""Which of a line's values a source is, or its elements or fields are. None where it is absent."""


def _is_mark(text: Bytes) -> Mask:
    # This flip keeps control characters below a space and makes a comma one, for a single test.
    return text ^ (ord(",") ^ ord(" ")) <= ord(" ")


class Lines:
    """The lines of a block, and their marks: commas and control characters."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.marks = block.find(_is_mark)
        self._marks_in_each = each = block.marks_in_each(self.marks)
        if each:
            self.ends = self.marks[each - 1 :: each].copy()
        else:
            firsts, counts = self._split
            self.ends = self.marks.take(firsts + counts - 1)
        self.starts = np.concatenate([[START], self.ends[:-1] + 1])
        self.undecodable = block.undecodable(self.starts)

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def _split(self) -> tuple[Indexes, Indexes]:
        return self.block.split(self.marks)

    def marks_of(self, rows: Indexes, count: int) -> tuple[Indexes, Indexes, Indexes]:
        """Return those of the rows that have this many marks, their starts, and those marks."""
        if len(rows) == len(self) and self._marks_in_each == count:
            return rows, self.starts, self.marks.reshape(-1, count)
        firsts, counts = self._split
        rows = rows[counts.take(rows) == count]
        marks = self.marks.take(firsts.take(rows)[:, None] + np.arange(count))
        return rows, self.starts.take(rows), marks

    def text(self, index: int) -> bytes:
        return self.block.data[self.starts[index] : self.ends[index]]

    def without_escapes(self) -> Mask:
        plain = ~self.undecodable
        if b"\\" in self.block.data:
            plain &= ~np.logical_or.reduceat(self.block.bytes == ord("\\"), self.starts)
        return plain

    @cached_property
    def quote_counts(self) -> Indexes:
        quotes = self.block.find(lambda part: part == QUOTE)
        return np.diff(np.searchsorted(quotes, self.ends), prepend=0)


@frozen
class Shape:
    literals: list[bytes]
    """The text before, between and after the values."""
    strings: frozenset[int]
    """The values that are strings, with their quotes in the literals. The others may be any."""
    slots: dict[Source, Slots]

    def read(self, lines: Lines, rows: Indexes) -> tuple[Indexes, dict[Source, pl.Series]]:
        """Return those of the rows that have this shape, and their values."""
        block = lines.block
        rows, edges, heads = self._check_literals(block, *self._place(lines, rows))
        proved = np.ones(len(rows), np.bool_)
        in_literals = sum(literal.count(QUOTE) for literal in self.literals)
        quoted_values = np.zeros(len(rows), np.int16)
        columns = {}
        kept = {
            slot
            for source, slots in self.slots.items()
            for slot in _flattened(slots)
            if not isinstance(slots, int) or source.type == types.STRING
        }
        others: dict[bool, dict[int, tuple[Indexes, Indexes]]] = {}
        for slot, head in heads.items():
            starts, ends = edges[slot] + len(self.literals[slot]), edges[slot + 1]
            if slot in self.strings:
                columns[slot] = block.strings(starts, ends, head, kept=slot in kept)
            elif (typed := _uniform_values(block, starts, ends, head)) is not None:
                columns[slot] = typed
            else:
                others.setdefault(slot in kept, {})[slot] = starts, ends
        # Together, since a block of wide rows has too few to be worth a pass for each value.
        for are_kept, spans in others.items():
            starts, ends = map(np.concatenate, zip(*spans.values(), strict=True))
            text, are_values, quoted = _any_values(block, starts, ends, are_kept)
            columns |= {slot: text.slice(n * len(rows), len(rows)) for n, slot in enumerate(spans)}
            proved &= are_values.reshape(len(spans), len(rows)).all(axis=0)
            quoted_values += quoted.reshape(len(spans), len(rows)).sum(axis=0, dtype=np.int16)
        # Each line has at least the quotes seen so far. If the total agrees, none has more.
        quotes = in_literals + 2 * quoted_values
        if len(rows) < len(lines) or quotes.sum() != block.count(QUOTE):
            proved &= quotes == lines.quote_counts[rows]
        if not proved.all():
            rows = rows[proved]
            columns = {slot: values.filter(pl.Series(proved)) for slot, values in columns.items()}
        return rows, {
            source: _suited(columns[slots], source)
            if isinstance(slots, int)
            else _assembled(slots, source.type, columns, len(rows))
            for source, slots in self.slots.items()
        }

    def _place(self, lines: Lines, rows: Indexes) -> tuple[Indexes, list[Indexes]]:
        """Return the rows whose marks leave room for every literal, and where each would start."""
        counts = [len(_MARK.findall(literal)) for literal in self.literals]
        rows, starts, marks = lines.marks_of(rows, sum(counts))
        edges = [starts]
        in_place = np.ones(len(rows), np.bool_)
        for slot, (before, literal) in enumerate(pairwise(self.literals)):
            edges.append(marks[:, sum(counts[: slot + 1])] - len(_MARK.split(literal)[0]))
            in_place &= edges[-1] - edges[-2] >= len(before)
        if counts[-1] > 1:
            in_place &= marks[:, -1] - edges[-1] == len(self.literals[-1]) - 1
        return _kept(in_place, rows, edges)

    def _check_literals(
        self, block: Block, rows: Indexes, edges: list[Indexes]
    ) -> tuple[Indexes, list[Indexes], dict[int, Heads]]:
        """Keep the rows that have every literal. Return the heads of the values to be read."""
        used = {slot for slots in self.slots.values() for slot in _flattened(slots)}
        in_place = np.ones(len(rows), np.bool_)
        heads = {}
        for slot, literal in enumerate(self.literals[:-1]):
            if slot in self.strings and slot not in used:
                words = block.words(edges[slot], -(-len(literal) // 8))
            else:
                words, heads[slot] = block.words_and_heads(edges[slot], len(literal))
            for start in range(0, len(literal), 8):
                in_place &= _begin_with(words[:, start // 8], literal[start : start + 8])
        for offset, byte in enumerate(self.literals[-1].removesuffix(b"\n")):
            in_place &= block.bytes[offset:].take(edges[-1]) == byte
        if not in_place.all():
            heads = {slot: head[in_place] for slot, head in heads.items()}
        return *_kept(in_place, rows, edges), heads


def _kept(keep: Mask, rows: Indexes, edges: list[Indexes]) -> tuple[Indexes, list[Indexes]]:
    return (rows, edges) if keep.all() else (rows[keep], [edge[keep] for edge in edges])


def _begin_with(words: NDArray[np.uint64], text: bytes) -> Mask:
    beginnings = words if len(text) == 8 else words & np.uint64((1 << 8 * len(text)) - 1)
    matches: Mask = beginnings == np.uint64(int.from_bytes(text, "little"))
    return matches


def _uniform_values(block: Block, starts: Indexes, ends: Indexes, heads: Heads) -> pl.Series | None:
    """Return values that are all truth values or all counts, which need no pattern to prove."""
    first = block.data[starts[0] : ends[0]] if len(starts) else b""
    if first in (b"true", b"false"):
        words = np.ndarray(len(heads), np.uint64, heads, 4, heads.strides[:1]).copy()
        true = _begin_with(words, b"true")
        if ((true | _begin_with(words, b"false")) & (ends - starts + true == 5)).all():
            return pl.Series(true)
    # The cast alone would allow a sign, and zeros in front.
    elif first.isdigit() and ((heads.view(np.uint8)[:, 4] > _ZERO) | (ends - starts == 1)).all():
        counts = block.strings(starts, ends, heads).cast(pl.Int64, strict=False)
        return None if counts.has_nulls() else counts
    return None


def _any_values(
    block: Block, starts: Indexes, ends: Indexes, kept: bool
) -> tuple[pl.Series, Mask, Mask]:
    """Return the text of each value, whether it is one, and whether it is a string."""
    quoted = block.bytes.take(starts) == QUOTE
    if has_strings := quoted.any():
        quoted &= (block.bytes.take(ends - 1) == QUOTE) & (ends - starts > 1)
        starts, ends = starts + quoted, ends - quoted
    text = block.strings(starts, ends, kept=kept)
    if quoted.all():
        return text, quoted, quoted
    if not has_strings and len(text) < _WORTH_A_QUERY and _are_numbers(block, starts, ends, text):
        return text, ~quoted, quoted
    are_values = quoted | text.str.contains(BARE_VALUE).to_numpy()
    is_null = (text == "null").to_numpy() & ~quoted
    if is_null.any():
        text = only_where(pl.Series(~is_null), text)
    return text, are_values, quoted


def _are_numbers(block: Block, starts: Indexes, ends: Indexes, text: pl.Series) -> bool:
    """A cast plans no query, as a pattern does. But it allows `+1`, `01`, `.5`, `5.` and `5.e1`."""
    at = block.bytes.take
    firsts = starts + (at(starts) == ord("-"))
    first, second = at(firsts) - _ZERO, at(firsts + 1) - _ZERO
    if not ((first <= 9) & ((first > 0) | (second > 9)) & (at(ends - 1) - _ZERO <= 9)).all():
        return False
    return not (block.has_bare_exponent or text.cast(pl.Float64, strict=False).has_nulls())


def _suited(values: pl.Series, source: Source) -> pl.Series:
    """Leave a value typed only where that is sure to convert as its text would."""
    suits = _SUITED.get(source.type) == values.dtype
    return values if suits else values.cast(pl.String)


def shape_of(line: bytes, request: Request, *, loose: bool) -> Shape | None:
    """Return the shape of a line that has no escapes, if it can serve the request.

    A loose shape is slower, but allows other values, such as null, in the place of a string.
    """
    if len(line) > _MAX_SAMPLE_BYTES:
        return None
    values = [found for found in _KEY_OR_VALUE.finditer(line) if found[1]]
    edges = [0, *(edge for found in values for edge in found.span()), len(line)]
    literals = [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    # With each value replaced by its number, the general reader says which one a source is.
    numbered = b"".join(b"%b%d" % (literal, slot) for slot, literal in enumerate(literals[:-1]))
    try:
        parse_json(line.decode())
        record = parse_json((numbered + literals[-1]).decode())
    except ValueError:
        return None
    if not values or not isinstance(record, dict) or is_surprise(record, request):
        return None
    try:
        slots = {
            source: _slots(value_at(record, source), source.type) for source in request.sources
        }
    except MisfitError:
        return None
    literals[-1] += b"\n"
    strings = [slot for slot, found in enumerate(values) if found[1][0] == QUOTE and not loose]
    for slot in strings:
        literals[slot] += b'"'
        literals[slot + 1] = b'"' + literals[slot + 1]
    return Shape(literals, frozenset(strings), slots)


def _slots(numbered: object, type_: DataType) -> Slots:
    match numbered, type_:
        case None, _:
            return None
        case list(items), ArrayType(element):
            return [_slots(item, element) for item in items]
        case dict(), StructType(fields):
            return [_slots(member(numbered, field.name), field.type) for field in fields]
        case Number(slot), _ if not isinstance(type_, ArrayType | StructType):
            return int(slot)
    raise MisfitError


def _flattened(slots: Slots) -> list[int]:
    if isinstance(slots, list):
        return [slot for part in slots for slot in _flattened(part)]
    return [] if slots is None else [slots]


def _assembled(
    slots: Slots, type_: DataType, columns: dict[int, pl.Series], height: int
) -> pl.Series:
    match slots, type_:
        case int(slot), _:
            return columns[slot].cast(pl.String)
        case list(parts), StructType(fields):
            named = {
                field.name: _assembled(part, field.type, columns, height)
                for part, field in zip(parts, fields, strict=True)
            }
            return pl.DataFrame(named).to_struct()
        case list(parts), ArrayType(element):
            items = [_assembled(part, element, columns, height) for part in parts]
            by_row = np.arange(height * len(parts)).reshape(len(parts), height).T.ravel()
            joined = pl.concat([nulls(0, text_dtype(element)), *items]).gather(by_row)
            return lists_of(joined, pl.repeat(len(parts), height, eager=True))
    return nulls(height, text_dtype(type_))
