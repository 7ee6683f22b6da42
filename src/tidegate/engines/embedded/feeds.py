"""Where rows enter the engine, and meet their watermark."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, is_ascending
from tidegate.columnar.frames import with_arrays
from tidegate.engines.embedded.batch import EVENT, MET, Batch
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, moved
from tidegate.engines.embedded.state import Number
from tidegate.plan.windows import MILLISECOND

SORTED_DELAY = 2 * MILLISECOND
"""The least delay under which a row in time order never finds its window or session closed."""


@dataclass(frozen=True)
class Feed:
    """One partition of a stream, whose watermark is its greatest time less `delay` microseconds."""

    stream: str
    delay: int = 0


class FeedClock:
    """Keeps the watermark of one feed."""

    def __init__(self, delay: int, time_column: str | None) -> None:
        self.watermark = Number(NO_WATERMARK)
        self._delay = delay
        self._time_column = time_column

    def watermarks(self, rows: pl.DataFrame) -> Ints:
        """Return the watermark that each of these rows would meet, then the one they leave."""
        marks = np.empty(rows.height + 1, np.int64)
        marks[0] = self.watermark.value
        if self._time_column is None:
            marks[1:] = marks[0]
            return marks
        times = integers(rows[self._time_column])
        np.subtract(times, self._delay, out=marks[1:])
        if not self._delay:
            # A window closes a millisecond early, which must not shut out finer times in order.
            marks[1:] -= (times % MILLISECOND > 0) * MILLISECOND
        return marks if is_ascending(marks) else np.maximum.accumulate(marks)

    def advance(self, rows: pl.DataFrame, watermarks: Ints, events: Ints) -> Batch:
        added = {EVENT: events}
        if self._time_column is not None:
            met = watermarks[:-1]
            if (integers(rows[self._time_column]) - MILLISECOND <= met).any():
                added[MET] = met
        self.watermark.value = int(watermarks[-1])
        return Batch(with_arrays(rows, added), moved(watermarks, events))

    def end(self, event: int) -> Batch:
        watermarks = np.array([self.watermark.value, END_OF_TIME])
        self.watermark.value = END_OF_TIME
        return Batch(None, moved(watermarks, np.array([event])))


def turns(watermarks: Sequence[Ints]) -> list[Ints]:
    """Number the rows of several feeds as a merge would that always reads the lowest watermark."""
    met = [marks[:-1] for marks in watermarks]
    numbers = [np.arange(len(marks)) for marks in met]
    for rank, marks in enumerate(met):
        for other_rank, other in enumerate(met):
            if other_rank != rank:
                side = "right" if other_rank < rank else "left"
                numbers[rank] += other.searchsorted(marks, side)  # type: ignore[call-overload]
    return numbers
