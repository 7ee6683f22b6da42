"""The fields of a time, as the clocks and calendars of the project's zone show them."""

from __future__ import annotations

from collections.abc import Callable

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import Constant, Form, Rewrite, Site
from tidegate.functions.lazy import pl
from tidegate.functions.literals import text
from tidegate.functions.scalars.time_conversions import EPOCH
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.functions.sql.times import ticks, ticks_in, truncated
from tidegate.functions.times.instants import micros, wall_clock
from tidegate.functions.times.units import FIXED_LENGTHS, unit_named
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BIGINT, DATE, INTERVAL, STRING, TIME, TIMESTAMP, DataType
from tidegate.plan.windows import SECOND

_Fields = dict[str, Callable[["pl.Expr"], "pl.Expr"]]

_OF_CLOCK: _Fields = {
    "hour": lambda t: t.dt.hour(),
    "minute": lambda t: t.dt.minute(),
    "second": lambda t: t.dt.second(),
    "millisecond": lambda t: t.dt.millisecond(),
    "microsecond": lambda t: t.dt.microsecond(),
}
_OF_CALENDAR: _Fields = {
    "century": lambda t: t.dt.century(),
    "decade": lambda t: t.dt.year() // 10,
    "year": lambda t: t.dt.year(),
    "isoyear": lambda t: t.dt.iso_year(),
    "quarter": lambda t: t.dt.quarter(),
    "month": lambda t: t.dt.month(),
    "week": lambda t: t.dt.week(),
    "day": lambda t: t.dt.day(),
    "doy": lambda t: t.dt.ordinal_day(),
    "dow": lambda t: t.dt.weekday() % 7,
    "isodow": lambda t: t.dt.weekday(),
    "dayofweek": lambda t: t.dt.weekday() % 7 + 1,
}
_PER_NEXT = {"hour": 24, "minute": 60, "second": 60, "millisecond": 1000, "microsecond": SECOND}
_ON_SPARK = {
    "century": "(year({0}) + 99) DIV 100",
    "decade": "year({0}) DIV 10",
    "isoyear": "EXTRACT(YEAROFWEEK FROM {0})",
    "dow": "dayofweek({0}) - 1",
    "isodow": "weekday({0}) + 1",
    "second": "second({0})",
    "millisecond": "pmod(unix_millis({0}), 1000)",
    "microsecond": "pmod(unix_micros({0}), 1000000)",
}
_ON_FLINK = {
    "dow": "DAYOFWEEK({0}) - 1",
    "isodow": "(DAYOFWEEK({0}) + 5) % 7 + 1",
    "dayofweek": "DAYOFWEEK({0})",
    "microsecond": "EXTRACT(MILLISECOND FROM {0}) * 1000",
}


def _of_length(unit: int, per_next: int) -> Callable[[pl.Expr], pl.Expr]:
    return lambda length: micros(length).abs() // unit % per_next * micros(length).sign()


_FIELDS: dict[DataType, _Fields] = {
    TIMESTAMP: _OF_CALENDAR | _OF_CLOCK,
    TIME: _OF_CLOCK,
    INTERVAL: {
        "day": lambda length: length.dt.total_days(),
        **{name: _of_length(FIXED_LENGTHS[name], count) for name, count in _PER_NEXT.items()},
    },
}


def _field(site: Site, time: pl.Expr, _: pl.Expr) -> pl.Expr:
    type_ = site.type_of(0)
    local = wall_clock(time, site.zone) if type_ == TIMESTAMP else time
    return _FIELDS[type_][site.constant(1)](local).cast(pl.Int64)


def _field_in_sql(site: SqlSite, time: str, _: str) -> str:
    name = site.constant(1)
    if site.type_of(0) != INTERVAL:
        usual = f"EXTRACT({name.upper()} FROM {{0}})"
        if site.on_spark:
            return _ON_SPARK.get(name, usual)
        # Of a whole timestamp before 1970, Flink's fields are wrong.
        part = f"CAST({time} AS {'TIME(3)' if name in _OF_CLOCK else 'DATE'})"
        return _ON_FLINK.get(name, usual).format(part if site.type_of(0) == TIMESTAMP else time)
    if name == "microsecond" and not site.on_spark:
        return f"{time} % 1000 * 1000"
    whole = truncated(site, ticks(site, 0), ticks_in(site, FIXED_LENGTHS[name]))
    return f"{whole} % {_PER_NEXT[name]}" if name in _PER_NEXT else whole


_FIELD = Form([], BIGINT, _field, name="extract", sql=Sql(_field_in_sql, gives_int=True))


def _extract(field: Expression, time: Expression) -> Expression:
    known = [*_FIELDS[time.type], *(["epoch"] if time.type != TIME else [])]
    name = unit_named(field, known)
    return EPOCH.call([time]) if name == "epoch" else _FIELD.build([time, text(name)], None)


def _shorthand(name: str, summary: str, field: str = "", also: str = "") -> ScalarFunction:
    field = field or name
    types = [type_ for type_, fields in _FIELDS.items() if field in fields]
    forms = (Rewrite([type_], lambda time: _extract(text(field), time)) for type_ in types)
    return define(f"{name}(ts)", summary, *forms, also=also)


def _of_day(result: DataType, polars: Callable[[pl.Expr], pl.Expr], sql: Sql) -> Form:
    return Form(
        [TIMESTAMP], result, lambda site, time: polars(wall_clock(time, site.zone)), sql=sql
    )


FUNCTIONS = (
    define(
        "extract('field', ts)",
        "`EXTRACT(field FROM ts)`, of a timestamp, date, time or interval. The fields are "
        f"{', '.join(_FIELDS[TIMESTAMP])} and epoch. `dow` is 0 on Sunday, to 6.",
        *(Rewrite([Constant(STRING), type_], _extract) for type_ in _FIELDS),
        also="date_part datepart",
    ),
    _shorthand("year", "The year."),
    _shorthand("quarter", "1 to 4."),
    _shorthand("month", "1 to 12."),
    _shorthand("week", "The ISO week, 1 to 53.", also="weekofyear"),
    _shorthand("day", "The day of the month.", also="dayofmonth"),
    _shorthand("dayofyear", "1 to 366.", "doy"),
    _shorthand("dayofweek", "1 on Sunday, to 7."),
    _shorthand("isodow", "1 on Monday, to 7."),
    _shorthand("hour", "0 to 23."),
    _shorthand("minute", "0 to 59."),
    _shorthand("second", "0 to 59."),
    _shorthand("millisecond", "0 to 999."),
    _shorthand("microsecond", "0 to 999,999."),
    define(
        "dayname(ts)",
        "`Monday` and so on.",
        _of_day(STRING, lambda t: t.dt.to_string("%A"), Sql(spark="date_format({0}, 'EEEE')")),
    ),
    define(
        "monthname(ts)",
        "`January` and so on.",
        _of_day(STRING, lambda t: t.dt.to_string("%B"), Sql(spark="date_format({0}, 'MMMM')")),
    ),
    define(
        "last_day(ts)",
        "The last date of the month.",
        _of_day(DATE, lambda t: t.dt.date().dt.month_end(), Sql(spark="last_day({0})")),
    ),
)
