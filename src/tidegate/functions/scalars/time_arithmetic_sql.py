"""The SQL forms of rounding, moving and subtracting times."""

from __future__ import annotations

from datetime import timedelta

from tidegate.functions.sql import times as sql_times
from tidegate.functions.sql.templates import SqlSite, clipped
from tidegate.functions.sql.times import placed, ticks, ticks_in, wall, wall_ticks
from tidegate.functions.times.instants import ALL_TIME, FIRST_INSTANT, LAST_INSTANT
from tidegate.functions.times.units import (
    A_MONDAY,
    ALL_MONTHS,
    DAYS_IN,
    FIXED_LENGTHS,
    MICROSECONDS_IN,
    MONTHS_IN,
    unit_named,
)
from tidegate.plan.windows import DAY, HOUR


def _bucket(site: SqlSite, length: int, origin: str) -> str | None:
    if not site.on_spark and length % 1000:
        return None
    since = wall_ticks(site, 1) + (f" - {origin}" if origin else "")
    excess = sql_times.floor_remainder(site, since, ticks_in(site, length))
    if length <= HOUR or sql_times.is_steady(site.zone):
        return f"{{1}} - {sql_times.length_of(site, excess)}"
    return placed(site, f"{wall(site, '{1}')} - {sql_times.length_of(site, excess)}")


def floor(site: SqlSite, _: str, time: str) -> str | None:
    unit = unit_named(site.call.arguments[0])
    if unit == "decade":
        return None
    if unit == "hour" and not sql_times.is_steady(site.zone):
        return _bucket(site, HOUR, "")
    if site.on_spark:
        if unit in MICROSECONDS_IN or sql_times.is_steady(site.zone):
            return f"date_trunc('{unit}', {time})"
        return placed(site, f"CAST(date_trunc('{unit}', {time}) AS DATE)")
    if unit in ("microsecond", "millisecond"):
        return time
    if unit == "week":
        return _bucket(site, 7 * DAY, str(ticks_in(site, A_MONDAY)))
    if unit in ("second", "minute"):
        return (
            _bucket(site, FIXED_LENGTHS[unit], "")
            if site.zone != "UTC"
            else f"FLOOR({time} TO {unit.upper()})"
        )
    if unit == "hour":
        return placed(site, f"FLOOR({wall(site, time)} TO HOUR)")
    day = f"CAST({time} AS DATE)"
    return placed(site, wall(site, day if unit == "day" else f"FLOOR({day} TO {unit.upper()})"))


def time_bucket(site: SqlSite, _: str, __: str, *origin: str) -> str | None:
    length = site.constant(0) // timedelta.resolution
    if origin:
        return _bucket(site, length, wall_ticks(site, 2))
    return _bucket(site, length, "" if length % (7 * DAY) else str(ticks_in(site, A_MONDAY)))


def add(site: SqlSite, _: str, count: str, time: str) -> str | None:
    unit, constant = unit_named(site.call.arguments[0]), site.constant(1)
    if unit in MICROSECONDS_IN:
        if not site.call.fallible and constant is not None:
            return sql_times.shifted(site, time, "+", constant * MICROSECONDS_IN[unit])
        if not (size := ticks_in(site, MICROSECONDS_IN[unit])):
            return None
        most = ALL_TIME // MICROSECONDS_IN[unit] + 1
        near = f"CASE WHEN {count} >= -{most} AND {count} <= {most} THEN {count} * {size} END"
        return sql_times.instant_in_range(site, f"{ticks(site, 2)} + {near}")
    name, size, most = (
        ("DAY", DAYS_IN[unit], ALL_TIME // DAY + 1)
        if unit in DAYS_IN
        else ("MONTH", MONTHS_IN[unit], ALL_MONTHS)
    )
    steps = clipped(site, 1, -most // size, most // size + 1) + f" * {size}" * (size > 1)
    moved = placed(site, f"TIMESTAMPADD({name}, {steps}, {wall(site, time)})")
    if site.call.fallible:
        first, last = (
            sql_times.instant(site, str(ticks_in(site, end)))
            for end in (FIRST_INSTANT, LAST_INSTANT)
        )
        moved = f"CASE WHEN {moved} >= {first} AND {moved} <= {last} THEN {moved} END"
    return moved if constant else f"CASE WHEN {count} = 0 THEN {time} ELSE {moved} END"


def elapsed(site: SqlSite, *_: str) -> str:
    unit = unit_named(site.call.arguments[0])

    def count(index: int) -> str:
        if unit in FIXED_LENGTHS:
            return (ticks if unit in MICROSECONDS_IN else wall_ticks)(site, index)
        year, month, day = (
            f"EXTRACT({name} FROM CAST({{{index}}} AS DATE))" for name in ("YEAR", "MONTH", "DAY")
        )
        clock = sql_times.floor_remainder(site, wall_ticks(site, index), ticks_in(site, DAY))
        days = f"CAST(({year} * 12 + {month}) * 32 + {day} AS BIGINT)"
        return f"({days} * {ticks_in(site, DAY)} + {clock})"

    passed = f"({count(2)} - {count(1)})"
    if unit in MICROSECONDS_IN and not site.on_spark:
        passed = f"({sql_times.flink_elapsed('{2}', '{1}')})"
    size = ticks_in(site, FIXED_LENGTHS.get(unit) or MONTHS_IN[unit] * 32 * DAY)
    return sql_times.truncated(site, passed, size) if size else f"{passed} * 1000"
