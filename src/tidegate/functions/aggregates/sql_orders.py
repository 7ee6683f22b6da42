"""The SQL of aggregates that depend on the order of rows, which Spark must be told."""

from __future__ import annotations

from tidegate.functions.sql.templates import AggregateSite, Sql
from tidegate.functions.sql.times import flink_utc_clock, is_steady
from tidegate.plan.types import (
    BOOLEAN,
    STRING,
    TIMESTAMP,
    DataType,
    is_numeric,
)


def _is_simple(type_: DataType) -> bool:
    return type_ in (BOOLEAN, STRING) or is_numeric(type_)


def at_end(by_rank: str, name: str) -> Sql:
    def sql(site: AggregateSite, x: str) -> str | None:
        skips = site.option("ignore_nulls")
        if site.on_spark and site.frame and site.frame.unit == "rows":
            return None if site.filtered and not skips else f"@{name}({x}{', true' * skips})"
        if site.position is None:
            return None
        if not skips:
            known = site.on_spark and not site.filtered
            return f"@{by_rank}({x}, {site.position})" if known else None
        if site.on_spark:
            return f"@{by_rank}({x}, CASE WHEN {x} IS NOT NULL THEN {site.position} END)"
        return f"@{name}({x})" if _is_simple(site.type_of(0)) else None

    return Sql(sql)


def at_rank(name: str) -> Sql:
    def on_spark(site: AggregateSite, x: str, y: str) -> str | None:
        rank = (
            f"CASE WHEN {x} IS NOT NULL AND {y} IS NOT NULL THEN struct({y}, {site.position}) END"
        )
        return site.position and f"@{name.lower()}_by({x}, {rank})"

    def on_flink(site: AggregateSite, x: str, time: str) -> str | None:
        """It has no such function, so the value follows its time in one text."""
        if site.type_of(1) != TIMESTAMP or not _is_simple(site.type_of(0)):
            return None
        clock = time if is_steady(site.zone) else flink_utc_clock(time)
        best = f"@{name}(CAST({clock} AS STRING) || CAST({x} AS STRING))"
        return f"CAST(SUBSTRING({best}, {len('2024-03-31 14:30:00.000') + 1}) AS {{type}})"

    return Sql(spark=on_spark, flink=on_flink)


def _in_order(site: AggregateSite, x: str) -> str | None:
    if site.position is None or site.call.distinct:
        return None
    rows = f"array_sort(@collect_list(named_struct('at', {site.position}, 'item', {x})))"
    return f"{rows}.item"


def listed(site: AggregateSite, x: str) -> str | None:
    items = None if site.frame and site.filtered else _in_order(site, x)
    return items and f"CASE WHEN @count(1) > 0 THEN {items} END"


def joined(site: AggregateSite, x: str) -> str | None:
    items, separator = _in_order(site, x), site.text(site.option("separator"))
    return items and f"CASE WHEN @count({x}) > 0 THEN array_join({items}, {separator}) END"
