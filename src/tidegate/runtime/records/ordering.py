"""The two ways in which a file comes to be in time order: it is, or it is sorted.

Neither holds an arrival while the next is read: its blocks of text are most of a run's memory.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.runtime.records.arrivals import Arrival, Indexes
from tidegate.runtime.records.sorting import Sorter

_ORIGIN = {"position": "\x1fposition", "raw": "\x1fraw"}
_NUMBER = "\x1fnumber"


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
    read: Callable[[], Generator[Arrival]], time_column: str, *, keep_origins: bool
) -> Iterator[Arrival]:
    """Yield what was set aside as it is read, and then the admitted rows, sorted.

    Origins would take most of the sort's time. Unless they are kept, each question about them
    is answered by calling `read` again.
    """
    count = 0

    def put_away(arrival: Arrival) -> Arrival:
        nonlocal count
        rows, places = arrival.rows, np.arange(arrival.rows.height)
        if keep_origins:
            sorter.add(
                rows.with_columns(arrival.origins(arrival.records_of(places)).rename(_ORIGIN))
            )
        else:
            sorter.add(rows.with_columns(pl.Series(_NUMBER, count + places)))
        count += rows.height
        return replace(arrival, rows=rows.clear())

    with closing(Sorter(time_column)) as sorter, closing(read()) as arrivals:
        yield from map(put_away, arrivals)
        for rows in sorter.frames():
            origins = partial(_kept, rows) if keep_origins else partial(_read_again, read, rows)
            yield Arrival(rows.drop(_NUMBER, *_ORIGIN.values(), strict=False), origins)


def _kept(rows: pl.DataFrame, records: Indexes) -> pl.DataFrame:
    return rows.select(**{name: pl.col(kept).gather(records) for name, kept in _ORIGIN.items()})


def _read_again(
    read: Callable[[], Generator[Arrival]], rows: pl.DataFrame, records: Indexes
) -> pl.DataFrame:
    """A row that the input no longer has is left without an origin."""
    numbers = integers(rows[_NUMBER])[records]
    origins = pl.DataFrame(schema=dict.fromkeys(_ORIGIN, pl.String)).clear(len(numbers))
    with closing(read()) as arrivals:
        for arrival in arrivals:
            if len(here := np.flatnonzero((numbers >= 0) & (numbers < arrival.rows.height))):
                found = arrival.origins(arrival.records_of(numbers[here]))
                origins = pl.DataFrame([each.scatter(here, found[each.name]) for each in origins])
            numbers = numbers - arrival.rows.height
            if (numbers < 0).all():
                break
    return origins
