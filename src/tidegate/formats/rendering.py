"""Values as text. Each value's text depends on that value alone, never on its batch."""

import json

import polars as pl

from tidegate.formats.series import VALUE, evaluate, items_of, lists_of
from tidegate.functions.instants import DAY, SECOND, wall_clock
from tidegate.plan.polars_types import INSTANT

_CONTROLS = {chr(code): json.dumps(chr(code))[1:-1] for code in range(32)}
_ESCAPES = {'"': '\\"', "\\": "\\\\", **_CONTROLS}


def as_text(values: pl.Series, zone: str) -> pl.Series:
    """Nested values come back as JSON, and BLOBs in base64."""
    match values.dtype:
        case pl.Datetime():
            return _timestamps(values, zone)
        case pl.Time():
            micros = values.to_physical() // 1000
            return evaluate(micros, pl.concat_str(_clock(VALUE), _fraction(micros)))
        case pl.Duration():
            micros = values.dt.total_microseconds()
            sign = pl.when(VALUE < 0).then(pl.lit("-")).otherwise(pl.lit(""))
            seconds = pl.format("{}PT{}{}S", sign, VALUE.abs() // SECOND, _fraction(micros.abs()))
            return evaluate(micros, seconds)
        case pl.Binary():
            return values.bin.encode("base64")
        case pl.List() | pl.Array() | pl.Struct():
            return evaluate(_json(values, zone), pl.when(values.is_not_null()).then(VALUE))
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
        text = evaluate(objects, pl.when(values.is_not_null()).then(VALUE))
    elif dtype.is_float():
        # JSON has no NaN or infinity.
        text = evaluate(values, pl.when(VALUE.is_finite()).then(VALUE)).cast(pl.String)
    elif dtype.is_numeric() or dtype == pl.Boolean:
        text = values.cast(pl.String)
    else:
        text = '"' + as_text(values, zone).str.replace_many(_ESCAPES) + '"'
    return text.fill_null("null")


def _timestamps(values: pl.Series, zone: str) -> pl.Series:
    """Format each distinct day and offset once; formatting whole values is far slower."""
    micros = values.dt.epoch("us")
    if micros.n_unique() * 4 < len(micros):
        distinct = values.unique()
        return micros.replace_strict(distinct.dt.epoch("us"), _timestamps(distinct, zone))
    fraction = _fraction(micros)
    if getattr(values.dtype, "time_zone", None) is None:
        return evaluate(values.dt.to_string("%Y-%m-%dT%H:%M:%S"), VALUE + fraction)
    local = evaluate(micros.cast(INSTANT), wall_clock(VALUE, zone)).to_physical()
    seconds = (local - micros) // SECOND
    offsets = seconds.drop_nulls().unique()
    names = pl.Series([_offset(offset, zone) for offset in offsets], dtype=pl.String)
    ending = seconds.replace_strict(offsets, names, default=None, return_dtype=pl.String)
    day = (VALUE // DAY).cast(pl.Int32).cast(pl.Date).cast(pl.String)
    return evaluate(local, pl.concat_str(day, pl.lit("T"), _clock(VALUE % DAY), fraction, ending))


def _offset(seconds: int, zone: str) -> str:
    if zone == "UTC":
        return "Z"
    minutes, rest = divmod(abs(seconds), 60)
    text = f"{'-' if seconds < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{rest:02}" if rest else text


def _clock(micros: pl.Expr) -> pl.Expr:
    return (micros * 1000).cast(pl.Time).dt.to_string("%H:%M:%S")


def _fraction(micros: pl.Series) -> pl.Expr:
    """Nothing, milliseconds or microseconds: the shortest that is exact."""
    rest = micros % SECOND
    if not (rest != 0).any():
        return pl.lit("")
    digits = "." + (rest + SECOND).cast(pl.String).str.slice(1)
    return pl.lit(digits.str.strip_suffix("000").str.strip_suffix(".000"))
