"""Rounding, moving and subtracting times. Days and longer units follow the zone's calendar."""

from __future__ import annotations

from datetime import timedelta

from tidegate.diagnostics import mistake
from tidegate.functions.casts import cast, coerce
from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import (
    ANY,
    Constant,
    Failure,
    Form,
    Rewrite,
    Site,
    constant,
    unless_constant,
)
from tidegate.functions.lazy import pl
from tidegate.functions.literals import text
from tidegate.functions.scalars import time_arithmetic_sql as in_sql
from tidegate.functions.scalars.arithmetic import MINUS, PLUS
from tidegate.functions.scalars.time_operators import OUT_OF_TIME
from tidegate.functions.sql.templates import Sql
from tidegate.functions.times.instants import (
    ALL_TIME,
    from_micros,
    localize,
    micros,
    wall_clock,
)
from tidegate.functions.times.units import (
    A_MONDAY,
    ALL_MONTHS,
    DAYS_IN,
    FIXED_LENGTHS,
    MICROSECONDS_IN,
    MONTHS_IN,
    unit_named,
)
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BIGINT, DATE, INTERVAL, STRING, TIMESTAMP
from tidegate.plan.windows import DAY

_UNIT = Constant(STRING)
_SAFE_COUNT = 100


def _naive(count: pl.Expr) -> pl.Expr:
    return count.cast(pl.Datetime("us"))


def _month_number(wall: pl.Expr) -> pl.Expr:
    return wall.dt.year().cast(pl.Int64) * 12 + wall.dt.month() - 1


def _bucket(site: Site, time: pl.Expr, length: int, origin: pl.Expr | int = 0) -> pl.Expr:
    """Round down on the wall clock. Short buckets keep apart the two hours that it shows twice."""
    wall = site.share(micros(wall_clock(time, site.zone)))
    excess = (wall - origin) % length
    if length <= MICROSECONDS_IN["hour"]:
        return (micros(time) - excess).cast(site.dtype)
    return localize(site.share(_naive(wall - excess)), site.zone)


