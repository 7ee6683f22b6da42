"""The rows of `alarms` that a window can hold."""

import polars as pl

from tidegate.engines.embedded.steps.base import Context
from tidegate.engines.embedded.steps.rows import RowStep
from tidegate.plan.nodes.rules import TimedChanges


class TimedChangesStep(RowStep):
    def __init__(self, node: TimedChanges, context: Context) -> None:
        super().__init__(node, context)
        self._time = node.time_column

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.drop_nulls(self._time)
