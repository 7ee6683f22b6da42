"""The moments of a cron schedule."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.calendar import moments
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress, least
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.rules.clock import StreamClock, first_move
from tidegate.plan.nodes.occasions import MOMENT, Moments
from tidegate.plan.polars_types import INSTANT

MOST_MISSED = 1000
"""Of the moments that one jump of the clock passes, as after an outage, only the last are given."""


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
        while self._next.value <= min(progress.watermark, self._last.value):
            yield self._next.value
            self._move_past(self._next.value)

    def _by_the_clock(self, progress: Progress) -> Iterator[int]:
        lag = self._node.lag

        def time_after(event: int) -> int:
            return StreamClock().before(event + 1, progress) + lag

        if progress.watermark == NO_WATERMARK:
            return
        if self._next.value == NO_WATERMARK:
            self._move_past(time_after(first_move(progress)) - 1)
        while (first := self._next.value) - lag <= progress.watermark:
            self._move_past(first)
            second = min(self._next.value - lag, progress.watermark + 1)
            if second > progress.watermark or _event(progress, first - lag) < _event(
                progress, second
            ):
                yield first
            else:
                now = time_after(_event(progress, second))
                yield from self._last_between(first, now)
                self._move_past(now)

    def _last_between(self, first: int, now: int) -> list[int]:
        earlier = moments(self._node.cron, self.context.zone, now + 1, backwards=True)
        return sorted(islice(takewhile(first.__le__, earlier), MOST_MISSED))

    def _move_past(self, instant: int) -> None:
        self._next.value = next(moments(self._node.cron, self.context.zone, instant), END_OF_TIME)


def _event(progress: Progress, watermark: int) -> int:
    return int(progress.reached(np.array([watermark]))[0])
