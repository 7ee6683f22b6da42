"""Which types CAST converts between, and the Polars form of each conversion."""

from __future__ import annotations

from collections.abc import Callable

from tidegate.frozen import frozen
from tidegate.functions import decimals
from tidegate.functions.lazy import pl, polars_types
from tidegate.functions.literals import (
    BOOLEAN_WORDS,
    INTEGER_DECIMALS,
    INTEGER_RANGES,
    whole_digits,
)
from tidegate.functions.spelling import as_text
from tidegate.functions.sql import texts as sql_texts
from tidegate.functions.sql.templates import NO_SQL, Sql, SqlSite
from tidegate.functions.sql.times import placed, wall
from tidegate.functions.times.instants import localize, parse_instant, wall_clock
from tidegate.plan.types import (
    BIGINT,
    BLOB,
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    INTERVAL,
    JSON,
    NULL,
    STRING,
    TIME,
    TIMESTAMP,
    ArrayType,
    DataType,
    DecimalType,
    StructType,
    is_integer,
    is_numeric,
)

# Valid UTF-8, in hexadecimal. Polars raises for a whole batch if one value is not.
_TAIL = "[89ab]."
_UTF_8 = (
    f"^(?:[0-7].|(?:c[2-9a-f]|d.){_TAIL}|(?:e0[ab].|ed[89].|e[1-9abcef]{_TAIL}){_TAIL}"
    f"|(?:f0[9ab].|f[1-3]{_TAIL}|f48.){_TAIL}{_TAIL})*$"
)


@frozen
class Conversion:
    """`polars` takes the value and the zone, and gives NULL for a value that does not convert."""

    polars: Callable[[pl.Expr, str], pl.Expr]
    can_fail: bool = False
    sql: Sql = NO_SQL


_SAME = Sql("{0}")
_CAST = Sql("CAST({0} AS {type})")
_TRY_CAST = Sql("TRY_CAST({0} AS {type})")
_EXACT_DIGITS = 15
"""Of a DOUBLE. Engines disagree on those that follow."""


def conversion(source: DataType, target: DataType) -> Conversion | None:
    if source == target or {source, target} == {JSON, STRING}:
        return Conversion(lambda x, _: x, sql=_SAME)
    if source == NULL:
        return _plain(target, Sql("CAST(NULL AS {type})"))
    if target == STRING:
        return _to_text(source)
    if source in (STRING, JSON):
        return _from_text(target)
    if is_numeric(source) and is_numeric(target):
        return _between_numbers(source, target)
    if isinstance(source, ArrayType) and isinstance(target, ArrayType):
        return _between_arrays(source, target)
    if isinstance(source, StructType) and isinstance(target, StructType):
        return _between_structs(source, target)
    if is_numeric(source) and target == BOOLEAN:
        return Conversion(lambda x, _: x != 0, sql=Sql("{0} <> 0"))
    if source == BOOLEAN and is_numeric(target):
        narrow = isinstance(target, DecimalType) and not whole_digits(target)
        return Conversion(
            lambda x, _: _cast(x.cast(pl.Int32), target),
            narrow,
            Sql("TRY_CAST(CAST({0} AS INT) AS {type})"),
        )
    return _BETWEEN_TIMES.get((source, target))


_BETWEEN_TIMES: dict[tuple[DataType, DataType], Conversion] = {
    (TIMESTAMP, DATE): Conversion(lambda x, zone: wall_clock(x, zone).dt.date(), sql=_CAST),
    (TIMESTAMP, TIME): Conversion(
        lambda x, zone: wall_clock(x, zone).dt.time(), sql=Sql(flink="CAST({0} AS TIME(3))")
    ),
    (DATE, TIMESTAMP): Conversion(
        lambda x, zone: localize(x.cast(pl.Datetime("us")), zone),
        sql=Sql(lambda site, x: placed(site, wall(site, x))),
    ),
}


def _cast(x: pl.Expr, target: DataType) -> pl.Expr:
    return x.cast(polars_types.polars_type(target), strict=False)


def _plain(target: DataType, sql: Sql = _CAST, can_fail: bool = False) -> Conversion:
    return Conversion(lambda x, _: _cast(x, target), can_fail, sql)


def _to_integer_in_sql(site: SqlSite, x: str) -> str:
    """Flink wraps around, and Spark takes the DOUBLE 2^63 for the BIGINT below it."""
    whole, source = INTEGER_RANGES[site.call.type], site.type_of(0)
    if site.on_spark and (source, site.call.type) != (DOUBLE, BIGINT):
        return "TRY_CAST({0} AS {type})"
    if site.call.type == INT:
        fits = f"{x} > {whole.start - 1} AND {x} < {whole.stop}"
    elif source == DOUBLE:
        fits = f"{x} >= {whole.start} AND {x} < {whole.stop}E0"
    else:
        fits = f"{x} + 1 > {whole.start} AND {x} - 1 < {whole[-1]}"
    return f"CAST(CASE WHEN {fits} THEN {x} END AS {{type}})"


def _from_double_in_sql(site: SqlSite, x: str) -> str | None:
    if site.call.type.precision > _EXACT_DIGITS:
        return None
    factor = 10**site.call.type.scale
    rounded = f"ROUND({x} * {factor}, 0) / {factor}"
    return f"TRY_CAST(CASE WHEN ABS({x}) < 1E{_EXACT_DIGITS} THEN {rounded} END AS {{type}})"


