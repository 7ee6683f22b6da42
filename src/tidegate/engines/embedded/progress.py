"""How far time has moved in a stream, and at which event it got there.

A run has one order of events. The row read at an event has an even number, and whatever that row's
watermark releases has the odd number after it. These numbers do not depend on how rows were
batched, so neither does the order in which a union or a join takes its inputs.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from tidegate.columnar.arrays import Ints
from tidegate.frozen import frozen

NO_WATERMARK = -(2**62)
END_OF_TIME = 2**62


@frozen
class Progress:
    """A watermark after one round of input.

    `reached` gives the event at which the watermark reached each time, for times that it has
    reached. For those reached in an earlier round it gives 1, which precedes every row.
    """

    watermark: int
    reached: Callable[[Ints], Ints] = np.ones_like
    unheard: tuple[int, int] | None = None
    """Until a live input's first row: when it connected, and that plus the silence since.

    `reached` then speaks of that second clock.
    """
    lag: int | None = None
    """In a key group: how far it stays behind the watermark of the run, if that is a constant."""

    @property
    def ended(self) -> bool:
        return self.watermark == END_OF_TIME

    @property
    def clock(self) -> int:
        """The time that silence moves."""
        return self.unheard[1] if self.unheard else self.watermark

    @property
    def first_move(self) -> int:
        """The event that gave the stream its first watermark."""
        if self.watermark in (NO_WATERMARK, END_OF_TIME):
            return END_OF_TIME
        return self.event_at(NO_WATERMARK + 1)

    def event_at(self, time: int) -> int:
        return int(self.reached(np.array([time]))[0])

    def watermarks_before(self, events: Ints, floors: Ints) -> Ints:
        """Bisect for the watermark before each event, which is known not to be under its floor."""
        low, high = floors, np.full(len(floors), self.watermark)
        while (unsettled := low < high).any():
            middle = high - (high - low) // 2
            reached = self.reached(middle) < events
            low = np.where(reached, middle, low)
            high = np.where(unsettled & ~reached, middle - 1, high)
        return low

    def watermark_after(self, event: int, floor: int = NO_WATERMARK) -> int:
        return int(self.watermarks_before(np.array([event + 1]), np.array([floor]))[0])

    def held_back(self, length: int) -> "Progress":
        if self.unheard:
            return self
        moves = self.watermark not in (NO_WATERMARK, END_OF_TIME)
        return Progress(
            self.watermark - length * moves,
            lambda times: self.reached(np.minimum(times + length, END_OF_TIME)),
            lag=None if self.lag is None else self.lag + length,
        )

    def only_at_end(self) -> "Progress":
        return Progress(
            END_OF_TIME if self.ended else NO_WATERMARK,
            lambda times: self.reached(np.full_like(times, END_OF_TIME)),
        )


def moved(watermarks: Ints, events: Ints, lag: int | None = None) -> Progress:
    """Describe rows read at `events`, given the watermark before each and after the last."""

    def reached(times: Ints) -> Ints:
        index = np.searchsorted(watermarks, times)
        return np.where(index > 0, events[index - 1] + 1, 1)

    return Progress(int(watermarks[-1]), reached, lag=lag)


def least(progresses: Sequence[Progress]) -> Progress:
    if len(progresses) == 1:
        return progresses[0]
    starts = [progress.unheard[0] for progress in progresses if progress.unheard]
    clock = min(progress.clock for progress in progresses) if starts else NO_WATERMARK
    lags = [progress.lag for progress in progresses if not progress.ended]
    return Progress(
        min(progress.watermark for progress in progresses),
        lambda times: np.maximum.reduce([progress.reached(times) for progress in progresses]),
        None if clock == NO_WATERMARK else (max(starts), clock),
        None if None in lags else max(cast(list[int], lags), default=None),
    )
