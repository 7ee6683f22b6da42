"""The rows in hand: those kept and those just released, key by key."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, offsets, owners
from tidegate.columnar.frames import NO_ROW, gathered_or_null
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state.timers import DUE
from tidegate.frozen import cached_property, frozen


@frozen
class Stretch:
    """A row is known by its place in `rows`. Every key has at least one."""

    rows: pl.DataFrame
    counts: Ints
    watermark: int
    ahead: int
    """How many rows of its key must follow a row before it can be tested."""

    def __len__(self) -> int:
        return self.rows.height

    @property
    def ended(self) -> bool:
        return self.watermark == END_OF_TIME

    @cached_property
    def starts(self) -> Ints:
        return offsets(self.counts)

    @cached_property
    def ends(self) -> Ints:
        return self.starts + self.counts

    @cached_property
    def keys(self) -> Ints:
        """The number of each row's key."""
        return owners(self.counts)

    @cached_property
    def stops(self) -> Ints:
        """For each row, where those of its key that can be tested end."""
        return (self.ends - (0 if self.ended else self.ahead))[self.keys]

    @cached_property
    def due(self) -> Ints:
        """The watermark that releases each row: just past its time."""
        return integers(self.rows[DUE])

    @cached_property
    def testable(self) -> Ints:
        """The watermark at which each row can be tested."""
        if not self.ahead:
            return self.due
        later = self.shifted(np.arange(len(self)), self.ahead)
        return np.where(later == NO_ROW, END_OF_TIME, self.due[later])

    def shifted(self, rows: Ints, shift: int) -> Ints:
        """Move on by some rows, to `NO_ROW` beyond those of the key."""
        if not shift:
            return rows
        keys, moved = self.keys[rows], rows + shift
        inside = (rows != NO_ROW) & (moved >= self.starts[keys]) & (moved < self.ends[keys])
        return np.where(inside, moved, NO_ROW)

    def column(self, name: str, rows: Ints) -> pl.Series:
        return gathered_or_null(self.rows[name], rows)
