"""ORDER BY and top-N. Both drop rows as soon as these can no longer be among the best."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import lengths, owners
from tidegate.columnar.frames import taken, with_arrays, without
from tidegate.engines.embedded.aggregation.accumulator import POSITION
from tidegate.engines.embedded.batch import HIDDEN, Batch
from tidegate.engines.embedded.groups import group_rows, key_frame, peer_starts
from tidegate.engines.embedded.sorting import ascending, sort_order, sorted_rows
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.plan.nodes import Sort, SortKey, TopN, Unary


class HoldingStep(Step):
    """Holds rows, numbered by `POSITION`, until their window closes or else the input ends."""

    def __init__(self, node: Unary, context: Context, *, folds: bool) -> None:
        super().__init__(node, context)
        self._held_node = node
        self._end = node.window.end if node.window else None
        self._positions = self.keeps("positions", Number())
        self._timers = self.keeps("rows", TimerIndex(self.contenders if folds else None))

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if batch.rows is not None:
            rows = with_arrays(batch.rows, {POSITION: self._positions.take(batch.rows.height)})
            self._timers.push(self.waiting_for_window(rows, self._end))
        due = self._timers.pop(batch.progress.watermark)
        answer = None if due is None else self.answer(released(due, batch.progress))
        return emit(self._held_node, answer, batch.progress)

    def contenders(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.answer(rows)[rows.columns]

    def answer(self, rows: pl.DataFrame) -> pl.DataFrame:
        raise NotImplementedError


class SortStep(HoldingStep):
    def __init__(self, node: Sort, context: Context) -> None:
        super().__init__(node, context, folds=node.limit is not None)
        self._order, self._limit = [*node.order, SortKey(POSITION)], node.limit

    def answer(self, rows: pl.DataFrame) -> pl.DataFrame:
        return taken(rows, sort_order(rows, self._order)[: self._limit])


class TopNStep(HoldingStep):
    def __init__(self, node: TopN, context: Context) -> None:
        super().__init__(node, context, folds=True)
        self._node = node
        self._rank = node.rank or HIDDEN + "rank"
        self._order = [*node.order, SortKey(POSITION, descending=node.keeps_last)]

    def contenders(self, rows: pl.DataFrame) -> pl.DataFrame:
        return without(self._ranked(rows), self._rank)

    def answer(self, rows: pl.DataFrame) -> pl.DataFrame:
        order = ascending([DUE, *self._node.keys, self._rank, POSITION])
        return sorted_rows(self._ranked(rows), order)

    def _ranked(self, rows: pl.DataFrame) -> pl.DataFrame:
        node = self._node
        order = sort_order(rows, self._order)
        groups = group_rows(taken(key_frame(rows, node.keys), order))
        order, ranks = order[groups.order], groups.indexes
        if node.method != "row_number":
            firsts = peer_starts(taken(rows, order), groups, node.order)
            peers = owners(lengths(firsts, rows.height))
            dense = peers - peers[groups.starts][groups.numbers]
            ranks = ranks[firsts][peers] if node.method == "rank" else dense
        best = np.flatnonzero(ranks < node.count)
        return with_arrays(taken(rows, order[best]), {self._rank: ranks[best] + 1})