def _floor(site: Site, time: pl.Expr, unit: str) -> pl.Expr:
    if unit in FIXED_LENGTHS:
        return _bucket(site, time, FIXED_LENGTHS[unit], A_MONDAY)
    month = site.share(
        _month_number(wall_clock(time, site.zone)) // MONTHS_IN[unit] * MONTHS_IN[unit]
    )
    return localize(site.share(pl.datetime(month // 12, month % 12 + 1, 1)), site.zone)


def _ceil(site: Site, time: pl.Expr, _: pl.Expr) -> pl.Expr:
    unit = unit_named(site.call.arguments[1])
    floor = site.share(_floor(site, time, unit))
    following = site.share(_moved(site, floor, pl.lit(1, pl.Int64), unit))
    ceiling = pl.when(floor == time).then(time).otherwise(_floor(site, following, unit))
    return from_micros(site.share(micros(ceiling)))


def _moved(site: Site, time: pl.Expr, count: pl.Expr, unit: str) -> pl.Expr:
    """A count so large that it leaves the calendar is cut to one that just does."""
    if unit in MONTHS_IN:
        most = ALL_MONTHS // MONTHS_IN[unit]
        months = (count.clip(-most, most) * MONTHS_IN[unit]).cast(pl.String)
        wall = wall_clock(time, site.zone).dt.offset_by(months + "mo")
    else:
        most = ALL_TIME // FIXED_LENGTHS[unit] + 1
        length = count.clip(-most, most) * FIXED_LENGTHS[unit]
        if unit not in DAYS_IN:
            return (micros(time) + length).cast(site.dtype)
        wall = _naive(micros(wall_clock(time, site.zone)) + length)
    return pl.when(count == 0).then(time).otherwise(localize(site.share(wall), site.zone))


def _add(site: Site, _: pl.Expr, count: pl.Expr, time: pl.Expr) -> pl.Expr:
    moved = _moved(site, site.share(time), count, unit_named(site.call.arguments[0]))
    return from_micros(site.share(micros(moved))) if site.call.fallible else moved


def _elapsed(site: Site, _: pl.Expr, start: pl.Expr, end: pl.Expr) -> pl.Expr:
    unit = unit_named(site.call.arguments[0])
    if unit not in MICROSECONDS_IN:
        start, end = (site.share(wall_clock(time, site.zone)) for time in (start, end))
    if unit in FIXED_LENGTHS:
        passed, size = micros(end) - micros(start), FIXED_LENGTHS[unit]
    else:
        # Each month counts as 32 days, so that what is left of one never makes up another.
        a, b = (
            (_month_number(wall) * 32 + wall.dt.day()) * DAY + micros(wall) % DAY
            for wall in (start, end)
        )
        passed, size = b - a, MONTHS_IN[unit] * 32 * DAY
    passed = site.share(passed)
    return passed.abs() // size * passed.sign()


def _boundaries(unit: Expression, start: Expression, end: Expression) -> Expression:
    return _TIMESTAMPDIFF.call([unit, *(_DATE_TRUNC.call([unit, time]) for time in (start, end))])


def _check_unit(unit: Expression, *_: Expression) -> None:
    unit_named(unit)


def _check_bucket(length: Expression, *_: Expression) -> None:
    if not timedelta(0) < constant(length) <= timedelta(days=366 * _SAFE_COUNT):
        message = f"a bucket must be longer than zero, and at most {_SAFE_COUNT} years"
        raise mistake("bad-interval", message, length.span, "write it like INTERVAL '15' MINUTE")


def _time_bucket(site: Site, _: pl.Expr, time: pl.Expr, *origin: pl.Expr) -> pl.Expr:
    length = site.constant(0) // timedelta.resolution
    if origin:
        return _bucket(site, time, length, micros(wall_clock(origin[0], site.zone)))
    return _bucket(site, time, length, A_MONDAY if length % (7 * DAY) == 0 else 0)


FLOOR_TIME = Rewrite([TIMESTAMP, _UNIT], lambda time, unit: _DATE_TRUNC.call([unit, time]))
CEIL_TIME = Form(
    [TIMESTAMP, _UNIT], TIMESTAMP, _ceil, [OUT_OF_TIME], lambda _, unit: unit_named(unit)
)
_DATE_TRUNC: ScalarFunction = define(
    "date_trunc('unit', ts)",
    "The start of the microsecond, millisecond, second, minute, hour, day, week (a Monday), month, "
    "quarter, year or decade.",
    Form(
        [_UNIT, TIMESTAMP],
        TIMESTAMP,
        lambda site, _, time: _floor(site, time, unit_named(site.call.arguments[0])),
        check=_check_unit,
        sql=Sql(in_sql.floor),
    ),
    also="datetrunc timestamp_trunc",
)
_ADD = Form(
    [_UNIT, BIGINT, TIMESTAMP],
    TIMESTAMP,
    _add,
    [Failure(OUT_OF_TIME.reason, possible=unless_constant(1, lambda n: abs(n) <= _SAFE_COUNT))],
    _check_unit,
    name="timestampadd",
    sql=Sql(in_sql.add),
)


def _add_to(unit: Expression, count: Expression, time: Expression) -> Expression:
    moved = _ADD.build([unit, count, coerce(time, TIMESTAMP)], None)
    stays_a_date = time.type == DATE and unit_named(unit) not in MICROSECONDS_IN
    return cast(moved, DATE) if stays_a_date else moved


_TIMESTAMPADD = define(
    "timestampadd('unit', n, ts)",
    "`n` units later. Days and months keep the time of day, and stop at the end of a short month.",
    Rewrite([_UNIT, BIGINT, ANY], _add_to),
    also="dateadd",
)
_TIMESTAMPDIFF = define(
    "timestampdiff('unit', start, end)",
    "How many whole units have passed.",
    Form(
        [_UNIT, TIMESTAMP, TIMESTAMP], BIGINT, _elapsed, check=_check_unit, sql=Sql(in_sql.elapsed)
    ),
)

FUNCTIONS = (
    _DATE_TRUNC,
    define(
        "time_bucket(length, ts[, origin])",
        "The start of the bucket, counted from local midnight on 1970-01-01 (weeks: a Monday).",
        *(
            Form(
                [Constant(INTERVAL), TIMESTAMP, *origin],
                TIMESTAMP,
                _time_bucket,
                check=_check_bucket,
                sql=Sql(in_sql.time_bucket),
            )
            for origin in ([], [TIMESTAMP])
        ),
        also="date_bin",
    ),
    _TIMESTAMPADD,
    define(
        "add_months(ts, n)",
        "`timestampadd('month', n, ts)`.",
        Rewrite([TIMESTAMP, BIGINT], lambda ts, n: _TIMESTAMPADD.call([text("month"), n, ts])),
    ),
    define(
        "date_add(ts, length)",
        "`ts + length`. With a number, the date so many days later.",
        Rewrite([TIMESTAMP, INTERVAL], lambda *arguments: PLUS.call(arguments)),
        Rewrite([TIMESTAMP, BIGINT], lambda ts, days: PLUS.call([cast(ts, DATE), days])),
        Rewrite([_UNIT, BIGINT, TIMESTAMP], lambda *arguments: _TIMESTAMPADD.call(arguments)),
    ),
    define(
        "date_sub(ts, length)",
        "`ts - length`. With a number, the date so many days earlier.",
        Rewrite([TIMESTAMP, INTERVAL], lambda *arguments: MINUS.call(arguments)),
        Rewrite([TIMESTAMP, BIGINT], lambda ts, days: MINUS.call([cast(ts, DATE), days])),
    ),
    _TIMESTAMPDIFF,
    define(
        "date_diff('unit', start, end)",
        "How many starts of a unit were crossed. `datediff(end, start)` counts days.",
        Rewrite([_UNIT, TIMESTAMP, TIMESTAMP], _boundaries),
        Rewrite([TIMESTAMP, TIMESTAMP], lambda *ends: MINUS.call([cast(t, DATE) for t in ends])),
        also="datediff",
    ),
)
