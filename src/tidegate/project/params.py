"""The values of `--set` and `[params]`, as constants of a program."""

import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tidegate.diagnostics import mistake
from tidegate.plan import types
from tidegate.plan.expressions import Literal

_TYPES: dict[type, types.DataType] = {
    bool: types.BOOLEAN,
    int: types.BIGINT,
    float: types.DOUBLE,
    str: types.STRING,
    datetime: types.TIMESTAMP,
    date: types.DATE,
    time: types.TIME,
    timedelta: types.INTERVAL,
    type(None): types.NULL,
}


def parse_param(text: str) -> object:
    """Read a value typed on the command line. Quotes keep it text."""
    if re.fullmatch(r"[+-]?(0|[1-9]\d{0,17})", text):
        return int(text)
    if re.fullmatch(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?", text):
        return float(text)
    if re.fullmatch(r"'.*'|\".*\"", text):
        return text[1:-1]
    return {"true": True, "false": False}.get(text.lower(), text)


def constant(name: str, value: object, zone: str) -> Literal:
    type_ = next((found for kind, found in _TYPES.items() if isinstance(value, kind)), None)
    if type_ is None:
        raise mistake(
            "bad-param",
            f"the parameter `{name}` cannot be a {type(value).__name__}",
            hint="give it a number, a string, a boolean or a time",
        )
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or ZoneInfo(zone)).astimezone(UTC)
    return Literal(value, type_)
