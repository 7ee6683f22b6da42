"""The SQL of aggregates that depend on the order of rows, which Spark must be told."""

from __future__ import annotations

from tidegate.functions.sql import AggregateSite, Sql
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, INT, STRING, DecimalType


def at_end(on_spark: str, on_flink: str) -> Sql:
    def sql(site: AggregateSite, x: str) -> str | None:
        if site.position is None:
            return None
        if not site.option("ignore_nulls"):
            known = site.on_spark and not site.filtered
            return f"@{on_spark}({x}, {site.position})" if known else None
        if site.on_spark:
            return f"@{on_spark}({x}, CASE WHEN {x} IS NOT NULL THEN {site.position} END)"
        type_ = site.type_of(0)
        takes = type_ in (BOOLEAN, INT, BIGINT, DOUBLE, STRING) or isinstance(type_, DecimalType)
        return f"@{on_flink}({x})" if takes else None

    return Sql(sql)


def at_rank(name: str) -> Sql:
    def on_spark(site: AggregateSite, x: str, y: str) -> str | None:
        rank = (
            f"CASE WHEN {x} IS NOT NULL AND {y} IS NOT NULL THEN struct({y}, {site.position}) END"
        )
        return site.position and f"@{name}({x}, {rank})"

    return Sql(spark=on_spark)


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
