"""Dropping rows that repeat an earlier one, with state that the watermark frees."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import with_arrays
from tidegate.project.program import Binding
from tidegate.runtime.records.arrivals import Arrival

_REACH = "\x1freach"


class Duplicates:
    """A row is a duplicate if an earlier one has its time and key, and it is not yet late."""

    def __init__(self, time_column: str, key: Sequence[str], delay: int) -> None:
        self._time_column = time_column
        self._columns = list(dict.fromkeys([time_column, *key]))
        time, reach = pl.col(time_column).to_physical(), pl.col(_REACH)
        self._repeats = ~pl.struct(self._columns).is_first_distinct() & (
            time >= reach.cum_max() - delay
        )
        self._can_repeat = time >= reach.max() - delay
        self._recent: list[pl.DataFrame] = []

    def __call__(self, arrival: Arrival, arrived: Ints | None = None) -> Arrival:
        """Given when each row `arrived`, one from a fast clock makes no other late."""
        times = integers(arrival.rows[self._time_column])
        reach = {_REACH: times if arrived is None else np.minimum(times, arrived)}
        seen = pl.concat([*self._recent, with_arrays(arrival.rows[self._columns], reach)])
        repeats = seen.select(self._repeats).to_series()
        self._recent = [seen.filter(self._can_repeat & ~repeats)]
        repeats = repeats.tail(arrival.rows.height)
        return replace(arrival.without(repeats), duplicate=int(repeats.sum()))

    def save(self) -> pl.DataFrame:
        return self._recent[0] if self._recent else pl.DataFrame()

    def load(self, saved: pl.DataFrame) -> None:
        self._recent = [saved] if saved.width else []


def duplicates_for(binding: Binding) -> Duplicates | None:
    if binding.duplicate_key is None or binding.time_column is None:
        return None
    return Duplicates(binding.time_column, binding.duplicate_key, binding.delay or 0)
