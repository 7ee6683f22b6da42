"""Reads a timetable, and gives each row its periods."""

import polars as pl

from tidegate.columnar.frames import taken
from tidegate.diagnostics import ProgramError
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.grid import placed
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.timetables.placing import PlacingStep
from tidegate.plan.calendar import parse_period
from tidegate.plan.nodes.timetables import TIMETABLE_COLUMNS, Periods, Timetable
from tidegate.plan.polars_types import polars_schema

MOST_ROWS = 1_000


class TimetableStep(Step):
    def __init__(self, node: Timetable, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._read = self.keeps("read", Number())

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if (rows := batch.rows) is None:
            return batch
        periods: list[tuple[str, int, int, int]] = []
        causes: list[str | None] = [f"a timetable can have {MOST_ROWS:,} rows"] * rows.height
        allowed = rows.head(int((self._read.take(rows.height) < MOST_ROWS).sum()))
        for place, (name, *texts, event) in enumerate(allowed[[*TIMETABLE_COLUMNS, EVENT]].rows()):
            try:
                periods += ((name or "", *each, event) for each in parse_period(*texts))
                causes[place] = None
            except ProgramError as error:
                causes[place] = f"{error.diagnostics[0].message}: {error.diagnostics[0].hint}"
        if any(causes):
            self.passing(rows, pl.Series(causes, dtype=pl.String))
        schema = {**polars_schema(self._node.schema), EVENT: pl.Int64()}
        return emit(self._node, pl.DataFrame(periods, schema, orient="row"), batch.progress)


class PeriodsStep(PlacingStep):
    def __init__(self, node: Periods, context: Context) -> None:
        super().__init__(node, context)
        self._node = node

    def process(self, *batches: Batch) -> Batch:
        batch = self.admitted(*batches)
        if (rows := batch.rows) is None:
            return batch
        times = placed(rows[self._node.time_column], self._node.includes_end)
        windows = self.weekly.around(times)
        copies, places = windows.holding(
            times, windows.first_after(times), windows.after_last(times)
        )
        rows = self.in_windows(taken(rows, copies), windows, places)
        return emit(self._node, rows, batch.progress)
