"""Dropping rows that repeat an earlier one, with state that the watermark frees."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tidegate.runtime.arrivals import Arrival


class Duplicates:
    """A row is a duplicate if an earlier one has its time and key, and it is not yet late."""

    def __init__(self, time_column: str, key: Sequence[str], delay: int) -> None:
        self._columns = list(dict.fromkeys([time_column, *key]))
        time = pl.col(time_column).to_physical()
        self._repeats = ~pl.struct(self._columns).is_first_distinct() & (
            time >= time.cum_max() - delay
        )
        self._can_repeat = time >= time.max() - delay
        self._recent: list[pl.DataFrame] = []

    def __call__(self, arrival: Arrival) -> Arrival:
        seen = pl.concat([*self._recent, arrival.rows.select(self._columns)])
        repeats = seen.select(self._repeats).to_series()
        self._recent = [seen.filter(self._can_repeat & ~repeats)]
        repeats = repeats.tail(arrival.rows.height)
        return replace(arrival.without(repeats), duplicate=int(repeats.sum()))
