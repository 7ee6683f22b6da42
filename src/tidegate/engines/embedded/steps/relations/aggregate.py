"""GROUP BY and DISTINCT on a relation: when a group's result changes, a new row replaces it."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, stable_order
from tidegate.columnar.frames import (
    NO_ROW,
    as_column,
    end_to_end,
    filled,
    framed,
    selected,
    stacked,
    taken,
    taken_or_null,
    with_arrays,
)
from tidegate.engines.embedded.aggregation.accumulator import Accumulator, Measure
from tidegate.engines.embedded.batch import AT, EVENT, HIDDEN, ROW, TURN, WEIGHT, Batch
from tidegate.engines.embedded.groups import equal_rows, group_rows, key_frame
from tidegate.engines.embedded.state import Counts, KeyedStore, Number
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.relations.cells import Cells
from tidegate.engines.embedded.steps.relations.changes import DAWN, Changes, stamped
from tidegate.engines.embedded.steps.relations.intake import Intake
from tidegate.engines.embedded.steps.relations.members import Axis
from tidegate.engines.embedded.steps.relations.tracks import order_of, tracks_for
from tidegate.plan.nodes import Aggregate
from tidegate.plan.nodes.relations import only_grows
from tidegate.plan.polars_types import polars_schema

_EXISTS = HIDDEN + "exists"


class ChangingAggregateStep(Step):
    def __init__(self, node: Aggregate, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._keys = node, [name for name, _ in node.keys]
        measures = [Measure(name, call, context.zone) for name, call in node.calls]
        self._accumulator = Accumulator(measures)
        order = [(key.column, value) for key, value in order_of(measures).items()]
        self._columns = self.evaluator([*node.keys, *self._accumulator.arguments, *order])
        self._intake = Intake(self, "input", node.input)
        self._groups = self.keeps("groups", KeyedStore())
        self._sizes = self.keeps("sizes", Counts())
        self._given = self.keeps("given", Counts())
        """The `ROW` of each group's result."""
        self._numbers = self.keeps("numbers", Number())
        self._tracks = tracks_for(self, measures, node.sensor_keys, grows=only_grows(node.input))

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        first = None if self._keys or len(self._groups) else self._result_of_nothing()
        later = None
        if changes := self._intake.changes(batch.rows, batch.progress):
            rows = self.evaluate(self._columns, changes.rows, keep=[DUE])
            later = self._changed(Changes(rows)) if rows.height else None
        parts = (emit(self._node, each, batch.progress).rows for each in (first, later))
        return Batch(stacked(parts), batch.progress)

    def _result_of_nothing(self) -> pl.DataFrame:
        schema = {**polars_schema(self._node.schema), _EXISTS: pl.Boolean()}
        result = pl.DataFrame([[*self._node.of_no_rows, True]], schema, orient="row")
        slots, _ = self._groups.insert(key_frame(result, []))
        self._groups.values.write(slots, result)
        self._given[slots] = number = self._numbers.take(1)
        return stamped(result, {WEIGHT: 1, AT: DAWN, TURN: 0, ROW: number, EVENT: 1})

    def _changed(self, changes: Changes) -> pl.DataFrame:
        cells = Cells(group_rows(key_frame(changes.rows, self._keys)), changes.moments)
        slots, new = self._groups.insert(cells.groups.keys)
        sizes = cells.totals(changes.weights, self._sizes[slots])
        axis = Axis(
            slots, cells.firsts, cells.ends, cells.owners[cells.of_changes], cells.of_changes
        )
        causes = taken(selected(changes.rows, [*self._keys, AT, TURN, EVENT]), cells.causes)
        results = self._results(changes, axis, causes, sizes)

        earlier = np.arange(len(cells)) - 1
        earlier[cells.firsts] = np.where(new, NO_ROW, len(cells) + np.cumsum(~new) - 1)
        known = (
            results if new.all() else end_to_end([results, self._groups.values.read(slots[~new])])
        )
        before = taken_or_null(known, earlier)
        differs = ~equal_rows(results, before)
        ending = differs & filled(before[_EXISTS], False).to_numpy()
        starting = differs & results[_EXISTS].to_numpy()
        in_order = stable_order(cells.causes)
        numbers, ended = self._numbered(cells, slots, starting, in_order)

        self._groups.values.write(slots, taken(results, cells.ends - 1))
        self._sizes[slots] = left = sizes[cells.ends - 1]
        for track in self._tracks:
            track.forget(slots[left == 0])
        if self._keys:
            self._groups.remove(slots[left == 0])

        given = np.flatnonzero(np.column_stack([ending[in_order], starting[in_order]]))
        own, inserts = in_order[given >> 1], (given & 1) > 0
        values = taken(known, np.where(inserts, own, earlier[own]))
        hidden = {WEIGHT: 2 * inserts - 1, ROW: np.where(inserts, numbers[own], ended[own])}
        return with_arrays(taken(causes, own).hstack(values.get_columns()), hidden)

    def _results(
        self, changes: Changes, axis: Axis, causes: pl.DataFrame, sizes: Ints
    ) -> pl.DataFrame:
        """Return each cell's values, and whether the group has a row then."""
        totals = [column for track in self._tracks for column in track.totals(changes, axis)]
        rows, failures = self._accumulator.finish(causes.hstack(totals))
        exists = (sizes > 0) | (not self._keys)
        if failures is not None:
            self.passing(rows, failures)
            exists &= failures.is_null().to_numpy()
        names = [name for name, _ in self._node.calls]
        return framed([*(rows[name] for name in names), as_column(exists, _EXISTS)])

    def _numbered(
        self, cells: Cells, slots: Ints, starting: np.ndarray, in_order: Ints
    ) -> tuple[Ints, Ints]:
        """Return the `ROW` of each group's last result, after each of its cells and before it."""
        numbers, held = np.zeros(len(cells), np.int64), self._given[slots]
        numbers[cells.firsts] = held
        numbers[in_order[starting[in_order]]] = self._numbers.take(int(starting.sum()))
        known = starting.copy()
        known[cells.firsts] = True
        numbers = numbers[np.maximum.accumulate(np.where(known, np.arange(len(cells)), 0))]
        before = np.roll(numbers, 1)
        before[cells.firsts] = held
        self._given[slots] = numbers[cells.ends - 1]
        return numbers, before
