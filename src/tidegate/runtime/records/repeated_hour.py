"""Which pass of a repeated hour a local time belongs to, as the order of its input shows."""

from dataclasses import replace

import numpy as np

from tidegate.connectors import Chunk
from tidegate.functions.times.instants import FIRST_INSTANT
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import HOUR, MINUTE

_LEAST_STEP_BACK = 20 * MINUTE
"""A smaller one is everyday disorder. Half-hourly readings step back by about 30 minutes."""
REMEMBERED_ROWS = 3
"""So many rows before it show which pass a row is in."""


class RepeatedHour:
    """Rows that enter the hour from before it are in its second pass once their time steps back.

    An hourly series never does: it shows one time twice.
    """

    def __init__(self, time_column: str) -> None:
        self._column = time_column
        self._recent = np.full(REMEMBERED_ROWS, FIRST_INSTANT)
        self._last_in_hour: int | None = None
        self._entered = self._second_pass = False

    def __call__(self, chunk: Chunk) -> Chunk:
        times = chunk.rows[self._column].to_physical()
        seen = np.concatenate([self._recent, times.drop_nulls().to_numpy()])
        self._recent = seen[-REMEMBERED_ROWS:].copy()
        if not chunk.shown_twice:
            return chunk
        ends = times.is_not_null().cum_sum().to_numpy() + REMEMBERED_ROWS
        later = [
            row
            for row in chunk.shown_twice
            if self._is_later(*seen[: ends[row]][-1 - REMEMBERED_ROWS :])
        ]
        moved = times.clone().scatter(later, times.gather(later) + HOUR)
        return replace(chunk, rows=chunk.rows.with_columns(moved.cast(INSTANT)))

    def _is_later(self, third_last: int, second_last: int, last: int, time: int) -> bool:
        if last != self._last_in_hour:
            self._entered, self._second_pass = last < time, False
        elif self._entered:
            hourly = third_last != second_last and second_last + HOUR == last == time
            self._second_pass |= hourly or last - time >= _LEAST_STEP_BACK
        self._last_in_hour = time
        return self._second_pass
