"""The fields of a time, as the clocks and calendars of the project's zone show them."""

from __future__ import annotations

from collections.abc import Callable

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import Constant, Form, Rewrite, Site
from tidegate.functions.instants import DAY, HOUR, MINUTE, SECOND, micros, wall_clock
from tidegate.functions.lazy import pl
from tidegate.functions.literals import text
from tidegate.functions.scalars.time_conversions import EPOCH
from tidegate.functions.time_units import unit_named
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BIGINT, DATE, INTERVAL, STRING, TIME, TIMESTAMP, DataType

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


def _of_length(unit: int, per_next: int) -> Callable[[pl.Expr], pl.Expr]:
    return lambda length: micros(length).abs() // unit % per_next * micros(length).sign()


_FIELDS: dict[DataType, _Fields] = {
    TIMESTAMP: _OF_CALENDAR | _OF_CLOCK,
    TIME: _OF_CLOCK,
    INTERVAL: {
        "day": lambda length: length.dt.total_days(),
        "hour": _of_length(HOUR, DAY // HOUR),
        "minute": _of_length(MINUTE, 60),
        "second": _of_length(SECOND, 60),
        "millisecond": _of_length(1000, 1000),
        "microsecond": _of_length(1, SECOND),
    },
}


def _field(site: Site, time: pl.Expr, _: pl.Expr) -> pl.Expr:
    type_ = site.type_of(0)
    local = wall_clock(time, site.zone) if type_ == TIMESTAMP else time
    return _FIELDS[type_][site.constant(1)](local).cast(pl.Int64)


_FIELD = Form([], BIGINT, _field, name="extract")


def _extract(field: Expression, time: Expression) -> Expression:
    known = [*_FIELDS[time.type], *(["epoch"] if time.type != TIME else [])]
    name = unit_named(field, known)
    return EPOCH.call([time]) if name == "epoch" else _FIELD.build([time, text(name)], None)


def _shorthand(name: str, summary: str, field: str = "", also: str = "") -> ScalarFunction:
    field = field or name
    types = [type_ for type_, fields in _FIELDS.items() if field in fields]
    forms = (Rewrite([type_], lambda time: _extract(text(field), time)) for type_ in types)
    return define(f"{name}(ts)", summary, *forms, also=also)


def _of_day(result: DataType, polars: Callable[[pl.Expr], pl.Expr]) -> Form:
    return Form([TIMESTAMP], result, lambda site, time: polars(wall_clock(time, site.zone)))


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
    define("dayname(ts)", "`Monday` and so on.", _of_day(STRING, lambda t: t.dt.to_string("%A"))),
    define(
        "monthname(ts)", "`January` and so on.", _of_day(STRING, lambda t: t.dt.to_string("%B"))
    ),
    define(
        "last_day(ts)",
        "The last date of the month.",
        _of_day(DATE, lambda t: t.dt.date().dt.month_end()),
    ),
)
