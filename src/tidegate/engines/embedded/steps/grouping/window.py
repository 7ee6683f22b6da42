"""Gives each row its windows. An aggregate of them does that itself, and copies no row."""

import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import END, POSITION, START
from tidegate.engines.embedded.batch import Batch
from tidegate.engines.embedded.grid import Grid, closing_time, placed
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.grouping.sessions import Sessions
from tidegate.engines.embedded.steps.rows import RowStep
from tidegate.plan.nodes import Window
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import Regular, Session, WindowColumns


def window_step(node: Window, context: Context) -> Step:
    if isinstance(node.shape, Session):
        return SessionStep(node, node.shape, context)
    return GridStep(node, node.shape, context)


def with_window(
    rows: pl.DataFrame, window: WindowColumns | None, starts: Ints, ends: Ints
) -> pl.DataFrame:
    assert window is not None
    named = ((window.start, starts), (window.end, ends), (window.time, closing_time(ends)))
    return rows.hstack([pl.Series(name, times).cast(INSTANT) for name, times in named if name])


class GridStep(RowStep):
    def __init__(self, node: Window, shape: Regular, context: Context) -> None:
        super().__init__(node, context)
        self._time = node.time_column
        self._grid = Grid(shape, context.zone)
        self._includes_end = node.includes_end

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        windows, last = self._grid.span(placed(rows[self._time], self._includes_end))
        if not self._grid.tumbles:
            copies, windows = self._grid.expand(windows, last)
            rows = taken(rows, copies)
        starts, ends = self._grid.starts(windows), self._grid.ends(windows)
        return with_window(rows, self._node.window, starts, ends)


class SessionStep(Step):
    def __init__(self, node: Window, shape: Session, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._sessions = Sessions(self, shape.gap, shape.keys, node.time_column)
        self._closed = self.keeps("closed", TimerIndex())
        self._positions = self.keeps("positions", Number())
        self._order = ascending([DUE, *shape.keys, node.time_column, POSITION])

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        rows, watermark = batch.rows, batch.progress.watermark
        if rows is not None:
            rows = with_arrays(rows, {POSITION: self._positions.take(rows.height)})
        self._closed.push(self._sessions.advance(rows, watermark))
        if (rows := self._closed.pop(watermark)) is not None:
            rows = released(sorted_rows(rows, self._order), batch.progress)
            rows = with_window(rows, self._node.window, integers(rows[START]), integers(rows[END]))
        return emit(self._node, rows, batch.progress)
