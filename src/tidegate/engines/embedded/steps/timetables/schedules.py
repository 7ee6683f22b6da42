"""Windows as a list in the order of their ends, from a grid or from a weekly timetable."""

from functools import lru_cache
from typing import Protocol
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, owners, ranges
from tidegate.diagnostics import Span
from tidegate.engines.embedded.calendar import instant_in_week, weeks_of
from tidegate.engines.embedded.grid import Grid, closing_time
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK
from tidegate.engines.embedded.steps.grouping.fill import require_few_gaps
from tidegate.frozen import frozen
from tidegate.plan.nodes.timetables import LENGTH, NAME, OPENS

_AFTER, _UNTIL = "after", "until"
_PERIOD = {NAME: pl.String(), OPENS: pl.Int64(), LENGTH: pl.Int64()}
_VERSIONED = {**_PERIOD, _AFTER: pl.Int64(), _UNTIL: pl.Int64()}
_WINDOW = {"end": pl.Int64(), "start": pl.Int64(), NAME: pl.String()}
_WEEKS_AROUND = np.arange(-1, 3)
"""Those in which a time's periods, and the next to close, can open. They turn on a Thursday."""


@frozen
class Windows:
    """In the order of their ends, starts and names. They can overlap, and lie inside each other."""

    starts: Ints
    closings: Ints
    ends: Ints
    names: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, wanted: np.ndarray) -> "Windows":
        names = None if self.names is None else self.names.filter(wanted)
        return Windows(self.starts[wanted], self.closings[wanted], self.ends[wanted], names)

    def followed_by(self, later: "Windows") -> "Windows":
        starts, closings, ends = np.hstack([(w.starts, w.closings, w.ends) for w in (self, later)])
        names = (
            None
            if self.names is None or later.names is None
            else pl.concat([self.names, later.names])
        )
        return Windows(starts, closings, ends, names)

    def first_after(self, times: Ints) -> Ints:
        return np.searchsorted(self.ends, times, "right")

    def after_last(self, times: Ints) -> Ints:
        """Return for each time the place from which on all windows start later."""
        return np.searchsorted(np.minimum.accumulate(self.starts[::-1])[::-1], times, "right")

    def holding(self, times: Ints, first: Ints, after: Ints) -> tuple[Ints, Ints]:
        """Pair each time with those of the windows from `first` to `after` that have begun."""
        counts = np.maximum(after - first, 0)
        rows, windows = owners(counts), ranges(first, counts)
        begun = self.starts[windows] <= times[rows]
        return rows[begun], windows[begun]


class Schedule(Protocol):
    def closing(self, after: int, until: int) -> Windows:
        """Return the windows that close between these two watermarks."""

    def count(self, after: int, until: int) -> int:
        """Return how many those are, however many."""

    def next_closing(self, watermarks: Ints) -> Ints:
        """Return when the first window closes that each watermark leaves open."""

    def last_closing(self, times: Ints) -> Ints:
        """Return when the last window of each time closes, or `NO_WATERMARK` if it is in none."""


class OnGrid:
    def __init__(self, grid: Grid, span: Span | None) -> None:
        self._grid, self._span = grid, span

    def closing(self, after: int, until: int) -> Windows:
        first, last = np.split(self._grid.first_open(np.array([after, until])), 2)
        require_few_gaps(last - first, self._span)
        _, numbers = self._grid.expand(first, last - 1)
        starts, ends = self._grid.starts(numbers), self._grid.ends(numbers)
        return Windows(starts, closing_time(ends), ends).where(starts < ends)

    def count(self, after: int, until: int) -> int:
        return int(np.diff(self._grid.first_open(np.array([after, until])))[0])

    def next_closing(self, watermarks: Ints) -> Ints:
        return self._grid.closings(self._grid.first_open(watermarks))

    def last_closing(self, times: Ints) -> Ints:
        first, last = self._grid.span(times)
        return np.where(first <= last, self._grid.closings(last), NO_WATERMARK)


class Weekly:
    """The periods of a timetable, and of each that it was before. It is a part of the state."""

    def __init__(self, zone: str) -> None:
        self._zone = ZoneInfo(zone)
        self.load(pl.DataFrame(schema=_VERSIONED))

    def save(self) -> pl.DataFrame:
        return self._periods

    def load(self, saved: pl.DataFrame) -> None:
        self._periods = saved
        self._in_weeks = lru_cache(8)(self._windows_of)

    def change(self, periods: pl.DataFrame | None, after: int, *, replaces: bool) -> None:
        """Have these periods make the windows that start `after` a time."""
        given = pl.DataFrame(schema=_PERIOD) if periods is None else periods[list(_PERIOD)]
        known, is_current = self._periods, pl.col(_UNTIL) == END_OF_TIME
        if replaces:
            if set(known.filter(is_current)[list(_PERIOD)].rows()) == set(given.rows()):
                return
            known = known.with_columns(pl.col(_UNTIL).clip(upper_bound=after))
        bounds = {_AFTER: pl.lit(after, pl.Int64), _UNTIL: pl.lit(END_OF_TIME, pl.Int64)}
        self.load(pl.concat([known, given.with_columns(**bounds)]))

    def around(self, times: Ints) -> Windows:
        weeks = distinct((distinct(weeks_of(times))[:, None] + _WEEKS_AROUND).ravel())
        return self._in_weeks(tuple(weeks.tolist()))

    def closing(self, after: int, until: int) -> Windows:
        first, last = weeks_of(np.array([after, until])) + _WEEKS_AROUND[[0, -1]]
        windows = self._in_weeks(tuple(range(first, last + 1)))
        return windows.where((after < windows.closings) & (windows.closings <= until))

    def count(self, after: int, until: int) -> int:
        return len(self.closing(after, until))

    def next_closing(self, watermarks: Ints) -> Ints:
        closings = self.around(watermarks).closings
        return np.append(closings, END_OF_TIME)[np.searchsorted(closings, watermarks, "right")]

    def last_closing(self, times: Ints) -> Ints:
        windows = self.around(times)
        after = windows.after_last(times)
        closings = np.append(NO_WATERMARK, windows.closings)[after]
        return np.where(windows.first_after(times) < after, closings, NO_WATERMARK)

    def _windows_of(self, weeks: tuple[int, ...]) -> Windows:
        found = set()
        for name, opens, length, after, until in self._periods.rows():
            for week in weeks:
                start, end = (instant_in_week(week, x, self._zone) for x in (opens, opens + length))
                if after < start <= until and start < end:
                    found.add((end, start, name))
        ends, starts, names = pl.DataFrame(sorted(found), _WINDOW, orient="row")
        return Windows(starts.to_numpy(), closing_time(ends.to_numpy()), ends.to_numpy(), names)
