"""The forms of the arithmetic operators that take times and intervals."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta

from tidegate.functions.floats import divided
from tidegate.functions.forms import Failure, Form, Site, unless_constant
from tidegate.functions.lazy import pl
from tidegate.functions.sql import times as sql_times
from tidegate.functions.sql.templates import Sql, SqlSite, clipped
from tidegate.functions.sql.times import is_steady, spark_interval, ticks
from tidegate.functions.times.instants import (
    ALL_TIME,
    from_micros,
    micros,
)
from tidegate.plan.types import BIGINT, DATE, DOUBLE, INTERVAL, TIME, TIMESTAMP, DataType
from tidegate.plan.windows import DAY

_Operation = Callable[["pl.Expr", "pl.Expr"], "pl.Expr"]
_ALL_DAYS = 10**7
_LONGEST_SAFE_SHIFT_DAYS = 36_600
_MOST_MILLISECONDS = 2**63 // 1000

OUT_OF_TIME = Failure("the time is outside the years 1 to 9999")


def on_times(symbol: str, apply: _Operation) -> list[Form]:
    careful = "try_add" if symbol == "+" else "try_subtract"

    def shift(site: Site, time: pl.Expr, length: pl.Expr) -> pl.Expr:
        if not site.call.fallible:
            return apply(time, length)
        return from_micros(apply(micros(time), micros(length).clip(-ALL_TIME - 1, ALL_TIME + 1)))

    def shift_in_sql(site: SqlSite, time: str, _: str) -> str | None:
        if site.call.fallible or site.constant(1) is None:
            moved = f"{careful}({{}}, {{}})" if site.on_spark else f"{{}} {symbol} {{}}"
            return sql_times.instant_in_range(site, moved.format(ticks(site, 0), ticks(site, 1)))
        return sql_times.shifted(site, time, symbol, site.constant(1) // timedelta.resolution)

    def add_days(_: Site, day: pl.Expr, days: pl.Expr) -> pl.Expr:
        return from_micros(apply(micros(day), days.clip(-_ALL_DAYS, _ALL_DAYS)) * DAY).dt.date()

    def add_days_in_sql(site: SqlSite, day: str, _: str) -> str:
        days = clipped(site, 1, -_ALL_DAYS, _ALL_DAYS)
        moved = f"TIMESTAMPADD(DAY, {days if symbol == '+' else f'-({days})'}, {day})"
        if site.on_spark:
            moved = f"{day} {symbol} {days}"
        known = f"{moved} >= DATE '0001-01-01' AND {moved} <= DATE '9999-12-31'"
        return f"CASE WHEN {known} THEN {moved} END"

    def around_the_clock(_: Site, time: pl.Expr, length: pl.Expr) -> pl.Expr:
        moved = apply(micros(time) // 1000, micros(length) % DAY)
        return (moved % DAY * 1000).cast(pl.Time)

    far = unless_constant(1, lambda length: abs(length.days) < _LONGEST_SAFE_SHIFT_DAYS)
    too_far = Failure(OUT_OF_TIME.reason, possible=far)
    total = f"{{0}} {symbol} {{1}}"
    return [
        Form([TIMESTAMP, INTERVAL], TIMESTAMP, shift, [too_far], sql=Sql(shift_in_sql)),
        Form([DATE, BIGINT], DATE, add_days, [OUT_OF_TIME], sql=Sql(add_days_in_sql)),
        Form([TIME, INTERVAL], TIME, around_the_clock),
        _interval(
            [INTERVAL, INTERVAL],
            lambda x, y: apply(micros(x).cast(pl.Int128), micros(y)),
            Sql(
                spark=f"{careful}({{all}})",
                flink=f"CASE WHEN ABS({total}) <= {_MOST_MILLISECONDS} THEN {total} END",
            ),
        ),
    ]


def _interval(parameters: list[DataType], count: _Operation, sql: Sql) -> Form:
    """Return the form that gives an INTERVAL of so many microseconds."""
    return Form(
        parameters,
        INTERVAL,
        lambda _, x, y: count(x, y).cast(pl.Int64, strict=False).cast(pl.Duration("us")),
        [Failure("the interval is out of range")],
        sql=sql,
    )


def scaled(apply: _Operation, template: str) -> Form:
    def on_spark(site: SqlSite, _: str, factor: str) -> str:
        return spark_interval(
            f"TRY_CAST(rint({template.format(ticks(site, 0), factor)}) AS BIGINT)"
        )

    return _interval(
        [INTERVAL, DOUBLE], lambda x, y: apply(micros(x), y).round(), Sql(spark=on_spark)
    )


def _elapsed_on_spark(site: SqlSite, end: str, start: str) -> str:
    if is_steady(site.zone):
        return f"{end} - {start}"
    return spark_interval(f"{ticks(site, 0)} - {ticks(site, 1)}")


BETWEEN_TIMES = [
    Form(
        [DATE, DATE],
        BIGINT,
        lambda _, x, y: micros(x) - micros(y),
        inline=True,
        sql=Sql(
            spark="CAST(datediff({0}, {1}) AS BIGINT)",
            flink="CAST(TIMESTAMPDIFF(DAY, {1}, {0}) AS BIGINT)",
        ),
    ),
    Form(
        [TIMESTAMP, TIMESTAMP],
        INTERVAL,
        lambda _, x, y: x - y,
        inline=True,
        sql=Sql(spark=_elapsed_on_spark, flink=sql_times.flink_elapsed("{0}", "{1}")),
    ),
    Form([TIME, TIME], INTERVAL, lambda site, x, y: (x - y).cast(site.dtype), inline=True),
]
RATIO = Form(
    [INTERVAL, INTERVAL],
    DOUBLE,
    lambda _, x, y: divided(micros(x), micros(y)),
    [
        Failure(
            "division by zero",
            lambda _, x, y: x.is_not_null() & (micros(y) == 0),
            unless_constant(1, bool),
            Sql(lambda site, x, _: f"{ticks(site, 1)} = 0 AND {x} IS NOT NULL"),
        )
    ],
    sql=Sql(lambda site, *_: f"CAST({ticks(site, 0)} AS DOUBLE) / NULLIF({ticks(site, 1)}, 0)"),
)
