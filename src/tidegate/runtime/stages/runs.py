"""Merges what several senders sent in order, without sorting it again."""

import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import end_to_end
from tidegate.engines.embedded.batch import in_order_of
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.sorting import sorted_rows
from tidegate.plan.nodes import SortKey
from tidegate.runtime.stages.parcels import AT, Parcel

_BEYOND = END_OF_TIME + 1


def merged_runs(
    parcels: Iterable[Parcel],
    run_of: Callable[[Parcel], Hashable],
    unpacked: Callable[[Parcel], pl.DataFrame],
    order: Sequence[SortKey],
) -> Iterator[pl.DataFrame]:
    """Each run ascends in `AT`. Rows of several runs that share one go by `order`, then by run.

    Runs come one after another and are read side by side, so they wait on disk.
    """
    with tempfile.TemporaryFile(prefix="tidegate-") as file:

        def read(stored: list[tuple[Parcel, int, int]]) -> Iterator[pl.DataFrame]:
            for parcel, start, size in stored:
                file.seek(start)
                yield unpacked(parcel._replace(body=file.read(size)))

        runs: dict[Hashable, list[tuple[Parcel, int, int]]] = {}
        for parcel in parcels:
            place = (parcel._replace(body=b""), file.tell(), file.write(parcel.body))
            runs.setdefault(run_of(parcel), []).append(place)
        if len(runs) == 1:
            yield from read(*runs.values())
            return
        for parts in _whole_instants([_Run(read(stored)) for stored in runs.values()]):
            rows = end_to_end(parts)
            yield sorted_rows(rows, order) if order and len(parts) > 1 else in_order_of(rows, AT)


class _Run:
    def __init__(self, frames: Iterator[pl.DataFrame]) -> None:
        self._frames = frames
        self._held: list[pl.DataFrame] = []
        self.reach = _BEYOND
        """All of its rows before this `AT` have been read."""
        self.read()

    def read(self) -> None:
        rows = next(self._frames, None)
        self.reach = _BEYOND if rows is None else rows[AT][-1]
        self._held += [] if rows is None else [rows]

    def take_before(self, bound: int) -> Iterator[pl.DataFrame]:
        while self._held and self._held[0][AT][-1] < bound:
            yield self._held.pop(0)
        if self._held and (count := int(integers(self._held[0][AT]).searchsorted(bound))):
            yield self._held[0].head(count)
            self._held[0] = self._held[0].slice(count)


def _whole_instants(runs: Sequence[_Run]) -> Iterator[list[pl.DataFrame]]:
    while True:
        bound = min((run.reach for run in runs), default=_BEYOND)
        if parts := [rows for run in runs for rows in run.take_before(bound)]:
            yield parts
        if bound == _BEYOND:
            return
        for run in runs:
            if run.reach == bound:
                run.read()
