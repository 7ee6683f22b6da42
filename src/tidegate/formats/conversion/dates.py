"""Calendar dates and zone offsets as text. A column has few of them, so each is read once."""

import re
from datetime import date, timedelta

import polars as pl

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_EITHER_ORDER = r"[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{4}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}"
_DOTTED = r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
_NAMED = (
    rf"(?:[a-z]{{3,9}},? )?(?:[0-9]{{1,2}}[ /-]{_MONTH}[ /-]|{_MONTH} +[0-9]{{1,2}},? )[0-9]{{4}}"
    rf"|[0-9]{{1,2}}-{_MONTH}-[0-9]{{2}}"
)
EVERYDAY_DATE = "|".join([_YEAR_FIRST, _EITHER_ORDER, _DOTTED, _NAMED])
DATE = EVERYDAY_DATE + r"|[0-9]{8}|[0-9]{4}-?w[0-9]{2}-?[1-7]|[0-9]{4}-?[0-9]{3}"
ZONE = r"z|utc|gmt|(?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?"

_EPOCH = date(1970, 1, 1)
_FIRST_SHORT_YEAR = 1969


class DayOrderUnknown(Exception):  # noqa: N818 - the decoder catches it and looks for evidence
    """A date such as 03/04/2024 came before the column's order of day and month was known."""

    def __init__(self, example: str) -> None:
        self.example = example


def day_first_in(text: pl.Series) -> bool | None:
    """Return whether most of the dates that can be read in only one order put the day first."""
    dates = text.str.extract(rf"^\s*({_EITHER_ORDER})", 1).drop_nulls().value_counts()
    votes = sum(
        count * ((_day_number(found, True) is not None) - (_day_number(found, False) is not None))
        for found, count in dates.iter_rows()
    )
    return votes > 0 if votes else None


def day_numbers(dates: pl.Series, day_first: bool | None) -> pl.Series:
    """Return the days since 1970 of texts that match `DATE`."""
    distinct = dates.drop_nulls().unique(maintain_order=True)
    days = pl.Series([_day_number(text, day_first) for text in distinct], dtype=pl.Int64)
    return dates.replace_strict(distinct, days, default=None, return_dtype=pl.Int64)


def offset_minutes(zones: pl.Series) -> pl.Series:
    distinct = zones.drop_nulls().unique()
    distinct = distinct.filter(distinct.str.contains(f"(?i)^(?:{ZONE})$"))
    minutes = pl.Series([_offset(text) for text in distinct], dtype=pl.Int64)
    return zones.replace_strict(distinct, minutes, default=None, return_dtype=pl.Int64)


def _offset(zone: str) -> int | None:
    found = re.search(r"([-+])(\d\d??):?(\d\d)?$", zone)
    if not found:
        return 0
    hours, minutes = int(found[2]), int(found[3] or 0)
    return int(f"{found[1]}1") * (hours * 60 + minutes) if hours < 24 and minutes < 60 else None


def _day_number(text: str, day_first: bool | None) -> int | None:
    try:
        return (_date(text, day_first) - _EPOCH).days
    except (ValueError, OverflowError):
        return None


def _date(text: str, day_first: bool | None) -> date:
    numbers = re.findall(r"\d+", text)
    if month := re.search("|".join(_MONTHS), text.lower()):
        return date(_year(numbers[1]), _MONTHS.index(month[0]) + 1, int(numbers[0]))
    if re.fullmatch(r"\d{4}-?\d{3}", text):
        day = date(int(text[:4]), 1, 1) + timedelta(int(text[-3:]) - 1)
        if day.year != int(text[:4]):
            raise ValueError(text)
        return day
    if len(numbers) < 3 or "W" in text.upper():
        return date.fromisoformat(text.upper())
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        return date(first, second, third)
    if "." in text or day_first or first == second:
        return date(_year(numbers[2]), second, first)
    if day_first is None and any(_day_number(text, order) is not None for order in (True, False)):
        raise DayOrderUnknown(text)
    return date(_year(numbers[2]), first, second)


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    return _FIRST_SHORT_YEAR + (int(digits) - _FIRST_SHORT_YEAR) % 100
