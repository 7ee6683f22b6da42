"""The ends of a contract's periods, from its first row's to its last one's."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.batch import EVENT
from tidegate.engines.embedded.grid import Grid
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.contexts.settling import Moments
from tidegate.functions.spelling import timestamps_as_text
from tidegate.plan.nodes.contexts import TIME, Activate
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import Hop

MAX_EMPTY_PERIODS = 250_000
"""Between two rows. A stray timestamp can leave a gap of billions."""

_NONE = np.zeros(0, np.int64)


class Periods:
    def __init__(self, step: Step, node: Activate, name: str, shape: Hop) -> None:
        self.grid = Grid(shape, step.context.zone)
        self._node, self._context = node, step.context
        self._since = step.keeps(f"{name}/since", Number(END_OF_TIME))
        self._until = step.keeps(f"{name}/until", Number(NO_WATERMARK))
        self._next_end = step.keeps(f"{name}/next end", Number(END_OF_TIME))

    @property
    def next_end(self) -> int | None:
        return None if self._next_end.value == END_OF_TIME else self._next_end.value

    def include(self, instants: Ints) -> None:
        """Make sure of the periods of these instants, none of which has closed."""
        if len(instants):
            self._until.value = max(self._until.value, int(instants.max()))
            if (first := int(instants.min())) < self._since.value:
                self._start_at(first)

    def close(self, settled: Progress, own: Progress) -> Moments:
        """Return the ends that are settled now. `own` is that of the rows that they divide."""
        if not own.ended:
            self._until.value = max(self._until.value, own.watermark)
        if self.next_end is None or self.next_end > settled.watermark:
            return Moments(_NONE, _NONE)
        stop = self.grid.window_at(self._until.value) + 1
        if not settled.ended:
            still_open = self.grid.window_at(settled.watermark)
            stop = min(stop, still_open) if own.ended else still_open
        ends = np.concatenate([_NONE, *self._ends(stop, settled)])
        return Moments(settled.reached(ends), ends)

    def _ends(self, stop: int, settled: Progress) -> Iterator[Ints]:
        while (first := self.grid.window_at(self._since.value)) < stop:
            ends = self.grid.ends(np.arange(first, min(stop, first + MAX_EMPTY_PERIODS + 1)))
            events = settled.reached(ends)
            if len(ends) <= MAX_EMPTY_PERIODS:
                yield distinct(ends)
                self._start_at(int(ends[-1]))
            elif (whole := int(events.searchsorted(events[-1]))) > 0:
                yield distinct(ends[:whole])
                self._start_at(int(ends[whole - 1]))
            else:
                yield ends[:1]
                self._pass_over(range(first, stop), settled, int(events[0]))

    def _pass_over(self, periods: range, settled: Progress, event: int) -> None:
        """Refuse a gap in a file. A live run must go on, so it reports the gap and skips it."""
        count = bisect_right(periods, event, key=lambda n: settled.reached(self._end(n))[0])
        bounds = np.concatenate([self._end(periods[0]), self._end(periods[count - 1])])
        times = pl.Series(TIME, bounds).cast(INSTANT)
        start, end = timestamps_as_text(times, self._context.zone)
        message = (
            f"`{self._node.actors[-1].name}` would run for {count:,} periods with no rows, "
            f"from {start} to {end}; the limit is {MAX_EMPTY_PERIODS:,}"
        )
        if self._node.bounded:
            hint = "filter out stray timestamps with the input's `where`, or use a longer period"
            raise run_error("limit", message, self._node.span, hint)
        gap = pl.DataFrame({TIME: times.head(1), EVENT: [event]})
        reason = pl.Series([f"{message}, so they were skipped"])
        self._context.set_aside.reject(gap, reason, self._context.stream)
        self._start_at(int(bounds[1]))

    def _start_at(self, instant: int) -> None:
        self._since.value = instant
        self._next_end.value = int(self._end(self.grid.window_at(instant))[0])

    def _end(self, period: int) -> Ints:
        return self.grid.ends(np.array([period]))
