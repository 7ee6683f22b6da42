"""Values as text. Each value's text depends on that value alone, never on its batch."""

import json
from typing import cast

import polars as pl

from tidegate.formats.series import VALUE, evaluate, items_of, lists_of, only_where
from tidegate.functions.instants import SECOND, wall_clock
from tidegate.plan.polars_types import INSTANT

# `%.f` is nothing, milliseconds or microseconds: the shortest that is exact.
_CLOCK = "%H:%M:%S%.f"
_DATE_AND_CLOCK = f"%Y-%m-%dT{_CLOCK}"
_CONTROLS = {chr(code): json.dumps(chr(code))[1:-1] for code in range(32)}
_ESCAPES = {'"': '\\"', "\\": "\\\\", **_CONTROLS}


def as_text(values: pl.Series, zone: str) -> pl.Series:
    """Nested values come back as JSON, and BLOBs in base64."""
    match values.dtype:
        case pl.Datetime():
            return _timestamps(values, zone)
        case pl.Time():
            return values.dt.to_string(_CLOCK)
        case pl.Duration():
            micros = values.dt.total_microseconds()
            sign = pl.when(VALUE < 0).then(pl.lit("-")).otherwise(pl.lit(""))
            fraction = (VALUE.abs() % SECOND * 1000).cast(pl.Time).dt.to_string("%.f")
            return evaluate(micros, pl.format("{}PT{}{}S", sign, VALUE.abs() // SECOND, fraction))
        case pl.Binary():
            return values.bin.encode("base64")
        case pl.List() | pl.Array() | pl.Struct():
            return only_where(values.is_not_null(), _json(values, zone))
        case pl.Object():
            return pl.Series(
                [None if value is None else str(value) for value in values], dtype=pl.String
            )
        case _:
            return values.cast(pl.String)


def json_objects(rows: pl.DataFrame, zone: str) -> pl.Series:
    """Return each row as a JSON object."""
    if not rows.width:
        return pl.repeat("{}", rows.height, eager=True)
    pieces: list[pl.Expr] = []
    for index, column in enumerate(rows):
        key = json.dumps(column.name, ensure_ascii=False)
        pieces += [pl.lit(f"{',' if index else '{'}{key}:"), pl.lit(_json(column, zone))]
    return pl.select(pl.concat_str(*pieces, pl.lit("}"))).to_series()


def _json(values: pl.Series, zone: str) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, pl.Array):
        return _json(values.arr.to_list(), zone)
    if isinstance(dtype, pl.List):
        items = lists_of(_json(items_of(values), zone), values.list.len())
        text = "[" + items.list.join(",") + "]"
    elif isinstance(dtype, pl.Struct):
        objects = json_objects(values.struct.unnest(), zone)
        text = only_where(values.is_not_null(), objects)
    elif dtype.is_float():
        # JSON has no NaN or infinity.
        text = evaluate(values, pl.when(VALUE.is_finite()).then(VALUE)).cast(pl.String)
    elif dtype.is_numeric() or dtype == pl.Boolean:
        text = values.cast(pl.String)
    else:
        text = '"' + as_text(values, zone).str.replace_many(_ESCAPES) + '"'
    return text.fill_null("null")


def _timestamps(values: pl.Series, zone: str) -> pl.Series:
    if getattr(values.dtype, "time_zone", None) is None:
        return values.dt.to_string(_DATE_AND_CLOCK)
    micros = values.dt.epoch("us")
    # The rows of a window share its times, which are then formatted once.
    runs = micros.rle_id()
    if len(micros) > 4 * (cast(int, runs.max() or 0) + 1):
        return _timestamps(values.filter(runs.is_first_distinct()), zone).gather(runs)
    local = evaluate(micros.cast(INSTANT), wall_clock(VALUE, zone))
    if zone == "UTC":
        return local.dt.to_string(f"{_DATE_AND_CLOCK}Z")
    seconds = (local.to_physical() - micros) // SECOND
    offsets = seconds.drop_nulls().unique()
    names = pl.Series([_offset(offset) for offset in offsets], dtype=pl.String)
    endings = seconds.replace_strict(offsets, names, default=None, return_dtype=pl.String)
    return local.dt.to_string(_DATE_AND_CLOCK) + endings


def _offset(seconds: int) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    text = f"{'-' if seconds < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{rest:02}" if rest else text
