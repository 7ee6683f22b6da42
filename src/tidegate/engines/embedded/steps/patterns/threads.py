"""The ways in which attempts can still match."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import end_to_end, taken
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.frozen import frozen

_ATTEMPT, _ROW, _STATE, _TRAIL, _REGISTERS = range(5)
_CELL = HIDDEN + "cell"


@frozen
class Threads:
    """They ascend by attempt, and within one the preferred come first.

    Their numbers lie in one array, with a column for each thread, so that one call moves them all.
    """

    cells: Ints
    totals: pl.DataFrame | None = None
    """The running aggregates of each, if conditions have any."""

    @classmethod
    def starting(
        cls, rows: Ints, states: Ints, registers: int, totals: pl.DataFrame | None
    ) -> Threads:
        cells = np.full((_REGISTERS + registers, len(rows)), -1)
        cells[_ATTEMPT] = cells[_ROW] = rows
        cells[_STATE] = states
        return cls(cells, totals)

    @classmethod
    def joined(cls, parts: Sequence[Threads]) -> Threads:
        """Put together the threads of different attempts."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        totals = [part.totals for part in parts if part.totals is not None]
        cells = np.concatenate([part.cells for part in parts], axis=1)
        order = np.argsort(cells[_ATTEMPT], kind="stable")
        return cls(cells, end_to_end(totals) if totals else None).taken(order)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, origins: Ints) -> Threads:
        names = [name for name in frame.columns if name.startswith(_CELL)]
        cells = np.stack([integers(frame[name]) for name in names])
        cells[[_ATTEMPT, _ROW]] += origins
        totals = [column for column in frame if column.name not in names]
        return cls(cells, pl.DataFrame(totals) if totals else None)

    def to_frame(self, origins: Ints) -> pl.DataFrame:
        """Count each one's rows from its origin, so that they can be laid out anew."""
        cells = self.cells.copy()
        cells[[_ATTEMPT, _ROW]] -= origins
        numbers = [pl.Series(f"{_CELL}{place}", values) for place, values in enumerate(cells)]
        return pl.DataFrame([*numbers, *(() if self.totals is None else self.totals)])

    def __len__(self) -> int:
        return int(self.cells.shape[1])

    def taken(self, numbers: Ints) -> Threads:
        totals = None if self.totals is None else taken(self.totals, numbers)
        return Threads(self.cells.take(numbers, axis=1), totals)

    def where(self, wanted: np.ndarray) -> Threads:
        return self if wanted.all() else self.taken(wanted.nonzero()[0])

    @property
    def attempts(self) -> Ints:
        """The row at which each started."""
        return self._line(_ATTEMPT)

    @property
    def rows(self) -> Ints:
        """The row that each is to take next."""
        return self._line(_ROW)

    @property
    def states(self) -> Ints:
        return self._line(_STATE)

    @property
    def trails(self) -> Ints:
        """Where each one's last step is written down, while labels are traced."""
        return self._line(_TRAIL)

    def register(self, number: int) -> Ints:
        return self._line(_REGISTERS + number)

    def _line(self, number: int) -> Ints:
        line: Ints = self.cells[number]
        return line
