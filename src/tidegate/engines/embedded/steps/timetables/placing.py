"""What the steps that find their rows' windows share: a timetable that can change."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import with_arrays
from tidegate.engines.embedded.batch import Batch, interleaved, untracked
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, least
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.grouping.window import with_window
from tidegate.engines.embedded.steps.timetables.schedules import Weekly, Windows
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.timetables import Placing


class PlacingStep(Step):
    """Rows wait until the timetable is whole. A new one spares the windows that have begun."""

    def __init__(self, node: Placing, context: Context) -> None:
        super().__init__(node, context)
        self._placing = node
        self.weekly = self.keeps("timetable", Weekly(context.zone))
        self.latest = self.keeps("latest", Number(NO_WATERMARK))
        """The greatest of the times and watermarks so far, short of the end."""
        self._early = self.keeps("early", TimerIndex())
        self._is_replaced = False

    def replace_table(self, source: Node) -> bool:
        self._is_replaced |= source == self._placing.timetable
        return source == self._placing.timetable

    def admitted(self, batch: Batch, *others: Batch) -> Batch:
        """Return the rows that can be placed now, given a batch from each of the sources."""
        if self._placing.timetable:
            batch = self._after_timetable(batch, others[0])
        self.note_times(batch.rows, self.latest)
        if not batch.progress.ended:
            self.latest.value = max(self.latest.value, batch.progress.watermark)
        return batch

    def note_times(self, rows: pl.DataFrame | None, latest: Number) -> None:
        if rows is not None:
            greatest = int(integers(rows[self._placing.time_column]).max())
            latest.value = max(latest.value, greatest - self._placing.includes_end)

    def in_windows(self, rows: pl.DataFrame, windows: Windows, places: Ints) -> pl.DataFrame:
        node = self._placing
        rows = with_window(rows, node.window, windows.starts[places], windows.ends[places])
        if windows.names is None:
            return rows
        return rows.hstack([windows.names.gather(places).alias(node.names[3])])

    def _after_timetable(self, batch: Batch, table: Batch) -> Batch:
        if table.rows is not None or self._is_replaced:
            replaces = self._is_replaced or self.latest.value != NO_WATERMARK
            self.weekly.change(table.rows, self.latest.value, replaces=replaces)
        self._is_replaced = False
        progress = least([batch.progress, table.progress.only_at_end()])
        if not table.progress.ended:
            if batch.rows is not None:
                due = {DUE: np.full(batch.rows.height, END_OF_TIME)}
                self._early.push(with_arrays(untracked(batch.rows), due))
            return Batch(None, progress)
        if (waited := self._early.pop(END_OF_TIME)) is not None:
            waited = emit(self._placing.input, released(waited, table.progress), progress).rows
        return Batch(interleaved([waited, batch.rows]), progress)
