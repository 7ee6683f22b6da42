"""Counts, sums and means."""

from __future__ import annotations

import sys
from collections.abc import Callable

from tidegate.functions import decimals
from tidegate.functions.aggregates import folds
from tidegate.functions.aggregates.definition import AggregateFunction, Typed
from tidegate.functions.aggregates.folds import Fold
from tidegate.functions.aggregates.forms import Folded, Operands
from tidegate.functions.calls import call
from tidegate.functions.casts import coerce
from tidegate.functions.lazy import pl, polars_types
from tidegate.functions.literals import text
from tidegate.functions.sql.templates import AggregateSite, Sql
from tidegate.functions.sql.times import spark_interval, ticks
from tidegate.plan import types
from tidegate.plan.expressions import And, Expression
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, DecimalType

_SAFE_DIGITS = 24
"""No input has enough rows for a sum of such DECIMALs to overflow."""
_WIDE_SUM = "@SUM(CAST({0} AS DECIMAL(19, 0)))"


def counted(x: pl.Expr) -> tuple[Fold, pl.Expr]:
    return folds.SUM, x.is_not_null().cast(pl.Int64)


def _summed(x: pl.Expr) -> tuple[Fold, pl.Expr]:
    return folds.SUM, pl.when(x.is_not_null()).then(x).otherwise(0)


def count_of_rows(of: Operands, finish: Callable[[pl.Expr], pl.Expr]) -> Folded:
    return Folded([counted(of.column("included"))], finish, counts_rows=True)


def _check_count(*values: Expression) -> Typed:
    if len(values) < 2:
        return Typed(values, BIGINT)
    whole = And(tuple(call("is_not_null", x) for x in values))
    row = call("named_struct", *(part for n, x in enumerate(values) for part in (text(f"f{n}"), x)))
    return Typed([call("if", whole, row)], BIGINT)


def _count(of: Operands) -> Folded:
    if not of.call.arguments:
        return count_of_rows(of, lambda count: count.fill_null(0))
    return Folded([counted(of[0])], lambda count: count.fill_null(0))


def _check_sum(x: Expression) -> Typed:
    if isinstance(x.type, DecimalType):
        widest = DecimalType(types.MAX_DECIMAL_DIGITS, x.type.scale)
        return Typed([x], widest, fallible=x.type.precision > _SAFE_DIGITS)
    if types.is_integer(x.type):
        return Typed([x], BIGINT, fallible=x.type == BIGINT)
    return Typed([x], x.type) if x.type == types.INTERVAL else Typed([coerce(x, DOUBLE)], DOUBLE)


def _sum(of: Operands) -> Folded:
    def finish(total: pl.Expr, count: pl.Expr, *_: pl.Expr) -> pl.Expr:
        return pl.when(count > 0).then(total)

    def overflow(total: pl.Expr, _: pl.Expr, roughly: pl.Expr) -> pl.Expr:
        wrapped = (roughly - total).abs() > 2.0**62
        return pl.when(wrapped).then(pl.lit("the sum does not fit in a BIGINT"))

    if isinstance(of.call.type, DecimalType) and of.call.fallible:
        return _wide_sum(of[0].to_physical(), of.call.type)
    held_as = BIGINT if of.call.type == types.INTERVAL else of.call.type
    parts = [_summed(of[0].cast(polars_types.polars_type(held_as))), counted(of[0])]
    if not of.call.fallible:
        return Folded(parts, finish)
    # A sum that wraps on the way is still right if the true one fits, which a rough one shows.
    return Folded([*parts, _summed(of[0].cast(pl.Float64))], finish, overflow)


