"""Finds where the rows that a hosted step gives stand in the order of events."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.engines.embedded import SORTED_DELAY
from tidegate.engines.embedded.batch import EVENT, MET, Batch, watermarks_met
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK
from tidegate.engines.stages.partitioning import release_offset, tie_order
from tidegate.plan.nodes import Node
from tidegate.plan.windows import MILLISECOND
from tidegate.runtime.stages.merging import Round
from tidegate.runtime.stages.notes import Behind, to_driver
from tidegate.runtime.stages.parcels import AT, TIE, TURN, Marker, Parcel, Place
from tidegate.runtime.stages.sending import Sender


class Results:
    """Finds the place of each row that one step gives, and follows that step's watermark."""

    def __init__(self, node: Node, sender: Sender) -> None:
        self._node, self._sender = node, sender
        self._watermark, self._lag, self._behind = NO_WATERMARK, 0, False
        self._end: Place | None = None

    def send(self, batch: Batch, round_: Round) -> Iterator[Parcel]:
        lag = batch.progress.lag if self._node.times or self._node.window else None
        if not batch.progress.ended:
            self._watermark = max(self._watermark, batch.progress.watermark)
            self._lag = max(self._lag, lag or 0)
        elif self._end is None or batch.rows is not None:
            self._end = round_.last_place
        if (rows := batch.rows) is None:
            return
        times = time_columns(self._node, rows)
        due = np.maximum.reduce(times) if times else None
        released = (
            due if due is None or lag is None else due + lag + release_offset(self._node, rows)
        )
        at, turns = round_.places(integers(rows[EVENT]), released)
        if lag is None and not batch.progress.ended:
            self._lag = max(self._lag, _lag_of(at, times))
        self._behind |= MET in rows.columns
        places = pl.DataFrame({AT: at, TURN: turns, MET: watermarks_met(rows)})
        ties = ties_of(self._node, rows, at if due is None else due, turns)
        yield from self._sender.send(rows, places.hstack(ties))

    def close(self) -> Iterator[Parcel]:
        marker = Marker(watermark=self._watermark, end=self._end, lag=self._lag)
        yield from self._sender.close(marker)
        if self._behind:
            yield to_driver(Behind())


def time_columns(node: Node, rows: pl.DataFrame) -> list[Ints]:
    """Return the instants that the watermark speaks for."""
    times = [integers(rows[name]) for name in node.times]
    if node.window and node.window.end:
        times.append(integers(rows[node.window.end]) - MILLISECOND)
    return times


def _lag_of(at: Ints, times: list[Ints]) -> int:
    """Rows with no time may come at any point, so time then waits for the end of the batch."""
    return int((at - np.minimum.reduce(times)).max()) + SORTED_DELAY if times else END_OF_TIME


def ties_of(node: Node, rows: pl.DataFrame, due: Ints, turns: Ints) -> list[pl.Series]:
    """Return what orders the rows of one place. Those of one input row keep their own order."""
    ties = [pl.Series(due), *(rows[key.column] for key in tie_order(node))]
    if not (released := pl.Series(turns & 1 == 1)).all():
        ties = [tie.zip_with(released, tie.clear(len(tie))) for tie in ties]
    return [tie.alias(f"{TIE}{number}") for number, tie in enumerate(ties)]
