"""The ways in which an aggregate's rows find their windows.

An assigner turns rows into partial results that wait in the aggregate's timer index, and turns
those that are due into one copy for each window that has closed.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, portions
from tidegate.columnar.frames import filtered, taken, with_arrays, without
from tidegate.engines.embedded.aggregation.accumulator import END, START
from tidegate.engines.embedded.aggregation.hops import Partials
from tidegate.engines.embedded.batch import HIDDEN, MET, untracked
from tidegate.engines.embedded.grid import Grid, closing_time, placed
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.grouping.sessions import TIME, Sessions
from tidegate.plan.windows import MILLISECOND

_FIRST = HIDDEN + "first"
_LAST = HIDDEN + "last"
_EXPANDED_ROWS = 2_000_000

Thinning = Callable[[Partials, int], Partials]


class Assigner:
    gathers_partials = True
    """Whether partial results wait long enough in the timer index to be worth folding there."""
    columns: Sequence[str] = ()
    """Besides `DUE`, the columns that partial results must agree on to be folded."""

    def assign(self, rows: pl.DataFrame | None, watermark: int) -> pl.DataFrame | None:
        raise NotImplementedError

    def close(self, due: pl.DataFrame, watermark: int, timers: TimerIndex) -> pl.DataFrame:
        """Return rows with `START`, `END` and `DUE`. Put back in `timers` what has more to do."""
        return due


class Given(Assigner):
    """Rows that bring their `START` and `END`, or wait for the end of the input with none."""

    def __init__(self, step: Step, windowed: bool) -> None:
        self._step, self._end = step, END if windowed else None
        self.columns = (START, END) if windowed else ()

    def assign(self, rows: pl.DataFrame | None, watermark: int) -> pl.DataFrame | None:
        return None if rows is None else self._step.waiting_for_window(rows, self._end)

    def close(self, due: pl.DataFrame, watermark: int, timers: TimerIndex) -> pl.DataFrame:
        bounds = (pl.col(name) if self._end else pl.lit(None).alias(name) for name in (START, END))
        return due.with_columns(bound.cast(pl.Int64) for bound in bounds)


class InSessions(Assigner):
    gathers_partials = False

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    def assign(self, rows: pl.DataFrame | None, watermark: int) -> pl.DataFrame | None:
        return self._sessions.advance(rows, watermark)


class OnGrid(Assigner):
    """Keeps a row once, with its first and last open window, however many lie between."""

    def __init__(self, step: Step, grid: Grid, includes_end: bool, thin: Thinning | None) -> None:
        self._step, self._grid, self._includes_end = step, grid, includes_end
        self._thin = thin
        self.columns = () if grid.tumbles else (_FIRST, _LAST)

    def assign(self, rows: pl.DataFrame | None, watermark: int) -> pl.DataFrame | None:
        if rows is None:
            return None
        times = placed(rows[TIME], self._includes_end)
        first, last = self._grid.span(times)
        is_open = in_a_window = first <= last
        if MET in rows.columns:
            first = self._grid.first_open(np.maximum(integers(rows[MET]), times - MILLISECOND))
            is_open = first <= last
        spans = dict(zip(self.columns, (first, last), strict=False))
        rows = with_arrays(without(rows, TIME), {**spans, DUE: self._grid.closings(first)})
        if not is_open.all():
            rows = self._step.without_late(filtered(rows, in_a_window), ~is_open[in_a_window])
        return untracked(rows)

    def close(self, due: pl.DataFrame, watermark: int, timers: TimerIndex) -> pl.DataFrame:
        if self._grid.tumbles:
            windows, _ = self._grid.span(integers(due[DUE]))
        else:
            spans = without(due, DUE, _FIRST, _LAST), integers(due[_FIRST]), integers(due[_LAST])
            until = int(spans[2].max()) + 1
            if watermark != END_OF_TIME:
                until = min(until, self._grid.first_open(np.array([watermark])).item())
            due, windows, last = self._thin(spans, until) if self._thin else spans
            until = _first_left_open(windows, last, until)
            if (stays := last >= until).any():
                first = np.maximum(windows[stays], until)
                closes = self._grid.closings(first)
                waiting = {_FIRST: first, _LAST: last[stays], DUE: closes}
                timers.push(with_arrays(filtered(due, stays), waiting))
            copies, windows = self._grid.expand(windows, np.minimum(last, until - 1))
            due = taken(due, copies)
        ends = self._grid.ends(windows)
        bounds = {START: self._grid.starts(windows), END: ends, DUE: closing_time(ends)}
        return with_arrays(without(due, DUE), bounds)


def _first_left_open(first: Ints, last: Ints, until: int) -> int:
    """Choose how far to close in one go, so that the copies of rows fit in memory."""
    counts = np.maximum(np.minimum(last + 1, until) - first, 0)
    if counts.sum() <= _EXPANDED_ROWS:
        return until
    leading = portions(counts, _EXPANDED_ROWS)[0].stop
    spread = int(first[0]) + _EXPANDED_ROWS // len(first)
    return min(until, max(int(first[0]) + 1, spread, int(first[leading - 1])))