def _wide_sum(units: pl.Expr, type_: DecimalType) -> Folded:
    """Sums the high and the low digits apart, so that neither total can overflow."""
    half = types.MAX_DECIMAL_DIGITS // 2
    base = decimals.power_of_ten(half)

    def total(high: pl.Expr, low: pl.Expr, count: pl.Expr) -> pl.Expr:
        high, low = high.to_physical(), low.to_physical()
        high = high + low // base
        fits = (count > 0) & (high.abs() <= base)
        return decimals.from_units(pl.when(fits).then(high * base + low % base), type_)

    def overflow(high: pl.Expr, low: pl.Expr, count: pl.Expr) -> pl.Expr:
        lost = (count > 0) & total(high, low, count).is_null()
        return pl.when(lost).then(pl.lit(f"the sum does not fit in a {type_}"))

    whole = DecimalType(types.MAX_DECIMAL_DIGITS, 0)
    halves = [_summed(decimals.from_units(x, whole)) for x in (units // base, units % base)]
    return Folded([*halves, counted(units)], total, overflow)


def _check_average(x: Expression) -> Typed:
    return Typed([x], x.type) if x.type == types.INTERVAL else of_doubles(x)


def of_doubles(x: Expression) -> Typed:
    return Typed([coerce(x, DOUBLE)], DOUBLE)


def _average(of: Operands) -> Folded:
    parts = [_summed(of[0].to_physical().cast(pl.Float64)), counted(of[0])]
    return Folded(parts, lambda total, count: pl.when(count > 0).then(total / count))


_COUNT_SQL = Sql(lambda _, x="*": f"@COUNT({x})")


def _sum_in_sql(site: AggregateSite, x: str) -> str | None:
    if site.call.type == types.INTERVAL and site.on_spark:
        return "@try_sum({0})"
    if isinstance(site.call.type, DecimalType):
        return None if site.call.fallible else "@SUM(CAST({0} AS {type}))"
    if site.call.fallible and site.on_spark:
        return f"TRY_CAST({_WIDE_SUM} AS BIGINT)"
    narrow = site.type_of(0) == types.INT and not site.on_spark
    return "@SUM(CAST({0} AS BIGINT))" if narrow else "@SUM({0})"


def _average_in_sql(site: AggregateSite, x: str) -> str | None:
    if site.call.type == DOUBLE:
        return "@AVG({0})"
    return spark_interval(f"CAST(@AVG({ticks(site, 0)}) AS BIGINT)") if site.on_spark else None


FUNCTIONS = (
    AggregateFunction(
        "count",
        "count(*), count(x, ...)",
        "The number of rows, or of those in which no argument is NULL.",
        (0, sys.maxsize),
        _check_count,
        _count,
        sql=_COUNT_SQL,
        distinct="matters",
        counts=True,
    ),
    AggregateFunction(
        "approx_count_distinct",
        "approx_count_distinct(x)",
        "`count(DISTINCT x)`, which is exact.",
        (1, 1),
        _check_count,
        _count,
        sql=_COUNT_SQL,
        distinct="always",
        counts=True,
    ),
    AggregateFunction(
        "count_if",
        "count_if(condition)",
        "The number of rows where the condition is true.",
        (1, 1),
        lambda x: Typed([coerce(x, BOOLEAN)], BIGINT),
        lambda of: Folded([_summed(of[0].cast(pl.Int64))], lambda count: count.fill_null(0)),
        sql=Sql("@COUNT(CASE WHEN {0} THEN 1 END)"),
        counts=True,
    ),
    AggregateFunction(
        "sum",
        "sum(x)",
        "The sum; NULL with no values.",
        (1, 1),
        _check_sum,
        _sum,
        sql=Sql(_sum_in_sql),
        sql_overflow=Sql(f"{_WIDE_SUM} < {-(2**63)} OR {_WIDE_SUM} > {2**63 - 1}"),
        distinct="matters",
    ),
    AggregateFunction(
        "avg",
        "avg(x)",
        "The mean, as a DOUBLE or an INTERVAL.",
        (1, 1),
        _check_average,
        _average,
        sql=Sql(_average_in_sql),
        aliases=("mean",),
        distinct="matters",
    ),
)
