"""The time of a stream as rules see it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, is_ascending
from tidegate.engines.embedded.batch import EVENT, MET
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress
from tidegate.frozen import frozen


@dataclass
class StreamClock:
    watermark: int = NO_WATERMARK
    """The last one before the end of time."""
    latest: int = NO_WATERMARK
    """The greatest time of any row."""
    since_latest: int = 0
    """How many rows have come, from the first that had that time."""
    last_unfiltered: int = NO_WATERMARK
    connected: int = END_OF_TIME

    def clocks(self, times: Ints, rows: pl.DataFrame, progress: Progress) -> Ints:
        """Return for each row the later of its time and the watermark that it met."""
        clocks = np.maximum(times, self.watermark)
        if MET in rows.columns:
            np.maximum(clocks, integers(rows[MET]), out=clocks)
        if progress.ended or progress.watermark <= clocks.min():
            return clocks
        # A computed row does not say what it met, nor does a partition know of the others.
        events = integers(rows[EVENT])
        passed = progress.reached(np.minimum(clocks + 1, progress.watermark)) < events
        if (behind := passed & (clocks < progress.watermark)).any():
            clocks[behind] = progress.watermarks_before(events[behind], clocks[behind])
        return clocks

    def before(self, event: int, progress: Progress) -> int:
        """Return the watermark just before an event of this round."""
        if progress.ended or progress.watermark <= self.watermark:
            return self.watermark
        return progress.watermark_after(event - 1, self.watermark)

    def horizon(self, progress: Progress) -> int:
        """Return how far time has come. The end of a file takes it only to the file's last row."""
        if progress.ended:
            return max(self.watermark, self.latest, self.last_unfiltered)
        return progress.clock

    def count(self, times: Ints) -> "Places":
        running = np.maximum(times, self.latest)
        running = running if is_ascending(running) else np.maximum.accumulate(running)
        places = Places(running, self.latest, self.since_latest)
        latest = int(running[-1])
        carried = self.since_latest if latest == self.latest else 0
        self.latest = latest
        self.since_latest = carried + len(running) - int(running.searchsorted(latest))
        return places


@frozen
class Places:
    """Names each row by the greatest time so far, and the number of rows since that came.

    A count from the start would do as well, but for a replay that starts elsewhere.
    """

    running: Ints
    earlier: int
    carried: int

    def of(self, rows: Ints) -> tuple[Ints, Ints]:
        times = self.running[rows]
        counts = rows - self.running.searchsorted(times) + self.carried * (times == self.earlier)
        return times, counts


def times_in(rows: pl.DataFrame, column: str | None, arrived: int | None = None) -> Ints:
    """A row with no time has that of its arrival, or from a file is older than any watermark."""
    if column is None:
        return np.full(rows.height, NO_WATERMARK if arrived is None else arrived)
    times = rows[column]
    return integers(times.to_physical().fill_null(NO_WATERMARK) if times.has_nulls() else times)
