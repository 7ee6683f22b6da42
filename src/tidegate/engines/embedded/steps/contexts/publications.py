"""From rows to publications, and back."""

import polars as pl

from tidegate.columnar.frames import filtered, without
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.rows import RowStep
from tidegate.plan.behaviour import VALUE
from tidegate.plan.nodes.contexts import TIME, Publish, field_columns
from tidegate.plan.windows import MILLISECOND


class PublishStep(Step):
    def __init__(self, node: Publish, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._by = [name for name in node.schema.names if name != VALUE]
        self._waiting = self.keeps("waiting", TimerIndex())

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if not self._node.gathers:
            return batch
        wait = self.waiting_for_window if self._node.closes else self.waiting_until_past
        self._waiting.push(None if batch.rows is None else wait(batch.rows, TIME))
        if (rows := self._waiting.pop(batch.progress.watermark)) is not None:
            rows = released(sorted_rows(rows, ascending(self._by)), batch.progress)
            rows = rows.group_by(*self._by, EVENT, maintain_order=True).agg(VALUE)
        lag = 0 if self._node.closes else MILLISECOND + 1
        return emit(self._node, rows, batch.progress.held_back(lag))


class ElementsStep(RowStep):
    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        return spread_out(elements(rows))


def elements(publications: pl.DataFrame) -> pl.DataFrame:
    """Give each element of an array a row."""
    if not isinstance(publications[VALUE].dtype, pl.List):
        return publications
    return publications.explode(VALUE, empty_as_null=False, keep_nulls=False)


def spread_out(rows: pl.DataFrame) -> pl.DataFrame:
    """Give each field of a structure a column."""
    if not isinstance(rows[VALUE].dtype, pl.Struct):
        return rows
    fields, others = rows[VALUE].struct.unnest(), without(rows, VALUE)
    names = field_columns(others.columns, fields.columns)
    return others.hstack([fields[field].alias(name) for field, name in names.items()])


def with_value(rows: pl.DataFrame) -> pl.DataFrame:
    """Leave out the messages of a device that did not have this source."""
    return filtered(rows, rows[VALUE].is_not_null()) if rows[VALUE].has_nulls() else rows
