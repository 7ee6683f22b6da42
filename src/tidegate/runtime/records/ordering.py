"""The two ways in which a file comes to be in time order: it is, or it is sorted.

Neither holds an arrival while the next is read: its blocks of text are most of a run's memory.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tidegate.runtime.records.arrivals import Arrival, Indexes
from tidegate.runtime.records.sorting import Sorter

_ORIGIN = {"position": "\x1fposition", "raw": "\x1fraw"}


class Disorder(Exception):  # noqa: N818
    """An input that was assumed to be in time order is not."""

    def __init__(self, feed: str) -> None:
        self.feed = feed


def checked(
    arrivals: Iterable[Arrival], time_column: str, feed: str, if_lacking: Collection[str] = ()
) -> Iterator[Arrival]:
    """Given columns `if_lacking`, disorder matters only once some row lacks one of them."""
    latest, matters, is_disordered = None, not if_lacking, False

    def check(arrival: Arrival) -> Arrival:
        nonlocal latest, matters, is_disordered
        times = arrival.rows[time_column].to_physical()
        if len(times):
            is_disordered |= not times.is_sorted() or (latest is not None and times[0] < latest)
            matters |= any(arrival.rows[name].has_nulls() for name in if_lacking)
            if is_disordered and matters:
                raise Disorder(feed)
            latest = times[-1]
        return arrival

    return map(check, arrivals)


def in_time_order(
    arrivals: Iterable[Arrival], time_column: str, *, keep_origins: bool
) -> Iterator[Arrival]:
    """Yield what was set aside as it is read, and then the admitted rows, sorted."""

    def put_away(arrival: Arrival) -> Arrival:
        rows = arrival.rows
        if keep_origins:
            origins = arrival.origins(arrival.records_of(np.arange(rows.height)))
            rows = rows.with_columns(origins.rename(_ORIGIN))
        sorter.add(rows)
        return replace(arrival, rows=arrival.rows.clear())

    with closing(Sorter(time_column)) as sorter:
        yield from map(put_away, arrivals)
        for rows in sorter.frames():
            yield Arrival(rows.drop(_ORIGIN.values(), strict=False), partial(_origins, rows))


def _origins(rows: pl.DataFrame, records: Indexes) -> pl.DataFrame:
    return rows.select(**{name: pl.col(kept).gather(records) for name, kept in _ORIGIN.items()})
