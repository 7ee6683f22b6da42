"""The hours of a week and the moments of a cron schedule, as they are written, in no zone."""

import re
from collections.abc import Iterator
from dataclasses import field
from datetime import UTC, datetime

from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.frozen import frozen
from tidegate.plan.identity import Term
from tidegate.plan.windows import DAY, HOUR, MINUTE, SECOND

WEEK = 7 * DAY

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_SETS = dict.fromkeys(("", "*", "daily"), "mon-sun")
_CLOCK = r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?"
_PART = re.compile(r"(?:([^\W\d]+)(?:\s*-\s*([^\W\d]+))?)?\s*(?:([0-9:]+)\s*-\s*([0-9:]+))?")
_PERIOD_HINT = "write it as in Mon-Fri 07:00-22:00, or Sat,Sun 09:00-12:00, 14:00-17:00"
_CRON_HINT = 'give minute, hour, day of month, month and day of week, as in "0 22 * * 1-5"'
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@frozen(eq=False)
class Hours(Term):
    """`edges` say where in a week from Monday it opens (True) and closes, in microseconds."""

    edges: tuple[tuple[int, bool], ...]
    text: str = field(default="", compare=False)

    @property
    def longest(self) -> int:
        following = (*self.edges[1:], self.edges[0])
        pairs = zip(self.edges, following, strict=True)
        return max((end - start) % WEEK for (start, opens), (end, _) in pairs if opens)


def parse_hours(text: str) -> Hours | None:
    """Return None for hours that never close."""
    stretches = list(_stretches(text))

    def is_open(moment: int) -> bool:
        return any((moment - start) % WEEK < length for start, length in stretches)

    ends = sorted({each % WEEK for start, length in stretches for each in (start, start + length)})
    edges = tuple((end, is_open(end)) for end in ends if is_open(end) != is_open(end - 1))
    return Hours(edges, " ".join(text.split())) if edges else None


def parse_period(days: str | None, start: str | None, end: str | None) -> list[tuple[int, int]]:
    """Return where in a week each of a timetable row's periods opens, and its length."""
    opens, closes = (_time_of_day((text or "").strip()) for text in (start, end))
    if opens == DAY:
        raise _wrong(f"a period cannot start at {start}", "write 00:00")
    words = re.sub(r"\s*-\s*", "-", days or "").strip()
    numbers: set[int] = set()
    for part in filter(None, re.split(r"[\s,;]+", _DAY_SETS.get(words.casefold(), words))):
        first, dash, last = part.partition("-")
        numbers.update(_days(first, last if dash else first))
    if not numbers:
        raise _wrong(f"`{days}` names no day", "write days as in Mon-Fri, or Sat Sun")
    return [(day * DAY + opens, (closes - opens) % DAY or DAY) for day in sorted(numbers)]


def parse_cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    cron = _SHORTHANDS.get(text.strip().lower(), " ".join(text.split()))
    try:
        first = next(CronSim(cron, datetime(2024, 1, 1, tzinfo=UTC)), None)
    except (CronSimError, ValueError) as error:
        why = str(error).lower() if isinstance(error, CronSimError) else "a number is too long"
        message = f"`{text}` is not a cron schedule: {why}"
        raise mistake("bad-schedule", message, hint=_CRON_HINT) from None
    if first is None:
        raise mistake("bad-schedule", f"`{text}` never comes", hint=_CRON_HINT)
    return cron


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    """Yield starts and lengths. Days wait for the next times, and times reuse the last days."""
    days, waiting = list(range(7)), list[int]()
    for part in map(str.strip, text.split(",")):
        if not part or (found := _PART.fullmatch(part)) is None:
            raise _wrong(f"`{part or text}` is neither days nor times of day")
        first, last, start, end = found.groups()
        if first:
            waiting += _days(first, last or first)
        if start:
            days, waiting = waiting or days, []
            opens, closes = _time_of_day(start), _time_of_day(end)
            if opens in (closes, DAY):
                raise _wrong(f"`{start}-{end}` has no length", "a whole day is 00:00-24:00")
            yield from ((day * DAY + opens, (closes - opens) % DAY or DAY) for day in days)
    yield from ((day * DAY, DAY) for day in waiting)


def _days(first: str, last: str) -> list[int]:
    since, until = _day(first), _day(last)
    return [(since + count) % 7 for count in range((until - since) % 7 + 1)]


def _day(name: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(name) >= 3 and day.startswith(name.casefold()):
            return number
    names = [day[:3].title() for day in _DAYS]
    hint = did_you_mean(name, names) or f"the days are {', '.join(names)}"
    raise _wrong(f"`{name}` is not a day of the week", hint)


def _time_of_day(text: str) -> int:
    if found := re.fullmatch(_CLOCK, text):
        hour, minute, second = (int(each or 0) for each in found.groups())
        if (time := hour * HOUR + minute * MINUTE + second * SECOND) <= DAY:
            return time
    raise _wrong(f"`{text}` is not a time of day", "write one from 00:00 to 24:00")


def _wrong(message: str, hint: str = _PERIOD_HINT) -> ProgramError:
    return mistake("bad-schedule", message, hint=hint)
