"""Weekly hours and cron schedules as instants, in a zone whose clocks may change."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from tidegate.columnar.arrays import Ints, Mask
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.plan.calendar import WEEK, Hours
from tidegate.plan.datetimes import to_datetime, to_instant
from tidegate.plan.windows import SECOND

Length = TypeVar("Length", int, Ints)

_FIRST_MONDAY = datetime(1969, 12, 29)
_LAST_WEEK = 52 * 1000
"""Hours are reckoned from 1970, for a thousand years."""
MAX_EDGES = 10_000
"""How often the hours may open or close for a key that has no row in between."""


class Calendar:
    """A time that the clocks repeat counts the first time, and one that they skip as they do."""

    def __init__(self, hours: Hours, zone: str) -> None:
        self._hours, self._zone = hours, ZoneInfo(zone)
        self._week = lru_cache(64)(self._edges_of_week)
        self._around = lru_cache(64)(self._edges_around)

    def edges(self, since: int, until: int) -> tuple[Ints, Mask]:
        """Return instants from before `since` to after `until`, and which of them open."""
        instants, opens = self._around(_week_of(since), _week_of(until))
        return np.array(instants), np.array(opens)

    def count_edges(self, length: Length) -> Length:
        """Return how many lie in the whole weeks of so long a time."""
        return length // WEEK * len(self._hours.edges)

    def at(self, instant: int) -> tuple[bool, int]:
        """Return whether it is open then, and when that changes."""
        week = _week_of(instant)
        instants, opens = self._around(week, week)
        place = bisect_right(instants, instant)
        return not opens[place] if place < len(opens) else False, (*instants, END_OF_TIME)[place]

    def _edges_around(self, first: int, last: int) -> tuple[list[int], list[bool]]:
        instants: list[int] = []
        opens: list[bool] = []
        for instant, is_opening in (e for n in range(first - 2, last + 4) for e in self._week(n)):
            if instants and instants[-1] == instant:  # The clocks skipped all that lay between.
                del instants[-1], opens[-1]
            else:
                instants.append(instant)
                opens.append(is_opening)
        return instants, opens

    def _edges_of_week(self, week: int) -> list[tuple[int, bool]]:
        return [(instant_in_week(week, at, self._zone), opens) for at, opens in self._hours.edges]


def instant_in_week(week: int, offset: int, zone: ZoneInfo) -> int:
    """Return when the zone's clocks first reach `offset` after the midnight of a week's Monday."""
    local = _FIRST_MONDAY + timedelta(weeks=week, microseconds=offset)
    first, second = (to_instant(local.replace(tzinfo=zone, fold=n)) for n in (0, 1))
    if first <= second:
        return first
    seconds = range(second, first + 1, SECOND)
    shift = to_datetime(second).astimezone(zone).utcoffset()
    changed = bisect_right(
        seconds, False, key=lambda x: to_datetime(x).astimezone(zone).utcoffset() != shift
    )
    return seconds[changed]


def moments(cron: str, zone: str, start: int, *, backwards: bool = False) -> Iterator[int]:
    """Yield those after `start`, or those before it. As in cron, a fixed time comes once a day."""
    from cronsim import CronSim

    # It takes whole seconds, and going backwards must not miss the one in which it starts.
    near = to_datetime(start + (SECOND - 1) * backwards).astimezone(ZoneInfo(zone))
    for instant in map(to_instant, CronSim(cron, near, reverse=backwards)):
        if instant < start if backwards else instant > start:
            yield (start := instant)


def weeks_of(instants: Ints) -> Ints:
    return (instants // WEEK).clip(0, _LAST_WEEK)


def _week_of(instant: int) -> int:
    return min(max(instant // WEEK, 0), _LAST_WEEK)
