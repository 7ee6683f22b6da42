"""The moments of a cron schedule."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import with_arrays
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.calendar import moments
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress, least
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.plan.nodes.occasions import MOMENT, Moments
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import SECOND

MOST_MISSED = 1000
"""Of the moments that one jump of the clock passes, as after an outage, only the last are given."""
MAX_BETWEEN_ROWS = 100_000
"""Of a file, whose moments are all given. A stray timestamp can leave a gap of billions."""


class MomentsStep(Step):
    def __init__(self, node: Moments, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._next = self.keeps("next", Number(NO_WATERMARK))
        self._first = self.keeps("first", Number(END_OF_TIME))
        self._last = self.keeps("last", Number(NO_WATERMARK))
        """These two are the times of the files' rows."""

    @property
    def next_moment(self) -> int:
        """Until it has seen the clock, this is long ago."""
        return self._next.value

    @property
    def awaits_clock(self) -> bool:
        return self._next.value == NO_WATERMARK

    def due(self) -> int | None:
        return None if self._next.value == NO_WATERMARK else self._next.value - self._node.lag

    def process(self, *batches: Batch) -> Batch:
        clock, *followed = batches
        self._note_times(followed)
        if not clock.progress.ended:
            progress, lag = clock.progress, self._node.lag
            found = list(self._by_the_clock(progress))
        else:
            progress, lag = least([each.progress for each in followed or batches]), 0
            found = list(self._by_the_files(progress))
        if not found:
            return Batch(None, progress)
        instants = np.array(found)
        rows = pl.Series(MOMENT, instants).cast(INSTANT).to_frame()
        return Batch(with_arrays(rows, {EVENT: progress.reached(instants - lag)}), progress)

    def _note_times(self, followed: Sequence[Batch]) -> None:
        for source, batch in zip(self._node.followed, followed, strict=True):
            if batch.rows is not None and source.time:
                times = integers(batch.rows[source.time])
                if self._next.value == NO_WATERMARK:
                    self._first.value = min(self._first.value, int(times[0]))
                self._last.value = max(self._last.value, int(times.max()))

    def _by_the_files(self, progress: Progress) -> Iterator[int]:
        if progress.watermark == NO_WATERMARK or self._first.value == END_OF_TIME:
            return
        if self._next.value == NO_WATERMARK:
            self._move_past(self._first.value - 1)
        until = min(progress.watermark, self._last.value)
        self._require_no_long_gap(until, progress)
        while self._next.value <= until:
            yield self._next.value
            self._move_past(self._next.value)

    def _require_no_long_gap(self, until: int, progress: Progress) -> None:
        if until - self._next.value < MAX_BETWEEN_ROWS * SECOND:
            return
        due = takewhile(until.__ge__, moments(self._node.cron, self.context.zone, self._next.value))
        events = np.zeros(0, np.int64)
        while more := list(islice(due, MAX_BETWEEN_ROWS)):
            events = np.append(events[-MAX_BETWEEN_ROWS:], progress.reached(np.array(more)))
            if (events[MAX_BETWEEN_ROWS:] == events[:-MAX_BETWEEN_ROWS]).any():
                message = (
                    f"the schedule `{self._node.cron}` comes too often between two rows; "
                    f"the limit is {MAX_BETWEEN_ROWS:,} times"
                )
                hint = "filter out stray timestamps with the input's `where`"
                raise run_error("limit", message, self._node.span, hint)

    def _by_the_clock(self, progress: Progress) -> Iterator[int]:
        lag = self._node.lag

        if progress.watermark == NO_WATERMARK:
            return
        if self._next.value == NO_WATERMARK:
            self._move_past(progress.watermark_after(progress.first_move) + lag - 1)
        while (first := self._next.value) - lag <= progress.watermark:
            self._move_past(first)
            second, event_at = self._next.value - lag, progress.event_at
            if second > progress.watermark or event_at(first - lag) < event_at(second):
                yield first
            else:
                now = progress.watermark_after(event_at(second)) + lag
                yield from self._last_between(first, now)
                self._move_past(now)

    def _last_between(self, first: int, now: int) -> list[int]:
        earlier = moments(self._node.cron, self.context.zone, now + 1, backwards=True)
        return sorted(islice(takewhile(first.__le__, earlier), MOST_MISSED))

    def _move_past(self, instant: int) -> None:
        self._next.value = next(moments(self._node.cron, self.context.zone, instant), END_OF_TIME)
