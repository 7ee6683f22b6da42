"""SYNC and EVALUATE: each puts a window's changes off until its next boundary."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import filtered, stacked
from tidegate.engines.embedded.batch import AT, ROW, TURN
from tidegate.engines.embedded.grid import Grid
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.relations.changes import stamped
from tidegate.plan.brackets import Cadence, Period, Tuples


class Clock:
    """The boundaries of a period, which align as those of TUMBLE do."""

    def __init__(self, period: Period, zone: str) -> None:
        self._grid = Grid(period.shape, zone)

    def numbers(self, times: Ints) -> Ints:
        """Return the number of the first boundary at or after each time."""
        return self._grid.span(times - 1)[0]

    def boundaries(self, numbers: Ints) -> Ints:
        return self._grid.ends(numbers)

    def next(self, time: int, skipping: int = 0) -> int:
        return int(self.boundaries(self.numbers(np.array([time])) + skipping)[0])


class ByClock:
    def __init__(self, step: Step, name: str, period: Period) -> None:
        self.clock = Clock(period, step.context.zone)
        self._waiting = step.keeps(f"{name}/waiting", TimerIndex())

    def moved(
        self, changes: pl.DataFrame | None, rows: pl.DataFrame | None, start: int, watermark: int
    ) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
        """Return the changes whose boundary has come, and any boundaries that `rows` bring."""
        if changes is not None:
            times = np.maximum(integers(changes[AT]), start)
            at = self.clock.boundaries(self.clock.numbers(times))
            self._waiting.push(stamped(changes, {AT: at, TURN: 0, DUE: at + 1}))
        return self._waiting.pop(watermark), None


class ByTuples:
    def __init__(self, step: Step, name: str, tuples: Tuples) -> None:
        self._tuples, self._seen = tuples, step.keeps(f"{name}/seen", Number(1))
        self._waiting = step.keeps(f"{name}/waiting", TimerIndex(_lasting))

    def moved(
        self, changes: pl.DataFrame | None, rows: pl.DataFrame | None, start: int, watermark: int
    ) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
        marks = None if rows is None else self._marks(rows, start)
        if changes is not None:
            changes = stamped(changes, {DUE: END_OF_TIME})
        if marks is None:
            self._waiting.push(changes)
            return None, None
        if (changes := stacked([self._waiting.pop(END_OF_TIME), changes])) is None:
            return None, marks
        at, turn = integers(marks[AT]), integers(marks[TURN])
        following = np.maximum(
            at.searchsorted(integers(changes[AT])), turn.searchsorted(integers(changes[TURN]))
        )
        ready = following < marks.height
        self._waiting.push(filtered(changes, ~ready))
        stamps = {AT: at[following[ready]], TURN: turn[following[ready]]}
        return stacked([stamped(filtered(changes, ready), stamps)]), marks

    def _marks(self, rows: pl.DataFrame, start: int) -> pl.DataFrame | None:
        marks = rows[[AT, TURN]]
        if self._tuples.where:
            marks = filtered(marks, rows[self._tuples.where].fill_null(False))
        counted = self._seen.take(marks.height) % self._tuples.count == 0
        return stacked([filtered(marks, counted & (integers(marks[AT]) >= start))])


def cadence_of(step: Step, name: str, cadence: Cadence) -> ByClock | ByTuples:
    if isinstance(cadence, Period):
        return ByClock(step, name, cadence)
    return ByTuples(step, name, cadence)


def _lasting(waiting: pl.DataFrame) -> pl.DataFrame:
    """Forget the rows that came and went while no boundary did."""
    numbers = integers(waiting[ROW])
    known, counts = np.unique(numbers, return_counts=True)
    return filtered(waiting, counts[known.searchsorted(numbers)] == 1)
