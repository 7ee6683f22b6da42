"""A run's inputs, and the shares of them that single tasks read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tidegate.engines.embedded import delay_or_sorted
from tidegate.frozen import frozen

if TYPE_CHECKING:
    from tidegate.project.program import Binding
    from tidegate.runtime.records.arrivals import Arrival
    from tidegate.runtime.stages.job import Job


@frozen
class Feed:
    """One source of a stream. One with no binding has nothing to reject."""

    name: str
    stream: str
    time_column: str | None = None
    watermark_delay: int | None = None
    """With None, its rows are taken as if sorted by time."""
    binding: Binding | None = None
    on_driver: bool = False
    """Whether only the driver can read it, as is so for a pipe or a frame."""
    live: bool = False

    @property
    def delay(self) -> int:
        return delay_or_sorted(self.watermark_delay)


@frozen
class Split:
    """Some records of a feed, which are the same however often they are read.

    Splits are numbered in the order in which the embedded engine would break ties between them.
    """

    number: int
    feed: int

    def read(self, job: Job, *, origins: bool) -> Reading:
        """With `origins`, each arrival can say where its records came from."""
        raise NotImplementedError

    def after(self, earlier: Split, lines: int) -> Split:
        """Return it with what only the reading of the split before it could tell."""
        return self


@dataclass
class Reading:
    """A split as it is being read. Its last two fields are known when that is done."""

    arrivals: Iterator[Arrival]
    partition: str = ""
    arrived: int | None = None
    """When a live split's messages came."""
    lines: int = 0
    untimed: bool = False


@frozen
class Constants:
    """In the place of a split: the sources that need no reading, as constant or silent ones."""

    number: int
    nodes: tuple[str, ...]
