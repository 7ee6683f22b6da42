"""The moments at which a device is polled."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.grid import Grid
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.plan.nodes.services import BEAT, Beats
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import Hop

_MOST_PERIODS = 1_000_000
"""Of a longer gap, only the end is looked at."""


class BeatsStep(Step):
    def __init__(self, node: Beats, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._grid = Grid(Hop(node.period, node.period), context.zone)
        self._next = self.keeps("next", Number(END_OF_TIME))
        self._latest = self.keeps("latest", Number(NO_WATERMARK))
        """The last instant that a row or the watermark has reached."""

    @property
    def awaits_clock(self) -> bool:
        return self._node.lag is not None and self._next.value == END_OF_TIME

    def due(self) -> int | None:
        return self._next.value

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        progress, time = batch.progress, self._node.input.time
        if batch.rows is not None and time is not None and self._node.lag is None:
            times = integers(batch.rows[time])
            self._begin(int(times[0]))
            self._latest.value = max(self._latest.value, int(times.max()))
        if NO_WATERMARK < progress.watermark < END_OF_TIME:
            self._latest.value = max(self._latest.value, progress.watermark)
            if self.awaits_clock:
                self._begin(progress.watermark_after(progress.first_move) + (self._node.lag or 0))
        if self._next.value == END_OF_TIME or progress.watermark < self._next.value:
            return Batch(None, progress)
        first, last = (
            self._grid.window_at(self._next.value),
            self._grid.window_at(self._latest.value),
        )
        beats = self._grid.closings(np.arange(max(first, last - _MOST_PERIODS), last + 2))
        count = int(beats[:-1].searchsorted(progress.watermark, "right"))
        self._next.value, beats = int(beats[count]), beats[:count]
        if not count:
            return Batch(None, progress)
        events = progress.reached(beats)
        is_last = np.append(np.diff(events) > 0, True)
        rows = pl.Series(BEAT, beats[is_last]).cast(INSTANT).to_frame()
        return emit(self._node, with_arrays(rows, {EVENT: events[is_last]}), progress)

    def _begin(self, first: int) -> None:
        if self._next.value == END_OF_TIME:
            self._next.value = int(self._grid.closings(np.array([self._grid.window_at(first)]))[0])
