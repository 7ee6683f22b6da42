"""A block of JSON lines. Each line goes to the fastest reader that is sure of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import cast

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.formats.blocks import NOT_UTF8, Block
from tidegate.formats.inference import SAMPLE_ROWS, infer_objects
from tidegate.formats.json import senml
from tidegate.formats.json.bulk import read_bulk
from tidegate.formats.json.marks import Lines
from tidegate.formats.json.objects import Picked, Record, pick
from tidegate.formats.json.shapes import shape_of
from tidegate.formats.json.values import json_text, parse_json
from tidegate.formats.limits import (
    MAX_COMMAS,
    MAX_RECORDS,
    TOO_MANY_COMMAS,
    TOO_MANY_RECORDS,
    require_few_fields,
)
from tidegate.formats.records import Records, Request, Source, among_many
from tidegate.formats.series import causes_at
from tidegate.frozen import frozen
from tidegate.plan.types import Schema

FEWEST_LINES_TOGETHER = 200
"""For fewer lines than this, parsing them one by one is the quickest."""
_MOST_SHAPES = 12
_MOST_MISSES = 3
_KEY = re.compile(rb'"([^"\\\n]*)" *:')
_GLANCE, _USUAL_KEYS = 1 << 16, 200

_Part = tuple[Ints, dict[Source, pl.Series]]


@dataclass
class _Parsed:
    lines: list[int] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    broken: dict[int, str] = field(default_factory=dict)

    def add(self, line: int, record: Record | str) -> None:
        if isinstance(record, str):
            self.broken[len(self.records)] = record
        self.lines.append(line)
        self.records.append({} if isinstance(record, str) else record)


@frozen
class JsonBatch:
    block: Block
    is_senml: bool = False
    line_numbers: Ints | None = None
    """Where its lines were in the file, if they were cut out of a document."""
    arrivals: Ints | None = None
    """When each line arrived, if that is known."""

    @property
    def bytes_read(self) -> int:
        return self.block.bytes_read

    def columns(self) -> Schema:
        lines = Lines(self.block)
        sample = np.arange(min(len(lines), SAMPLE_ROWS))
        # Where keys are data, each row would be given a column for each of the other rows' keys.
        if len(set(_KEY.findall(self.block.data, 0, _GLANCE))) > _USUAL_KEYS:
            require_few_fields(len(set(_KEY.findall(self.block.data))))
        return infer_objects(self._parse(lines, sample, frozenset()).records)

    def records(self, request: Request) -> Records:
        lines = Lines(self.block)
        parts, unread = (
            ([], np.arange(len(lines))) if self.is_senml else _read_together(lines, request)
        )
        labels = frozenset(senml.LONG_NAMES.keys() & {source.path for source in request.sources})
        parsed = self._parse(lines, unread, labels)
        picked = Picked({}, {}, None)
        if parsed.lines or not parts:
            picked = pick(parsed.records, request)
            parts.append((np.array(parsed.lines, np.int64), picked.values))
        rows, values = parts[0]
        places: Sequence[int] = range(len(parsed.lines))
        if len(parts) > 1:
            rows = np.concatenate([rows for rows, _ in parts])
            order = np.argsort(rows, kind="stable")
            rows = rows[order]
            values = {s: _joined([part[s] for _, part in parts]).gather(order) for s in values}
            places = np.flatnonzero(order >= len(rows) - len(parsed.lines)).tolist()
        broken, misfits = (
            causes_at(len(rows), {places[index]: cause for index, cause in causes.items()})
            for causes in (parsed.broken, picked.misfits)
        )
        origins = partial(self._origins, lines.starts, lines.ends, rows, labels)
        is_whole = len(rows) == len(lines) and not len(unread)
        starts = lines.starts if is_whole else lines.starts.take(rows)
        return Records(
            len(rows), values, origins, broken, misfits, picked.discovered, starts=starts
        )

    def _origins(
        self,
        starts: Ints,
        ends: Ints,
        lines: Ints,
        labels: frozenset[str],
        indexes: Ints | Sequence[int],
    ) -> pl.DataFrame:
        """`lines` has the line of each record."""
        wanted = np.asarray(indexes, np.int64)
        own = lines[wanted]
        places, is_crowded = among_many(lines, wanted)
        numbers = None if self.line_numbers is None else self.line_numbers[own]
        spans = starts[own], np.where(is_crowded, starts[own], ends[own])
        found = self.block.origins(*spans, numbers)(np.arange(len(own)))
        if not len(crowded := np.flatnonzero(is_crowded)):
            return found

        @cache
        def written(line: int) -> Sequence[object]:
            value = parse_json(self.block.data[starts[line] : ends[line]].decode())
            return self._resolved(value, line, labels) or cast(list[object], value)

        pairs = zip(own[crowded].tolist(), places[crowded].tolist(), strict=True)
        texts = [json_text(written(line)[place]) for line, place in pairs]
        return found.with_columns(found["raw"].scatter(crowded, texts))

    def _resolved(
        self, value: object, line: int, labels: frozenset[str]
    ) -> list[Record | str] | None:
        """Return the records of a SenML pack, or None for any other value."""
        if not (self.is_senml or (isinstance(value, list) and senml.is_pack(value))):
            return None
        now = None if self.arrivals is None else int(self.arrivals[line])
        return senml.resolve(value if isinstance(value, list) else [value], labels, now)

    def _parse(self, lines: Lines, rows: Ints, senml_labels: frozenset[str]) -> _Parsed:
        parsed = _Parsed()
        spans = zip(
            rows.tolist(), lines.starts[rows].tolist(), lines.ends[rows].tolist(), strict=True
        )
        for row, start, end in spans:
            try:
                text = self.block.data[start:end].decode()
                if not text or text.isspace():
                    continue
                if len(text) > MAX_COMMAS and text.count(",") > MAX_COMMAS:
                    raise ValueError(TOO_MANY_COMMAS)
                value = parse_json(text)
                items = value if isinstance(value, list) else [value]
                if len(items) > MAX_RECORDS:
                    raise ValueError(TOO_MANY_RECORDS)
            except ValueError as error:
                parsed.add(row, NOT_UTF8 if isinstance(error, UnicodeError) else str(error))
                continue
            if (records := self._resolved(value, row, senml_labels)) is None:
                records = [item if isinstance(item, dict) else _not_object(item) for item in items]
            for record in records:
                parsed.add(row, record)
        return parsed


def _not_object(value: object) -> str:
    return f"expected a JSON object, not {json_text(value)[:60]}"


def _joined(columns: list[pl.Series]) -> pl.Series:
    is_mixed = len({column.dtype for column in columns}) > 1
    return pl.concat([column.cast(pl.String) if is_mixed else column for column in columns])


def _read_together(lines: Lines, request: Request) -> tuple[list[_Part], Ints]:
    """Return what the vectorised readers could read, and the lines that they left."""
    if len(lines) < FEWEST_LINES_TOGETHER:
        return [], np.arange(len(lines))
    parts = _read_shapes(lines, request)
    if sum(len(rows) for rows, _ in parts) == len(lines):
        return parts, np.empty(0, np.int64)
    unread = np.ones(len(lines), np.bool_)
    for rows, _ in parts:
        unread[rows] = False
    within_limits = lines.ends - lines.starts <= MAX_RECORDS
    rows = np.flatnonzero(unread & ~lines.undecodable & within_limits)
    if len(rows) >= FEWEST_LINES_TOGETHER:
        read, values = read_bulk(lines.block, lines.starts[rows], lines.ends[rows], request)
        parts.append((rows[read], values))
        unread[rows[read]] = False
    return parts, np.flatnonzero(unread)


def _read_shapes(lines: Lines, request: Request) -> list[_Part]:
    parts: list[_Part] = []
    untried = lines.are_plain()
    misses = 0
    for _ in range(_MOST_SHAPES):
        rows = np.flatnonzero(untried)
        if len(rows) < FEWEST_LINES_TOGETHER or misses == _MOST_MISSES:
            break
        # Samples from scattered places, so that one odd stretch of lines does not use up the tries.
        sample = int(rows[int(len(rows) * (0.618 * (misses + 1) % 1))])
        shape = shape_of(lines.text(sample), request, loose=bool(parts))
        if shape:
            parts.append(shape.read(lines, rows))
            if len(parts[-1][0]) == len(lines):
                break
            untried[parts[-1][0]] = False
        if not shape or len(parts[-1][0]) < max(FEWEST_LINES_TOGETHER // 2, len(rows) // 8):
            misses += 1
    return parts
