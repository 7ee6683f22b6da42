"""Steps that take each row as it comes."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import filtered, with_arrays, without
from tidegate.engines.embedded.batch import EVENT, HIDDEN, MET, Batch, interleaved
from tidegate.engines.embedded.feeds import MAX_AHEAD, FeedClock, too_far_ahead
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress, least, moved
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, Steps, emit
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import (
    Filter,
    HoldBack,
    Limit,
    Project,
    Retime,
    Unary,
    Union,
    Unnest,
    Values,
)
from tidegate.plan.polars_types import polars_schema

_VALUE = HIDDEN + "value"


class RowStep(Step):
    def __init__(self, node: Unary, context: Context) -> None:
        super().__init__(node, context)
        self._node = node

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if batch.rows is None:
            return batch
        return emit(self._node, self.transform(batch.rows), batch.progress)

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        raise NotImplementedError


class ProjectStep(RowStep):
    def __init__(self, node: Project, context: Context) -> None:
        super().__init__(node, context)
        self._columns = self.evaluator(node.columns)
        self._only_picks = all(
            isinstance(value, Column) and value.name == name for name, value in node.columns
        )

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows if self._only_picks else self.evaluate(self._columns, rows)


class FilterStep(RowStep):
    def __init__(self, node: Filter, context: Context) -> None:
        super().__init__(node, context)
        self._condition = self.evaluator([(_VALUE, node.condition)])
        self._column = node.condition.name if isinstance(node.condition, Column) else None

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._column is not None:
            return filtered(rows, rows.get_column(self._column))
        tested = self.evaluate(self._condition, rows, keep=self._node.schema.names)
        return filtered(without(tested, _VALUE), tested[_VALUE])


class UnnestStep(RowStep):
    def __init__(self, node: Unnest, context: Context) -> None:
        super().__init__(node, context)
        self._array = self.evaluator([(node.element, node.array)])
        self._element, self._ordinality, self._outer = node.element, node.ordinality, node.outer

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = self.evaluate(self._array, rows, keep=self._node.input.schema.names)
        lists = [self._element]
        if self._ordinality:
            places = pl.int_ranges(1, pl.col(self._element).list.len() + 1, dtype=pl.Int64)
            rows = rows.with_columns(places.alias(self._ordinality))
            lists.append(self._ordinality)
        return rows.explode(lists, empty_as_null=self._outer, keep_nulls=self._outer)


class LimitStep(RowStep):
    def __init__(self, node: Limit, context: Context) -> None:
        super().__init__(node, context)
        self._first = node.offset
        self._last = END_OF_TIME if node.count is None else node.offset + node.count
        self._seen = self.keeps("seen", Number())

    @property
    def is_spent(self) -> bool:
        return self._seen.value >= self._last

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        numbers = self._seen.take(rows.height)
        return filtered(rows, (numbers >= self._first) & (numbers < self._last))


class RetimeStep(RowStep):
    def __init__(self, node: Retime, context: Context) -> None:
        super().__init__(node, context)
        self._time = node.time_column
        self._clock = None if node.delay is None else FeedClock(node.delay, node.time_column)
        if self._clock:
            self.keeps("watermark", self._clock.watermark)

    def process(self, *batches: Batch) -> Batch:
        batch = super().process(*batches)
        if self._clock is None or batch.progress.ended:
            return Batch(batch.rows, batch.progress.only_at_end())
        if (rows := batch.rows) is None:
            return Batch(None, self._after_silence(self._clock, batch.progress))
        if self.context.round.retained:
            return Batch(rows, Progress(self._clock.watermark.value))
        watermarks = self._clock.watermarks(rows, self.context.round.arrived)
        return self._clock.advance(without(rows, EVENT), watermarks, integers(rows[EVENT]))

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows, time = without(rows, MET), pl.col(self._time)
        if rows[self._time].has_nulls():
            cause = pl.when(time.is_null()).then(pl.lit("the row's time is NULL"))
            rows = self.passing(rows, rows.select(cause).to_series())
        arrived = self.context.round.arrived
        if (
            arrived is not None
            and (ahead := integers(rows[self._time]) > arrived + MAX_AHEAD).any()
        ):
            cause = pl.when(pl.Series(ahead)).then(pl.lit(too_far_ahead(self._time)))
            rows = self.passing(rows, rows.select(cause).to_series())
        return rows

    def _after_silence(self, clock: FeedClock, source: Progress) -> Progress:
        """In a plan with this step, each tick is a round of its own."""
        now, watermark = self.context.round, clock.watermark
        if watermark.value == NO_WATERMARK:
            return source if source.unheard else Progress(NO_WATERMARK)
        if now.arrived is None or not (silence := now.silence.get(self.context.stream)):
            return Progress(watermark.value)
        before = watermark.value
        watermark.value = max(before, min(before + silence, now.arrived - clock.delay))
        return moved(np.array([before, watermark.value]), np.array([now.event]))


class UnionStep(Step):
    def process(self, *batches: Batch) -> Batch:
        rows = interleaved(batch.rows for batch in batches)
        return Batch(rows, least([batch.progress for batch in batches]))


class ValuesStep(Step):
    def __init__(self, node: Values, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._given = self.keeps("given", Number())

    def process(self, *batches: Batch) -> Batch:
        rows = None
        if not self._given.value:
            self._given.value = 1
            events = {EVENT: np.ones(len(self._node.rows), np.int64)}
            rows = pl.DataFrame(events)
            if self._node.schema:
                schema = polars_schema(self._node.schema)
                rows = with_arrays(pl.DataFrame(self._node.rows, schema, orient="row"), events)
        return emit(self._node, rows, Progress(END_OF_TIME))


class HoldBackStep(Step):
    def __init__(self, node: HoldBack, context: Context) -> None:
        super().__init__(node, context)
        self._length = node.length

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        return Batch(batch.rows, batch.progress.held_back(self._length))


STEPS: Steps = {
    Values: ValuesStep,
    Project: ProjectStep,
    Filter: FilterStep,
    Retime: RetimeStep,
    HoldBack: HoldBackStep,
    Unnest: UnnestStep,
    Union: UnionStep,
}
