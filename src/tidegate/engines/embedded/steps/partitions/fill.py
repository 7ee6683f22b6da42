"""Gap filling for some of a stream's keys."""

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.engines.embedded.batch import Batch
from tidegate.engines.embedded.progress import NO_WATERMARK, Progress
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context
from tidegate.engines.embedded.steps.grouping.fill import FillStep
from tidegate.plan.nodes.partitions import KeyedFill


class KeyedFillStep(FillStep):
    def __init__(self, node: KeyedFill, context: Context) -> None:
        super().__init__(node, context)
        self._after_last = self.keeps("after last", Number(NO_WATERMARK))

    def process(self, *batches: Batch) -> Batch:
        batch, bounds = batches
        if bounds.rows is not None:
            windows, _ = self._grid.span(integers(bounds.rows[self._end]) - 1)
            self._after_last.value = max(self._after_last.value, int(windows.max()) + 1)
        return super().process(batch)

    def _closed_until(self, fresh: pl.DataFrame | None, progress: Progress) -> int:
        until = super()._closed_until(fresh, progress)
        return max(until, self._after_last.value) if progress.ended else until
