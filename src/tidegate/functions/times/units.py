"""The names of units and fields of time, as users spell them."""

from collections.abc import Collection

from tidegate.diagnostics import Span, did_you_mean, mistake
from tidegate.functions.forms import constant
from tidegate.plan.expressions import Expression
from tidegate.plan.windows import DAY, HOUR, MINUTE, SECOND

MICROSECONDS_IN = {
    "microsecond": 1,
    "millisecond": 1000,
    "second": SECOND,
    "minute": MINUTE,
    "hour": HOUR,
}
DAYS_IN = {"day": 1, "week": 7}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
UNITS = (*MICROSECONDS_IN, *DAYS_IN, *MONTHS_IN)
FIXED_LENGTHS = MICROSECONDS_IN | {unit: days * DAY for unit, days in DAYS_IN.items()}
ALL_MONTHS = 12 * 10_000
A_MONDAY = 4 * DAY

_SYNONYMS = {
    "us": "microsecond",
    "usec": "microsecond",
    "ms": "millisecond",
    "msec": "millisecond",
    "s": "second",
    "sec": "second",
    "min": "minute",
    "h": "hour",
    "hr": "hour",
    "d": "day",
    "dd": "day",
    "dayofmonth": "day",
    "w": "week",
    "weekofyear": "week",
    "mon": "month",
    "y": "year",
    "yr": "year",
    "yyyy": "year",
    "dayofyear": "doy",
}


def unit_named(written: Expression, known: Collection[str] = UNITS) -> str:
    """Return the one of `known` that a string literal names, in any case, singular or plural."""
    return unit_spelt(constant(written), written.span, known)


def unit_spelt(text: str, span: Span | None, known: Collection[str] = UNITS) -> str:
    name = text.strip().lower()
    for spelling in (name, name.removesuffix("s")):
        if (unit := _SYNONYMS.get(spelling, spelling)) in known:
            return unit
    hint = did_you_mean(name, known) or f"use one of {', '.join(known)}"
    raise mistake("bad-unit", f"`{name}` is not a unit of time that fits here", span, hint)
