"""Looks rows up in a table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import POSITION
from tidegate.engines.embedded.batch import Batch, interleaved, untracked
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.progress import END_OF_TIME, Progress, least
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, emit, released
from tidegate.engines.embedded.steps.joins.base import FATE, UNMATCHED, Candidates, JoinStep
from tidegate.plan.nodes import Node, TableJoin

MOST_MISSING = 20


class TableJoinStep(JoinStep):
    """Left rows wait until the right side has ended, and after that pass straight through."""

    def __init__(self, node: TableJoin, context: Context) -> None:
        super().__init__(node, context)
        self._start_table()
        self._positions = self.keeps("positions", Number())
        self._waiting = self.keeps("waiting", TimerIndex())

    def process(self, *batches: Batch) -> Batch:
        left, right = batches
        progress = least([left.progress, right.progress.only_at_end()])
        if right.rows is not None:
            self._add_to_table(right.rows)
        if right.progress.ended:
            rows = interleaved(self._answers(left.rows, right.progress, progress))
            return emit(self.node, rows, progress)
        if left.rows is not None:
            due = {DUE: np.full(left.rows.height, END_OF_TIME)}
            self._waiting.push(with_arrays(untracked(left.rows), due))
        return Batch(None, progress)

    def replace_table(self, source: Node) -> bool:
        if source == self.node.right:
            self._start_table()
        return source == self.node.right

    def _start_table(self) -> None:
        self._keys = self.keeps("keys", KeyedStore())
        self._table = self.keeps("table", KeyedLists())
        self.missing: dict[tuple[object, ...], None] = {}
        """The first keys of live rows that found none in the table. No result depends on it."""

    def _add_to_table(self, rows: pl.DataFrame) -> None:
        groups = group_rows(self.keys(rows, left=False))
        extra = {POSITION: self._positions.take(rows.height), FATE: np.full(rows.height, UNMATCHED)}
        rows = taken(with_arrays(untracked(rows), extra), groups.order)
        self._table.append(self._keys.insert(groups.keys)[0], groups.counts, rows)

    def _answers(
        self, rows: pl.DataFrame | None, table: Progress, both: Progress
    ) -> Iterator[pl.DataFrame | None]:
        if (waited := self._waiting.pop(END_OF_TIME)) is not None:
            yield emit(self.node, self._looked_up(released(waited, table)), both).rows
        if rows is not None:
            yield emit(self.node, self._looked_up(rows), both).rows
        if both.ended and self.node.keeps_unmatched_right:
            yield emit(self.node, self._never_matched(both), both).rows

    def _looked_up(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        keys = self.keys(rows, left=True)
        slots, can_match = self._keys.find(keys), self.can_match(keys)
        if self.context.round.arrived is not None and len(self.missing) < MOST_MISSING:
            absent = np.flatnonzero((slots < 0) & can_match)[:MOST_MISSING]
            self.missing |= dict.fromkeys(taken(keys, absent).rows() if len(absent) else ())
        starts, ends = self._table.bounds(np.maximum(slots, 0))
        counts = (ends - starts) * ((slots >= 0) & can_match)
        fates = self._table.rows.array(FATE) if self.node.keeps_unmatched_right else None
        return self.joined(rows, Candidates(starts, counts, self._table.rows.read, fates=fates))

    def _never_matched(self, progress: Progress) -> pl.DataFrame | None:
        slots = self._keys.slots()
        table, _ = self._table.take(slots)
        if table is None:
            return None
        rows = table.filter(self.gives_alone(integers(table[FATE]), left=False)).sort(POSITION)
        rows = with_arrays(rows, {DUE: np.full(rows.height, END_OF_TIME)})
        return self.padded(released(rows, progress), self.node.left)
