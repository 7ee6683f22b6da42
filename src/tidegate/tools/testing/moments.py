"""The ways in which a test says when."""

from datetime import date, datetime, timedelta

import polars as pl

from tidegate.diagnostics import ProgramError, mistake
from tidegate.formats.conversion.columns import convert
from tidegate.formats.conversion.dates import DayOrderUnknown
from tidegate.formats.conversion.style import Style
from tidegate.formats.durations import parse_duration
from tidegate.formats.json.values import scalar_text
from tidegate.plan.datetimes import to_instant
from tidegate.plan.types import TIMESTAMP

Moment = str | datetime | timedelta
"""A timestamp, or a length of time since the start."""


def length_of(value: object) -> int | None:
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    try:
        return parse_duration(value) if isinstance(value, str) else None
    except ProgramError:
        return None


def timestamp_of(value: object, zone: str) -> int | None:
    """Read it as an input's time would be read."""
    if isinstance(value, datetime) and value.tzinfo:
        return to_instant(value)
    if not isinstance(value, str | date | int | float):
        return None
    try:
        instants, _ = convert(pl.Series([scalar_text(value)]), TIMESTAMP, Style(zone))
    except DayOrderUnknown:
        return None
    micros: int | None = instants.to_physical().item()
    return micros


def instant_of(value: object, start: int, zone: str) -> int | None:
    if value == "0":
        return start
    if (instant := timestamp_of(value, zone)) is not None:
        return instant
    return None if (length := length_of(value)) is None else start + length


def not_a_moment(value: object) -> ProgramError:
    hint = 'write a time since the start, as in "5 min", or a timestamp, as in "2024-01-01 08:00"'
    return mistake("bad-test", f"`{value}` is not a time", hint=hint)
