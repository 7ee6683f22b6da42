"""Interval literals, in all their spellings."""

import re
from fractions import Fraction
from typing import NamedTuple

from tidegate.diagnostics import ProgramError, Span, mistake
from tidegate.functions.times.units import FIXED_LENGTHS, MONTHS_IN, unit_spelt
from tidegate.plan.windows import DAY

MAX_YEARS = 10_000


class Length(NamedTuple):
    """Months are kept apart, since they have no fixed length."""

    months: int
    microseconds: int


_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_NUMBER = r"(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
_PART = re.compile(
    rf"\s*([+-]?)\s*(?:(\d{{1,20}}:\d\d?(?::{_NUMBER})?)|({_NUMBER})\s*([^\W\d]+))\s*,?", re.ASCII
)


def unit_length(name: str, span: Span | None) -> Length:
    # Alone, as the unit of a function, `m` could as well be a month.
    unit = "minute" if name.lower() == "m" else unit_spelt(name, span)
    return Length(MONTHS_IN.get(unit, 0), FIXED_LENGTHS.get(unit, 0))


def read_interval(text: str, unit: str | None, last_unit: str | None, span: Span | None) -> Length:
    """Read `'text'`, `'text' unit` or `'text' unit TO last_unit`."""
    parts = _fields(text, unit, last_unit or unit, span) if unit else _spelt_out(text, span)
    months = sum(amount * unit_length(name, span).months for amount, name in parts)
    length = round(sum(amount * unit_length(name, span).microseconds for amount, name in parts))
    if abs(int(months)) > 12 * MAX_YEARS or abs(length) > 366 * DAY * MAX_YEARS:
        message = f"this interval is too long; the limit is {MAX_YEARS:,} years"
        raise mistake("limit", message, span, "use a shorter one")
    if months != int(months):
        raise mistake("bad-interval", "a month has no fractions", span, "count in days")
    return Length(int(months), length)


def counts_weeks(text: str) -> bool:
    """Whether an interval that is spelt out has no other unit."""
    week = unit_length("week", None)
    return all(unit_length(name, None) == week for _, name in _spelt_out(text, None))


def _fields(text: str, first: str, last: str, span: Span | None) -> list[tuple[Fraction, str]]:
    first, last = first.removesuffix("s"), last.removesuffix("s")
    names: tuple[str, ...] = (first,)
    if first != last:
        in_order = first in _FIELDS and last in _FIELDS
        names = _FIELDS[_FIELDS.index(first) : _FIELDS.index(last) + 1] if in_order else ()
    text = text.strip()
    sign = -1 if text.startswith("-") else 1
    numbers = re.split(r"[-:\s]+", re.sub(r"^[+-]\s*", "", text))
    if len(numbers) != len(names) or not all(re.fullmatch(_NUMBER, n, re.ASCII) for n in numbers):
        raise _unreadable(span)
    return [(sign * Fraction(number), name) for number, name in zip(numbers, names, strict=True)]


def _spelt_out(text: str, span: Span | None) -> list[tuple[Fraction, str]]:
    parts: list[tuple[Fraction, str]] = []
    text, position = text.strip(), 0
    while not parts or position < len(text):
        if (match := _PART.match(text, position)) is None:
            raise _unreadable(span)
        sign, clock, number, name = match.groups()
        pairs = zip(clock.split(":"), _FIELDS[3:], strict=False) if clock else [(number, name)]
        parts += [(Fraction(sign + amount), unit) for amount, unit in pairs]
        position = match.end()
    return parts


def _unreadable(span: Span | None) -> ProgramError:
    return mistake(
        "bad-interval",
        "this interval needs an amount and a unit of time",
        span,
        "write INTERVAL '10' MINUTE, INTERVAL '1 hour 30 min' or INTERVAL '1:30' HOUR TO MINUTE",
    )
