"""Whether Spark's readers take a column's texts as Tidegate does, and with which pattern."""

import re
from itertools import product

import polars as pl

from tidegate.diagnostics import ProgramError
from tidegate.dialects.dialect import SPARK
from tidegate.export.spark.support import spellings
from tidegate.formats.conversion.columns import read_text
from tidegate.formats.conversion.style import Style
from tidegate.plan.types import DataType

_DATES = [
    *(f"%d{mark}%m{mark}%Y" for mark in "/.-"),
    *(f"%m{mark}%d{mark}%Y" for mark in "/-"),
    *(f"%Y{mark}%m{mark}%d" for mark in ("/", "-", ".", "")),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y"),
]
_CLOCKS = ["", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %H.%M.%S", " %I:%M:%S %p", " %I:%M %p"]
_FIELDS = {
    "%Y": "yyyy",
    "%b": "MMM",
    "%B": "MMMM",
    "%p": "a",
    "%z": "[XXX][XX]",
    ".%f": "[.SSSSSSSSS]",
}
_NUMBERS = {"%m": "M", "%d": "d", "%H": "H", "%I": "h", "%M": "m", "%S": "s"}
_PIECE = re.compile(r"\.%f|%.|[^%.]+|\.")


def require_plain_numbers(name: str, texts: pl.Series, decimal: str, thousands: str | None) -> None:
    plain = texts.str.replace_many([",", "."], [".", ","]) if decimal == "," else texts
    known = plain.str.contains(spellings.NUMBER) | texts.str.contains(spellings.NOT_FINITE)
    if thousands:
        known |= texts.str.contains(spellings.grouped_number(thousands, decimal))
    if not known.all():
        raise _unreadable(name, texts.filter(~known))


def time_format(
    name: str, texts: pl.Series, values: pl.Series, type_: DataType, style: Style
) -> str | None:
    """Return the pattern or the unit with which Spark reads these `values` from the texts."""
    stated = style.time_format
    if stated and stated not in spellings.MICROSECONDS_IN:
        return spark_pattern(stated)
    is_iso, is_epoch = (texts.str.contains(each) for each in (spellings.ISO_TIME, spellings.EPOCH))
    if not stated:
        is_epoch &= ~texts.str.contains(spellings.COMPACT_DATE)
    if (is_iso | is_epoch).all():
        return stated
    texts, values = texts.filter(~is_iso), values.filter(~is_iso)
    for pattern in () if stated else map("".join, product(_DATES, _CLOCKS)):
        tried = Style(style.zone, pattern)
        layout = pattern.replace(".%f", "%.f")
        fits = not any(
            each.str.to_datetime(layout, strict=False).has_nulls() for each in (texts[:1], texts)
        )
        if fits and read_text(texts, type_, tried).equals(values):
            return spark_pattern(pattern)
    raise _unreadable(name, texts)


def spark_pattern(strftime: str) -> str:
    pieces = _PIECE.findall(strftime.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S"))
    if "%Y" not in pieces or any("%" in p and p not in _FIELDS | _NUMBERS for p in pieces):
        raise SPARK.refusal(f'the time_format "{strftime}"')
    # One letter reads one digit or two, unless nothing divides the fields.
    width = 2 if re.search("%[YmdHIMS]%[YmdHIMS]", strftime) else 1
    return "".join(_FIELDS.get(p) or _NUMBERS.get(p, "") * width or _quoted(p) for p in pieces)


def _quoted(text: str) -> str:
    return text if re.fullmatch("[-/.,: ]+", text) else "'" + text.replace("'", "''") + "'"


def _unreadable(name: str, texts: pl.Series) -> ProgramError:
    return SPARK.refusal(f"reading `{name}` from text such as {texts[0]!r}")
