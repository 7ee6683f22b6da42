"""Gives the rows of a step that the cluster ran itself their places, and sends them on."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tidegate.engines.embedded.batch import MET
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.plan.nodes import Node
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.parcels import AT, FIRST_TURN, READ, TURN, Marker, Parcel
from tidegate.runtime.stages.results import ties_of, time_columns
from tidegate.runtime.stages.sending import Sender
from tidegate.runtime.stages.verdicts import Verdicts


def send_native(
    job: Job, node: Node, number: int, marker: Marker, frames: Iterable[pl.DataFrame]
) -> Iterator[Parcel]:
    """The driver sends the `marker`. Rows are released at their time, or where that one ends."""
    assert marker.end is not None
    verdicts = Verdicts(READ, number)
    sender, (last, last_turn) = Sender(job, node, number, verdicts), marker.end
    for rows in filter(len, frames):
        times = time_columns(node, rows) if last != NO_WATERMARK else []
        due = np.maximum.reduce(times) if times else np.full(rows.height, last + 1)
        at, turns = np.minimum(due, last), np.where(due <= last, FIRST_TURN, last_turn)
        places = pl.DataFrame({AT: at, TURN: turns, MET: np.full(rows.height, NO_WATERMARK)})
        ties = [] if marker.ascends else ties_of(node, rows, due, turns)
        yield from sender.send(rows, places.hstack(ties))
    yield from sender.flush()
    yield from verdicts.parcels()


def marks(job: Job, node: Node, marker: Marker) -> Iterator[Parcel]:
    return Sender(job, node, 0, Verdicts(READ, 0)).close(marker)
