"""A bracket window. Its relation changes at its evaluations, to the content as of the last SYNC."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, places_in_runs, runs
from tidegate.columnar.frames import stacked, taken
from tidegate.engines.embedded.batch import AT, EVENT, ROW, TURN, WEIGHT, Batch
from tidegate.engines.embedded.progress import END_OF_TIME, Progress
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.relations.cadences import (
    ByClock,
    cadence_of,
)
from tidegate.engines.embedded.steps.relations.changes import (
    AFTERMATH,
    DAWN,
    Changes,
    moment_order,
    stamped,
)
from tidegate.engines.embedded.steps.relations.extents import extent_of
from tidegate.engines.embedded.steps.relations.origins import Evaluated, moments_of
from tidegate.plan.brackets import NOW, Period
from tidegate.plan.nodes.relations import Slide


class SlideStep(Step):
    def __init__(self, node: Slide, context: Context) -> None:
        super().__init__(node, context)
        assert node.time_column is not None
        self._node, self._time = node, node.time_column
        self._arrived = self.keeps("arrived", TimerIndex())
        self._numbers = self.keeps("numbers", Number(1))
        self._start = self.keeps("start", Number(END_OF_TIME))
        self._latest = self.keeps("latest", Number(DAWN))
        self._extent = extent_of(self, node)
        self._sync = node.sync and cadence_of(self, "sync", node.sync)
        self._evaluate = node.evaluate and cadence_of(self, "evaluate", node.evaluate)
        self._cadence = self._evaluate or self._sync
        self._warm_up = 0
        if isinstance(node.sync, Period) and isinstance(node.extent, Period):
            self._warm_up = node.extent.length

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        watermark, begun = batch.progress.watermark, self._start.value != END_OF_TIME
        rows = self._insertions(batch)
        changes, moments = self._evaluated(rows, self._extent.exits(rows, watermark), watermark)
        first = END_OF_TIME
        if isinstance(self._cadence, ByClock) and (first := self._start.value) < END_OF_TIME:
            moments = None if begun else pl.DataFrame({AT: [first], TURN: [0]})
        given = emit(
            self._node, _stamped(changes, batch.progress) if changes else None, batch.progress
        )
        last = self._last_evaluation() if batch.progress.ended else DAWN
        return Evaluated(given.rows, batch.progress, moments, first, last)

    def include(self, instants: Ints) -> None:
        """Be evaluated from the first of its stream's complete instants until the last."""
        if self._start.value == END_OF_TIME:
            self._start.value = self._first_evaluation(int(instants[0]))
        self._latest.value = max(self._latest.value, int(instants[-1]))

    def _insertions(self, batch: Batch) -> pl.DataFrame | None:
        if batch.rows is not None:
            self._arrived.push(self.waiting_until_past(batch.rows, self._time))
        if (rows := self._arrived.pop(batch.progress.watermark)) is None:
            return None
        at, numbers = integers(rows[self._time]), self._numbers.take(rows.height)
        self.include(at)
        return stamped(rows, {WEIGHT: 1, AT: at, TURN: numbers, ROW: numbers})

    def _evaluated(
        self, rows: pl.DataFrame | None, exits: pl.DataFrame | None, watermark: int
    ) -> tuple[Changes | None, pl.DataFrame | None]:
        """Return the changes at the evaluations that have come, and those evaluations."""
        start, marks = self._start.value, None
        if (changes := stacked([rows, exits])) is not None and self._sync is None:
            is_now = self._cadence is None and self._node.extent == NOW
            turns = AFTERMATH * (integers(changes[WEIGHT]) < 0) if is_now else 0
            changes = stamped(changes, {TURN: turns})
        if self._sync:
            changes, marks = self._sync.moved(
                changes, rows, DAWN if self._evaluate else start, watermark
            )
        if self._evaluate:
            changes, marks = self._evaluate.moved(changes, rows, start, watermark)
        if marks is not None:
            turns = places_in_runs(runs(integers(marks[AT]))[1])
            if changes is not None:
                own = integers(marks[TURN]).searchsorted(integers(changes[TURN]))
                changes = stamped(changes, {TURN: turns[own]})
            marks = stamped(marks, {TURN: turns})
        if changes is None:
            return None, marks
        changes = _in_order(changes)
        return Changes(changes).netted(), marks if self._cadence else moments_of(changes)

    def _first_evaluation(self, time: int) -> int:
        """A window of time that moves by the clock is first reported when it is full."""
        if self._warm_up and isinstance(self._sync, ByClock):
            time = self._sync.clock.next(time, skipping=-1) + self._warm_up
        return self._cadence.clock.next(time) if isinstance(self._cadence, ByClock) else time

    def _last_evaluation(self) -> int:
        if (time := self._latest.value) == DAWN:
            return DAWN
        for cadence in (self._sync, None if self._warm_up else self._evaluate):
            if isinstance(cadence, ByClock):
                time = cadence.clock.next(time)
        return max(time, self._start.value)


def _in_order(changes: pl.DataFrame) -> pl.DataFrame:
    """Within a moment deletions come first, and each kind in the order of its rows."""
    inserts = integers(changes[WEIGHT]) > 0
    order = np.argsort(integers(changes[ROW]) + (inserts << 62), kind="stable")
    return taken(changes, order[moment_order(taken(changes[[AT, TURN]], order))])


def _stamped(changes: Changes, progress: Progress) -> pl.DataFrame:
    return stamped(changes.rows, {EVENT: progress.reached(integers(changes.rows[AT]) + 1)})
