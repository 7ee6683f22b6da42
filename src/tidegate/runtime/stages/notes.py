"""The little that tasks tell the driver. It lasts for one job, and is never stored."""

import pickle
from dataclasses import field

from tidegate.frozen import frozen
from tidegate.runtime.report import Cause, Counts
from tidegate.runtime.stages.parcels import DRIVER, Marker, Parcel
from tidegate.runtime.stages.splits import Split


@frozen
class Read:
    """A split has been read. Its counts lack what steps will set aside."""

    split: Split
    counts: Counts
    marker: Marker
    lines: int
    untimed: bool = False


@frozen
class SetAsideIn:
    split: int


@frozen
class Settled:
    """The final account of a split, or of the derived rows that failed."""

    split: int
    counts: Counts
    causes: tuple[Cause, ...]
    failed: int = 0


@frozen
class Behind:
    """A step has handed on rows that another could find late."""


@frozen
class Written:
    name: str
    rows: int
    alarms: dict[str, int] = field(default_factory=dict)
    trouble: str | None = None
    """Why some rows of a live batch still wait."""


@frozen
class Filled:
    """A result has rows, and so is worth a task."""

    stage: int


@frozen
class Redeemed:
    """A live batch has this stretch of the driver's inbox."""

    start: int
    stop: int
    is_past: bool


@frozen
class Spent:
    """A LIMIT has given all its rows, in this batch or in any before."""

    node_id: str


Note = Read | SetAsideIn | Settled | Behind | Written | Filled | Redeemed | Spent


def to_driver(note: Note) -> Parcel:
    return Parcel(DRIVER, 0, 0, 0, 0, pickle.dumps(note))
