"""The values of `--set` and `[params]`, as constants of a program."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta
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
    is_too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
    if is_too_large or (isinstance(value, datetime) and not MINYEAR < value.year < MAXYEAR):
        hint = f"whole numbers have 64 bits, and years go from {MINYEAR + 1} to {MAXYEAR - 1}"
        raise mistake("bad-param", f"the parameter `{name}` is out of range", hint=hint)
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or ZoneInfo(zone)).astimezone(UTC)
    return Literal(value, type_)
