"""The longer SQL forms of the arithmetic operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tidegate.functions.sql.templates import Sql, SqlSite, if_fallible
from tidegate.plan.expressions import Literal
from tidegate.plan.types import (
    DOUBLE,
    MAX_DECIMAL_DIGITS,
)

CAREFULLY = {"+": "try_add", "-": "try_subtract", "*": "try_multiply", "%": "try_mod"}
NO_DECIMAL_ON_FLINK = "TRY_CAST({result} AS STRING) IS NULL AND {0} IS NOT NULL AND {1} IS NOT NULL"
"""Its planner holds that a sum is NULL only if an operand is, and would drop a plain test."""
_KEPT_SCALE = 6
"""Spark and Flink give up the digits after these to make room for a long DECIMAL."""


def exact_sql(
    symbol: str,
    digits: Callable[..., tuple[int, int]],
    *,
    spare: bool = False,
    strict: bool = False,
) -> Sql:
    def sql(site: SqlSite, x: str, y: str) -> str | None:
        whole, scale = digits(*site.call.arguments)
        if whole + scale + spare > MAX_DECIMAL_DIGITS and (strict or scale > _KEPT_SCALE):
            return None
        if not site.call.fallible:
            return f"CAST({x} {symbol} {y} AS {{type}})"
        if site.on_spark:
            return f"TRY_CAST({CAREFULLY[symbol]}({x}, {y}) AS {{type}})"
        return None if symbol == "%" else f"TRY_CAST({x} {symbol} {y} AS {{type}})"

    return Sql(sql)


def division(symbol: str, on_spark: str, *, on_flink: bool = True) -> Sql:
    return Sql(
        spark=if_fallible(on_spark, f"{{0}} {symbol} {{1}}"),
        flink=partial(division_on_flink, symbol) if on_flink else None,
        widens=on_spark.startswith("try_divide"),
    )


def division_on_flink(symbol: str, site: SqlSite, x: str, y: str) -> str:
    """Its planner raises where a constant divisor is zero or NULL."""
    if isinstance(site.call.arguments[1], Literal):
        return f"{x} {symbol} {y}" if site.constant(1) else "CAST(NULL AS {type})"
    return f"{x} / {y}" if site.call.type == DOUBLE else f"{x} {symbol} NULLIF({y}, 0)"


def keeping_digits(template: str) -> Sql:
    """Spark rounds a DECIMAL to 34 digits to change its sign."""

    def on_spark(site: SqlSite, _: str) -> str | None:
        return None if getattr(site.call.type, "precision", 0) > 34 else template

    return Sql(template, spark=on_spark)
