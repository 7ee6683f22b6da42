"""The little that tasks tell the driver. It lasts for one job, and is never stored."""

import pickle
from dataclasses import dataclass, field

from tidegate.runtime.report import Cause, Counts
from tidegate.runtime.stages.parcels import DRIVER, Marker, Parcel
from tidegate.runtime.stages.splits import Split


@dataclass(frozen=True)
class Read:
    """A split has been read. Its counts lack what steps will set aside."""

    split: Split
    counts: Counts
    marker: Marker
    lines: int
    untimed: bool = False


@dataclass(frozen=True)
class SetAsideIn:
    split: int


@dataclass(frozen=True)
class Settled:
    """The final account of a split, or of the derived rows that failed."""

    split: int
    counts: Counts
    causes: tuple[Cause, ...]
    failed: int = 0


@dataclass(frozen=True)
class Behind:
    """A step has handed on rows that another could find late."""


@dataclass(frozen=True)
class Written:
    name: str
    rows: int
    alarms: dict[str, int] = field(default_factory=dict)
    trouble: str | None = None
    """Why some rows of a live batch still wait."""


@dataclass(frozen=True)
class Filled:
    """A result has rows, and so is worth a task."""

    stage: int


@dataclass(frozen=True)
class Redeemed:
    """A live batch has this stretch of the driver's inbox."""

    start: int
    stop: int
    is_past: bool


Note = Read | SetAsideIn | Settled | Behind | Written | Filled | Redeemed


def to_driver(note: Note) -> Parcel:
    return Parcel(DRIVER, 0, 0, 0, 0, pickle.dumps(note))
