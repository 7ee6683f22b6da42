"""The fast path: lines that differ from a sample line only in their values.

Machines write the same keys in the same order, line after line. A shape is the sample's text
between its values. NumPy finds the commas of a whole block, and proves for each line that this
text stands around them and that what lies between is a plain JSON value. Any line that is not
proved is left to the general readers, so a shape can make a line faster but never different.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tidegate.formats.blocks import NEWLINE, QUOTE, START, Block, Indexes, Mask
from tidegate.formats.conversion.objects import Number, parse_json
from tidegate.formats.json.objects import is_surprise, value_at
from tidegate.formats.records import Request, Source
from tidegate.formats.series import VALUE, evaluate, nulls
from tidegate.plan.types import ArrayType, StructType

_MAX_SAMPLE_BYTES = 1 << 16
_MARK = re.compile(rb"[,\x00-\x1f]")
_KEY_OR_VALUE = re.compile(rb'"[^"]*"\s*:|("[^"]*"|[^\s"\[\]{},]+)')
_BARE = r"^(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity)$"


class Lines:
    """The lines of a block, and their marks: commas and control characters."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.marks = block.find(lambda part: (part == ord(",")) | (part < ord(" ")))
        last_marks = np.flatnonzero(block.bytes.take(self.marks) == NEWLINE)
        self.mark_counts = np.diff(last_marks, prepend=-1)
        self.first_marks = last_marks - self.mark_counts + 1
        self.ends = self.marks.take(last_marks)
        self.starts = np.concatenate([[START], self.ends[:-1] + 1])
        self.undecodable = block.undecodable(self.starts)

    def __len__(self) -> int:
        return len(self.ends)

    def text(self, index: int) -> bytes:
        return self.block.data[self.starts[index] : self.ends[index]]

    def without_escapes(self) -> Mask:
        plain = ~self.undecodable
        if b"\\" in self.block.data:
            backslashes = self.block.find(lambda part: part == ord("\\"))
            plain[np.searchsorted(self.ends, backslashes)] = False
        return plain

    @cached_property
    def quote_counts(self) -> Indexes:
        quotes = self.block.find(lambda part: part == QUOTE)
        return np.diff(np.searchsorted(quotes, self.ends), prepend=0)


@dataclass(frozen=True)
class Shape:
    literals: list[bytes]
    """The text before, between and after the values."""
    slots: dict[Source, int | None]
    """Which value each source is, if the shape has it."""

    def read(self, lines: Lines, rows: Indexes) -> tuple[Indexes, dict[Source, pl.Series]]:
        """Return those of the rows that have this shape, and their values."""
        block = lines.block
        rows, edges = self._place(lines, rows)
        proved = np.ones(len(rows), np.bool_)
        quotes = np.full(len(rows), sum(literal.count(QUOTE) for literal in self.literals))
        texts = {}
        for slot, literal in enumerate(self.literals[:-1]):
            starts, ends = edges[slot] + len(literal), edges[slot + 1]
            quoted = block.bytes.take(starts) == QUOTE
            if quoted.any():
                quoted &= (block.bytes.take(ends - 1) == QUOTE) & (ends - starts > 1)
                quotes += 2 * quoted
                starts, ends = starts + quoted, ends - quoted
            if quoted.all():
                if slot in self.slots.values():
                    texts[slot] = block.strings(starts, ends)
                continue
            text = block.strings(starts, ends)
            proved &= quoted | _are_bare_values(text, block, starts)
            is_null = (text == "null").to_numpy() & ~quoted
            if is_null.any():
                text = evaluate(text, pl.when(pl.Series(~is_null)).then(VALUE))
            texts[slot] = text
        # Each line has at least the quotes seen so far. If the total agrees, none has more.
        if len(rows) < len(lines) or quotes.sum() != block.count(QUOTE):
            proved &= quotes == lines.quote_counts[rows]
        if not proved.all():
            rows = rows[proved]
            texts = {slot: text.filter(pl.Series(proved)) for slot, text in texts.items()}
        return rows, {
            source: nulls(len(rows)) if slot is None else texts[slot]
            for source, slot in self.slots.items()
        }

    def _place(self, lines: Lines, rows: Indexes) -> tuple[Indexes, list[Indexes]]:
        """Return the rows that have every literal in its place, and where each literal starts."""
        counts = [len(_MARK.findall(literal)) for literal in self.literals]
        rows = rows[lines.mark_counts.take(rows) == sum(counts)]
        first_marks, line_starts = lines.first_marks.take(rows), lines.starts.take(rows)
        edges = [line_starts]
        in_place = np.ones(len(rows), np.bool_)
        marks_before = counts[0]
        for before, literal, count in zip(
            self.literals, self.literals[1:], counts[1:], strict=False
        ):
            offset = len(_MARK.split(literal)[0])
            edge = lines.marks.take(first_marks + marks_before) - offset
            in_place &= edge - edges[-1] > len(before)
            edges.append(edge)
            marks_before += count
        in_place &= lines.ends.take(rows) - edges[-1] == len(self.literals[-1]) - 1
        rows, edges = _kept(in_place, rows, edges)
        in_place = np.ones(len(rows), np.bool_)
        for literal, edge in zip(self.literals, edges, strict=True):
            for offset in range(0, len(literal), 8):
                part = literal[offset : offset + 8]
                words = lines.block.words(edge + offset if offset else edge)
                if len(part) < 8:
                    words &= np.uint64((1 << 8 * len(part)) - 1)
                in_place &= words == np.uint64(int.from_bytes(part, "little"))
        return _kept(in_place, rows, edges)


def _kept(keep: Mask, rows: Indexes, edges: list[Indexes]) -> tuple[Indexes, list[Indexes]]:
    return (rows, edges) if keep.all() else (rows[keep], [edge[keep] for edge in edges])


def _are_bare_values(text: pl.Series, block: Block, starts: Indexes) -> Mask:
    """Columns of truth values and of counts, the commonest, are proved without the pattern."""
    first = text[0]
    if first in ("true", "false"):
        proved = ((text == "true") | (text == "false")).to_numpy()
    elif first.isdecimal():
        has_no_prefix = (block.bytes.take(starts) > ord("0")) | (text == "0").to_numpy()
        proved = text.cast(pl.Int64, strict=False).is_not_null().to_numpy() & has_no_prefix
    else:
        return text.str.contains(_BARE).to_numpy()
    if not proved.all():
        rest = np.flatnonzero(~proved)
        proved = proved.copy()
        proved[rest] = text.gather(rest).str.contains(_BARE).to_numpy()
    return proved


def shape_of(line: bytes, request: Request) -> Shape | None:
    """Return the shape of a line that has no escapes, if it can serve the request."""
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
    slots: dict[Source, int | None] = {}
    for source in request.sources:
        slot = value_at(record, source)
        if not isinstance(slot, Number | None):
            return None
        slots[source] = None if slot is None else int(slot)
    literals[-1] += b"\n"
    return Shape(literals, slots)


def suits_shapes(request: Request) -> bool:
    return not any(isinstance(source.type, ArrayType | StructType) for source in request.sources)
