"""A block of line protocol. A point is a row: `ts`, `measurement`, and its tags and fields."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import nulls
from tidegate.formats.blocks import NOT_UTF8, START, Block
from tidegate.formats.influx import grammar
from tidegate.formats.records import Records, Request
from tidegate.formats.series import items_of
from tidegate.frozen import cached_property, frozen
from tidegate.plan import types
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.types import Schema

TIME, MEASUREMENT = "ts", "measurement"

_TEXT, _KEY, _VALUE = pl.col("text"), pl.col("key"), pl.col("value")
_WHOLE, _NUMBER, _TRUTH, _STRING = 1, 2, 4, 8
_TYPES = {
    _WHOLE: types.BIGINT,
    _NUMBER: types.DOUBLE,
    _WHOLE | _NUMBER: types.DOUBLE,
    _TRUTH: types.BOOLEAN,
}
"""By the kinds of value that a key has had. Any other mixture is text."""
_FAULTS = {
    f"^{grammar.SERIES} +{grammar.FIELDS} ": "its time is not a whole number",
    f"^{grammar.SERIES} +{grammar.KEY}=": "a field is not a number, a truth or a quoted string",
    f"^{grammar.SERIES}(?: |$)": "it has no field",
    "": "a tag is not KEY=VALUE",
}
"""By how much of its start is sound."""


def records_in(texts: pl.Series) -> pl.Series:
    """Cut texts that end in a line break into records, which keep theirs."""
    return items_of(texts.str.extract_all(grammar.RECORD))


def is_point(text: pl.Expr) -> pl.Expr:
    return text.str.contains(rf"^{grammar.POINT}\n?$")


def measurement_of(text: pl.Expr) -> pl.Expr:
    return _unescaped(text.str.strip_chars_start(" \t").str.extract(f"^{grammar.NAME}", 0), ", ")


@frozen
class PointBatch:
    block: Block
    message_starts: Ints | None = None
    """Where each message starts, if the block is made of several."""
    arrivals: Ints | None = None
    """When each message arrived, which is the time of a point that has none."""

    @property
    def bytes_read(self) -> int:
        return self.block.bytes_read

    def columns(self) -> Schema:
        keys = self._pairs.group_by("folded", maintain_order=True).agg(
            _KEY.first(), pl.col("kind").bitwise_or()
        )
        own = [(key, _TYPES.get(kinds, types.STRING)) for _, key, kinds in keys.iter_rows()]
        time = [(TIME, types.TIMESTAMP)] if self._times.count() else []
        return Schema.of([*time, (MEASUREMENT, types.STRING), *own] if own else [])

    def records(self, request: Request) -> Records:
        lines, height = self._lines, self._lines.height
        paths = {source.path.lower() for source in request.sources}
        wanted = self._pairs.filter(pl.col("folded").is_in(list(paths)))
        # InfluxDB allows no key `time`, so that is another name for the point's own.
        found = {TIME: self._times, "time": self._times, MEASUREMENT: self._points[MEASUREMENT]}
        for (key,), pairs in wanted.partition_by("folded", as_dict=True).items():
            found[key] = nulls(height).scatter(pairs["row"], pairs["value"])
        values = {s: found.get(s.path.lower(), nulls(height)) for s in request.sources}
        starts, ends = lines["start"].to_numpy(), lines["end"].to_numpy()
        return Records(
            height,
            values,
            self.block.origins(starts, ends),
            self._faults() if lines["point"].has_nulls() else None,
            discovered=None if request.declared else self.columns(),
            starts=starts,
        )

    @cached_property
    def _lines(self) -> pl.DataFrame:
        """Each record's text and span, and its text again as `point` if it is sound."""
        block = self.block if self.block.is_utf8 else self.block.mended
        end = len(block.data) - START
        firsts = np.array([START]) if self.message_starts is None else self.message_starts
        texts = records_in(block.strings(firsts, np.append(firsts[1:], end)))
        lengths = texts.str.len_bytes().to_numpy().astype(np.int64)
        starts = lengths.cumsum() - lengths + START
        lines = {"text": texts, "start": starts, "end": starts + lengths - 1}
        return (
            pl.DataFrame(lines | {"undecodable": self.block.undecodable(starts)})
            .filter(~_TEXT.str.contains(grammar.NO_RECORD))
            .with_columns(_TEXT.str.strip_chars(" \t\r\n"))
            .with_columns(point=pl.when(is_point(_TEXT) & ~pl.col("undecodable")).then(_TEXT))
        )

    @cached_property
    def _points(self) -> pl.DataFrame:
        point, series = pl.col("point"), pl.col("series")
        rest = point.str.strip_prefix(series).str.strip_chars_start(" ")
        named = series.str.extract(f"^{grammar.NAME}", 0)
        return (
            self._lines.select(point, series=point.str.extract(f"^{grammar.SERIES}", 0))
            .select(
                measurement_of(point).alias(MEASUREMENT),
                tags=series.str.strip_prefix(named),
                fields=rest,
                stamp=rest.str.extract(" -?[0-9]+$", 0).str.slice(1),
            )
            .with_row_index("row")
        )

    @cached_property
    def _times(self) -> pl.Series:
        stamps = self._points["stamp"]
        if self.arrivals is None or self.message_starts is None or not stamps.has_nulls():
            return stamps
        message = self.message_starts.searchsorted(self._lines["start"].to_numpy(), "right") - 1
        arrivals = pl.Series(self.arrivals[message]).cast(INSTANT)
        return stamps.fill_null(arrivals.dt.to_string("iso:strict"))

    @cached_property
    def _pairs(self) -> pl.DataFrame:
        """Each tag and field, with its row, its value as text, and the kind of that."""
        tags = self._split(pl.col("tags"), f"{grammar.KEY}={grammar.KEY}")
        tags = tags.with_columns(_unescaped(_VALUE, ", ="), kind=pl.lit(_STRING))
        is_string, is_whole = _VALUE.str.starts_with('"'), _VALUE.str.contains("[iu]$")
        fields = self._split(pl.col("fields"), f"{grammar.FIELD},?").with_columns(
            _VALUE.str.strip_suffix(",")
        )
        fields = fields.with_columns(
            value=pl.when(is_string)
            .then(_unescaped(_VALUE.str.strip_prefix('"').str.strip_suffix('"'), '"\\'))
            .otherwise(_VALUE.str.strip_chars_end("iu")),
            kind=pl.when(is_string)
            .then(_STRING)
            .when(is_whole)
            .then(_WHOLE)
            .when(_VALUE.str.contains("^[tTfF]"))
            .then(_TRUTH)
            .otherwise(_NUMBER),
        )
        return _told_apart(pl.concat([tags, fields]))

    def _split(self, text: pl.Expr, pattern: str) -> pl.DataFrame:
        pair = pl.col("pair")
        return (
            self._points.select("row", pair=text.str.extract_all(pattern))
            .explode("pair", empty_as_null=False, keep_nulls=False)
            .with_columns(key=pair.str.extract(f"^{grammar.KEY}", 0))
            .select("row", _unescaped(_KEY, ", ="), value=pair.str.strip_prefix(_KEY).str.slice(1))
        )

    def _faults(self) -> pl.Series:
        faults = (
            pl.when(_TEXT.str.contains(start)).then(pl.lit(f"not valid line protocol: {fault}"))
            for start, fault in _FAULTS.items()
        )
        cause = pl.coalesce(pl.when("undecodable").then(pl.lit(NOT_UTF8)), *faults)
        return self._lines.select(pl.when(pl.col("point").is_null()).then(cause)).to_series()


def _told_apart(pairs: pl.DataFrame) -> pl.DataFrame:
    """A key that its row has already gets a number, as in InfluxDB's answers."""
    folded = pl.col("folded")
    pairs = pairs.with_columns(folded=_KEY.str.to_lowercase())
    is_taken = folded.is_in([TIME, MEASUREMENT])
    if not pairs.select((is_taken | pl.struct("row", folded).is_duplicated()).any()).item():
        return pairs
    earlier = pl.int_range(pl.len()).over("row", folded) + is_taken
    suffix = pl.when(earlier > 0).then("_" + earlier.cast(pl.String)).otherwise(pl.lit(""))
    return pairs.with_columns(_KEY + suffix, folded + suffix)


def _unescaped(text: pl.Expr, marks: str) -> pl.Expr:
    return text.str.replace_many([f"\\{mark}" for mark in marks], list(marks))