def _between_numbers(source: DataType, target: DataType) -> Conversion:
    if target == DOUBLE or (source, target) == (INT, BIGINT):
        return _plain(target)
    if isinstance(target, DecimalType):
        return _to_decimal(source, target)
    if isinstance(source, DecimalType):
        return Conversion(
            lambda x, _: _cast(
                decimals.drop_digits(x.to_physical(), source.scale, rounding=False), target
            ),
            whole_digits(source) >= INTEGER_DECIMALS[target].precision,
            Sql(_to_integer_in_sql),
        )
    return _plain(target, Sql(_to_integer_in_sql), can_fail=True)


def _to_decimal(source: DataType, target: DecimalType) -> Conversion:
    if source == DOUBLE:
        return Conversion(
            lambda x, _: decimals.from_double(x, target), True, Sql(_from_double_in_sql)
        )
    exact = decimals.as_decimal(INTEGER_DECIMALS.get(source, source))
    digits = whole_digits(exact) + (exact.scale > target.scale)
    return Conversion(
        lambda x, _: decimals.rescaled(x.to_physical().cast(pl.Int128), exact, target),
        can_fail=digits > whole_digits(target),
        sql=_TRY_CAST if digits > whole_digits(target) else _CAST,
    )


def _from_text(target: DataType) -> Conversion | None:
    if target == BLOB:
        return _plain(BLOB)
    if isinstance(target, ArrayType | StructType) or target in (NULL, INTERVAL):
        return None

    def read(x: pl.Expr, zone: str) -> pl.Expr:
        if not is_integer(target):
            return _read(x.str.strip_chars(), target, zone)
        bare = _cast(x, target)
        rest = pl.when(bare.is_null()).then(x).str.strip_chars().str.replace(r"\.0*$", "")
        return bare.fill_null(_cast(rest, target))

    def in_sql(site: SqlSite, x: str) -> str | None:
        is_time = target in (TIMESTAMP, DATE)
        return sql_texts.read_constant_time(site) if is_time else sql_texts.read(site, x, target)

    return Conversion(read, True, Sql(in_sql))


def _read(text: pl.Expr, target: DataType, zone: str) -> pl.Expr:
    if target == TIMESTAMP:
        return parse_instant(text, zone)
    if target == DATE:
        return wall_clock(parse_instant(text, zone), zone).dt.date()
    if target == TIME:
        return parse_instant("2000-01-01 " + text, "UTC").dt.time()
    if target == BOOLEAN:
        words = text.str.to_lowercase()
        return words.replace_strict(BOOLEAN_WORDS, default=None, return_dtype=pl.Boolean)
    if isinstance(target, DecimalType):
        # Polars rounds ties to even, so a deciding 5 becomes a 6.
        text = text.str.replace(rf"(\.[0-9]{{{target.scale}}})5[0-9]*$", "${1}6")
    return _cast(text, target)


def _to_text(source: DataType) -> Conversion:
    if source == BLOB:
        return Conversion(
            lambda x, _: pl.when(x.bin.encode("hex").str.contains(_UTF_8)).then(x).cast(pl.String),
            can_fail=True,
            sql=Sql(spark="try_validate_utf8(CAST({0} AS STRING))"),
        )
    return Conversion(
        lambda x, zone: as_sql_text(x, source, zone),
        sql=Sql(lambda site, x: sql_texts.spelt(site, x, source)),
    )


def as_sql_text(x: pl.Expr, type_: DataType, zone: str) -> pl.Expr:
    """Spell a value as outputs do, but a timestamp as SQL writes it."""
    if type_ == TIMESTAMP:
        return wall_clock(x, zone).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return as_text(x, polars_types.polars_type(type_), zone)


def _between_arrays(source: ArrayType, target: ArrayType) -> Conversion | None:
    if (each := conversion(source.element, target.element)) is None:
        return None

    def convert(x: pl.Expr, zone: str) -> pl.Expr:
        items = x.list.eval(each.polars(pl.element(), zone))
        if not each.can_fail:
            return items
        return pl.when(items.list.drop_nulls().list.len() == x.list.drop_nulls().list.len()).then(
            items
        )

    plain = each.sql is _CAST or source.element == NULL
    return Conversion(convert, each.can_fail, _CAST if plain else NO_SQL)


def _between_structs(source: StructType, target: StructType) -> Conversion | None:
    """Fields correspond by position."""
    pairs = zip(source.fields, target.fields, strict=False)
    steps = [
        (old.name, new.name, how) for old, new in pairs if (how := conversion(old.type, new.type))
    ]
    if not len(steps) == len(source.fields) == len(target.fields):
        return None

    def convert(x: pl.Expr, zone: str) -> pl.Expr:
        fields, whole = [], x.is_not_null()
        for old, new, how in steps:
            fields.append(how.polars(x.struct.field(old), zone).alias(new))
            if how.can_fail:
                whole &= x.struct.field(old).is_null() | fields[-1].is_not_null()
        return pl.when(whole).then(pl.struct(fields))

    plain = all(how.sql in (_CAST, _SAME) for _, _, how in steps)
    can_fail = any(how.can_fail for _, _, how in steps)
    return Conversion(convert, can_fail, _CAST if plain else NO_SQL)
