"""Where relations begin: all rows so far, a table, or a stream of insertions and deletions."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, run_heads
from tidegate.columnar.frames import filled, selected, stacked, taken
from tidegate.engines.embedded.batch import (
    AT,
    EVENT,
    ROW,
    TURN,
    WEIGHT,
    Batch,
    untracked,
    watermarks_met,
)
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.relations.changes import (
    DAWN,
    OLD_NEWS,
    Changes,
    moment_starts,
    stamped,
)
from tidegate.engines.embedded.steps.relations.copies import Copies
from tidegate.engines.embedded.steps.relations.intake import Gate
from tidegate.frozen import frozen
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.relations import Accumulate, Edits, Origin


@frozen
class Evaluated(Batch):
    """An origin's batch, with what a step that reports the relation must know besides its rows."""

    moments: pl.DataFrame | None = None
    """The evaluations of this round, except those that the clock alone brings after the first."""
    first: int = END_OF_TIME
    """The instant of the first evaluation by the clock."""
    last: int = DAWN
    """The instant of the last evaluation, if the input were to end now."""


def moments_of(rows: pl.DataFrame | None) -> pl.DataFrame | None:
    if rows is None:
        return None
    return taken(selected(rows, [AT, TURN]), np.flatnonzero(moment_starts(rows)))


class StreamStep(Step):
    """No row is late: one behind the watermark that it met changes the relation at that instant."""

    def __init__(self, node: Origin, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._gate = node, Gate(self, "input")
        self._last = self.keeps("last", Number(DAWN))

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if (rows := batch.rows) is not None:
            at: Ints | int = DAWN
            if time := self._node.time_column:
                at = np.maximum(integers(rows[time]), watermarks_met(rows))
            rows = stamped(rows, {AT: at, TURN: OLD_NEWS * self.context.round.retained})
        if (rows := self._gate.passed(rows, batch.progress)) is None:
            return Evaluated(None, batch.progress, last=self._last.value)
        self.include(integers(rows[AT]))
        given = emit(self._node, self.changes(rows), batch.progress)
        return Evaluated(given.rows, given.progress, moments_of(rows), last=self._last.value)

    def include(self, instants: Ints) -> None:
        """Be evaluated until the last of its stream's complete instants."""
        self._last.value = max(self._last.value, int(instants[-1]))

    def changes(self, rows: pl.DataFrame) -> pl.DataFrame:
        raise NotImplementedError


class _GrowingStep(StreamStep):
    def __init__(self, node: Accumulate, context: Context) -> None:
        super().__init__(node, context)
        self._numbers = self.keeps("numbers", Number())

    def changes(self, rows: pl.DataFrame) -> pl.DataFrame:
        return stamped(rows, {WEIGHT: 1, ROW: self._numbers.take(rows.height)})


class EditsStep(StreamStep):
    def __init__(self, node: Edits, context: Context) -> None:
        super().__init__(node, context)
        self._deletes, self._replaces = node.deletes, node.replaces
        self._copies = Copies(self, "rows", node.key, node.schema.names)

    def changes(self, rows: pl.DataFrame) -> pl.DataFrame:
        inserts = ~filled(rows[self._deletes], False).to_numpy()
        if self._replaces:
            each = owners(1 + inserts)
            rows, inserts = taken(rows, each), ~run_heads(each)
        rows = self._copies.matched(stamped(rows, {WEIGHT: 2 * inserts - 1}))
        return Changes(rows).netted().rows


class _TableStep(Step):
    """When a table is read again, its new rows replace all the old ones."""

    def __init__(self, node: Accumulate, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._replaced = node, False
        self._numbers = self.keeps("numbers", Number())
        self._rows = self.keeps("rows", TimerIndex())

    def replace_table(self, source: Node) -> bool:
        self._replaced = True
        return True

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        old, new = self._rows.pop(END_OF_TIME) if self._replaced else None, batch.rows
        self._replaced = False
        if old is not None:
            old = stamped(old, {WEIGHT: -1, EVENT: 1})
        if new is not None:
            numbers = self._numbers.take(new.height)
            new = stamped(new, {WEIGHT: 1, AT: DAWN, TURN: 0, ROW: numbers, DUE: END_OF_TIME})
            self._rows.push(untracked(new))
        parts = (emit(self._node, each, batch.progress).rows for each in (old, new))
        return Evaluated(stacked(parts), batch.progress.only_at_end())


def accumulate_step(node: Accumulate, context: Context) -> Step:
    return _GrowingStep(node, context) if node.time_column else _TableStep(node, context)
