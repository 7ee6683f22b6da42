"""Dropping rows that repeat an earlier one, with state that the watermark frees."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, integers
from tidegate.columnar.frames import detached, end_to_end, filtered, framed, with_arrays, without
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state.timers import DUE, TimerIndex
from tidegate.project.program import Binding
from tidegate.runtime.records.arrivals import Arrival

_REACH = "\x1freach"


class Duplicates:
    """A row is a duplicate if an earlier one has its time and key, and it is not yet late."""

    def __init__(self, time_column: str, key: Sequence[str], delay: int) -> None:
        self._time_column, self._delay = time_column, delay
        self._key = [name for name in dict.fromkeys(key) if name != time_column]
        self._is_new = pl.struct(pl.all()).is_first_distinct()
        self._recent, self._reach = TimerIndex(), NO_WATERMARK

    def __call__(self, arrival: Arrival, arrived: Ints | None = None) -> Arrival:
        """Given when each row `arrived`, one from a fast clock makes no other late."""
        if not arrival.rows.height:
            return arrival
        times = integers(arrival.rows[self._time_column])
        reach = np.maximum.accumulate(times if arrived is None else np.minimum(times, arrived))
        reach = np.maximum(reach, self._reach)
        rows = framed([pl.Series(DUE, times), *map(arrival.rows.get_column, self._key)])
        seen = end_to_end([*self._recent.due_at(distinct(times)), rows])
        is_new = seen.select(self._is_new).to_series().to_numpy()[-rows.height :]
        self._reach = int(reach[-1])
        self._recent.pop(self._reach - self._delay - 1)
        self._recent.push(detached(filtered(rows, is_new & (times >= self._reach - self._delay))))
        repeats = pl.Series(~is_new & (times >= reach - self._delay))
        return replace(arrival.without(repeats), duplicate=int(repeats.sum()))

    def save(self) -> pl.DataFrame:
        """The row that reached furthest can still be repeated, so there is one to carry that."""
        rows = self._recent.save()
        return with_arrays(rows, {_REACH: np.full(rows.height, self._reach)})

    def load(self, saved: pl.DataFrame) -> None:
        self._recent = TimerIndex()
        self._recent.load(without(saved, _REACH))
        self._reach = saved[_REACH][0] if saved.height else NO_WATERMARK


def duplicates_for(binding: Binding) -> Duplicates | None:
    if binding.duplicate_key is None or binding.time_column is None:
        return None
    return Duplicates(binding.time_column, binding.duplicate_key, binding.delay or 0)
