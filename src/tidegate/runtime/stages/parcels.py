"""What tasks send each other, and where each row stands in the run's one order of events.

A row's place is a pair. `AT` is the watermark that its input had reached, which is what the
embedded engine merges inputs by. `TURN` orders the rows of one `AT`: twice the number of an input
row, one more for what that row released, or `FIRST_TURN` for what time alone released.
"""

import json
from dataclasses import asdict
from enum import IntEnum
from typing import NamedTuple, Self

import polars as pl

from tidegate.columnar.frames import as_bytes
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.frozen import frozen

AT, TURN, MARK, TIE = (f"{HIDDEN}place {name}" for name in ("at", "turn", "mark", "tie"))
"""`MARK` is an input row's own time less the delay. `TIE` starts the names of further keys."""
FIRST_TURN = -1
ROW_BITS = 32
"""An input row's number is that of its split, and in these low bits its own."""

READ, SETTLE, DRIVER = -1, -2, -3
"""Where a parcel can go, besides a stage. A group of the first two is the number of a split."""
ORDER, MARKERS = -2, -1
"""The ports of what the driver tells a task, and of markers. Both come before any row."""

Place = tuple[int, int]


class Parcel(NamedTuple):
    """A task gets those of one `to` and `group`, in the order of the next three fields."""

    to: int
    group: int
    port: int
    sender: int
    number: int
    body: bytes

    @property
    def rows(self) -> pl.DataFrame:
        return pl.read_ipc_stream(self.body)


def packed(rows: pl.DataFrame) -> bytes:
    return as_bytes(rows, "lz4")


def turn_of(split: int, row: int = 0) -> int:
    return 2 * ((split << ROW_BITS) + row)


class Pace(IntEnum):
    """How the time of a silent stream moves up to another's, as it would on the embedded engine."""

    STEADY = 1
    """By the length of its silence."""
    MERGED = 2
    """So too, but at once if it has never had a row."""
    AT_ONCE = 3


@frozen
class Marker:
    """How far a sender got. Each group is sent one, and so knows the whole stream's time."""

    port: int = 0
    lane: str | None = None
    """The feed or partition whose rows were read in the order of their senders, if they were."""
    watermark: int = NO_WATERMARK
    end: Place | None = None
    """Where the stream ended, if it has."""
    lag: int = 0
    """How far the stream's watermark must stay behind `AT`, for no row to be passed."""
    shift: int = 0
    """How far the row steps before the port hold the watermark back."""
    delay: int = 0
    sorts: bool = False
    """Whether its lane behaves as if sorted by time."""
    least: int | None = None
    """The least `MARK` of its rows, if it had any."""
    ascends: bool = True
    """Whether its rows come in order."""
    behind: bool = False
    """Whether some row was behind the watermark that it met in this sender."""
    arrived: int = 0
    pace: int | None = None
    """A `Pace`, if it comes from another stream's sender, and so with no rows."""

    def dumps(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def loads(cls, body: bytes) -> Self:
        values = json.loads(body)
        return cls(**values | {"end": values["end"] and tuple(values["end"])})
