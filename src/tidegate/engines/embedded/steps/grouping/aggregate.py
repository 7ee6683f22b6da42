"""GROUP BY, over windows or over all of a bounded input."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import stacked, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import (
    END,
    POSITION,
    START,
    Accumulator,
    Measure,
)
from tidegate.engines.embedded.aggregation.hops import FEW_HOPS, without_overlaps
from tidegate.engines.embedded.batch import HIDDEN, Batch, tracking_columns
from tidegate.engines.embedded.grid import Grid
from tidegate.engines.embedded.progress import END_OF_TIME, Progress
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.grouping.assigners import Assigner, Given, InSessions, OnGrid
from tidegate.engines.embedded.steps.grouping.readings import Readings
from tidegate.engines.embedded.steps.grouping.sessions import TIME, Sessions
from tidegate.engines.embedded.steps.grouping.window import with_window
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Aggregate, Window
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.windows import MILLISECOND, Session


class AggregateStep(Step):
    """Partial results wait in the timer index, which folds them, until their window closes."""

    def __init__(self, node: Aggregate, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._accumulator = Accumulator(
            [Measure(name, call, context.zone) for name, call in node.calls]
        )
        keys = dict(node.keys)
        self._series = list(node.series_keys)
        self._fold_keys = list(self._series)
        self._placing: dict[str, Expression] = {name: keys[name] for name in self._series}
        self._assigner = self._choose_assigner(keys)
        self._columns = self.evaluator([*self._placing.items(), *self._accumulator.arguments])
        self._positions = self.keeps("positions", Number())
        self._answered = self.keeps("answered", Number())
        folds = self._accumulator.can_fold and self._assigner.gathers_partials
        self._timers = self.keeps("partials", TimerIndex(self._fold_waiting if folds else None))
        self._readings = [
            Readings(self, measure, node.sensor_keys)
            for measure in self._accumulator.measures
            if measure.call.function.looks_back
        ]
        self._unread = self.keeps("unread", TimerIndex()) if self._readings else self._timers

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        watermark = batch.progress.watermark
        self._unread.push(self._assigner.assign(self._lifted(batch.rows), watermark))
        if self._readings and (due := self._unread.pop(watermark)) is not None:
            for readings in self._readings:
                due = readings.with_previous(due)
            self._timers.push(due)
        totals = stacked(self._totals(watermark))
        rows = None if totals is None else self._results(totals, batch.progress)
        if not self._node.keys and batch.progress.ended and not self._answered.value:
            self._answered.value = 1
            rows = self._result_of_nothing(batch.progress) if rows is None else rows
        return emit(self._node, rows, batch.progress)

    def _choose_assigner(self, keys: dict[str, Expression]) -> Assigner:
        window, source = self._node.window, self._node.input
        if window is None or window.end is None:
            return Given(self, windowed=False)
        if not (isinstance(source, Window) and self._can_assign_for(source)):
            self._placing |= {START: keys[window.start or window.end], END: keys[window.end]}
            return Given(self, windowed=True)
        self.sources = source.inputs
        self._placing[TIME] = source.input.column(source.time_column)
        if not isinstance(source.shape, Session):
            lap, thin = source.shape.windows_per_row, None
            if self._accumulator.can_fold and lap > FEW_HOPS:
                thin = partial(without_overlaps, lap, self._accumulator, self._series)
            return OnGrid(self, Grid(source.shape, self.context.zone), source.includes_end, thin)
        partition = []
        for name in source.shape.keys:
            column = source.input.column(name)
            grouped = (key for key in self._series if keys[key] == column)
            held_as = next(grouped, f"{HIDDEN}partition {name}")
            self._placing[held_as] = column
            partition.append(held_as)
        self._fold_keys = [key for key in self._series if key not in partition]
        fold = self._fold if self._accumulator.can_fold else None
        return InSessions(Sessions(self, source.shape.gap, partition, TIME, fold))

    def _can_assign_for(self, source: Window) -> bool:
        """Whether nothing but the window's own keys reads the columns that it adds."""
        readers = [*self._placing.values(), *(call for _, call in self._node.calls)]
        return all(reader.columns.isdisjoint(source.names) for reader in readers)

    def _lifted(self, rows: pl.DataFrame | None) -> pl.DataFrame | None:
        if rows is None or not (rows := self.evaluate(self._columns, rows)).height:
            return None
        if self._accumulator.needs_position:
            rows = with_arrays(rows, {POSITION: self._positions.take(rows.height)})
        return self._accumulator.lift(rows, [*self._placing, *tracking_columns(rows)])

    def _fold(self, partials: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
        return self._accumulator.fold(partials, [*by, *self._fold_keys])

    def _fold_waiting(self, partials: pl.DataFrame) -> pl.DataFrame:
        return self._fold(partials, [DUE, *self._assigner.columns])

    def _totals(self, watermark: int) -> Iterator[pl.DataFrame]:
        window = self._node.window
        by = [DUE, *([START] if window and window.start else []), *self._series]
        while (due := self._timers.pop(watermark)) is not None:
            closed = self._assigner.close(due, watermark, self._timers)
            yield sorted_rows(self._accumulator.total(closed, by), ascending(by))

    def _result_of_nothing(self, progress: Progress) -> pl.DataFrame:
        schema = {**polars_schema(self._node.schema), DUE: pl.Int64()}
        return released(
            pl.DataFrame([[*self._node.of_no_rows, END_OF_TIME]], schema, orient="row"), progress
        )

    def _results(self, totals: pl.DataFrame, progress: Progress) -> pl.DataFrame:
        rows, causes = self._accumulator.finish(totals)
        if (window := self._node.window) is not None:
            ends = integers(rows[DUE]) + MILLISECOND
            rows = with_window(rows, window, integers(rows[START]) if window.start else ends, ends)
        return self.passing(released(rows, progress), causes)
