"""Joins the rows of each window when it closes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.frames import end_to_end, stacked, taken, without
from tidegate.engines.embedded.batch import Batch, in_order_of
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.progress import Progress, least
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, emit, released
from tidegate.engines.embedded.steps.joins.base import UNMATCHED, Candidates, JoinStep
from tidegate.plan.nodes import WindowJoin
from tidegate.plan.polars_types import polars_schema


class WindowJoinStep(JoinStep):
    """Within a window, left rows come in order with their partners, then unmatched right rows."""

    def __init__(self, node: WindowJoin, context: Context) -> None:
        super().__init__(node, context)
        self._timers = [self.keeps(side, TimerIndex()) for side in ("left", "right")]
        self._nothing = [
            pl.DataFrame(schema={**polars_schema(side.schema), DUE: pl.Int64})
            for side in node.inputs
        ]

    def process(self, *batches: Batch) -> Batch:
        progress = least([batch.progress for batch in batches])
        closed = []
        for side, batch, timers in zip(self.node.inputs, batches, self._timers, strict=True):
            if batch.rows is not None:
                assert side.window is not None
                timers.push(self.waiting_for_window(batch.rows, side.window.end))
            closed.append(timers.pop(progress.watermark))
        if closed[0] is None and closed[1] is None:
            return Batch(None, progress)
        left, right = (
            nothing if rows is None else rows
            for rows, nothing in zip(closed, self._nothing, strict=True)
        )
        rows = stacked(self._answers(left, right, progress))
        if rows is not None and self.node.keeps_unmatched_right:
            rows = in_order_of(rows, DUE)
        return emit(self.node, rows, progress)

    def _answers(
        self, left: pl.DataFrame, right: pl.DataFrame, progress: Progress
    ) -> Iterator[pl.DataFrame | None]:
        left_keys = self.keys(left, left=True)
        groups = group_rows(end_to_end([self.keys(right, left=False), left_keys]))
        right_counts = np.add.reduceat((groups.order < right.height).astype(int), groups.starts)
        of_left = groups.spread(np.arange(len(groups.starts)))[right.height :]
        fates = np.full(len(groups.order), UNMATCHED)
        values = without(right, DUE)
        candidates = Candidates(
            groups.starts[of_left],
            right_counts[of_left] * self.can_match(left_keys),
            lambda positions: taken(values, groups.order[positions]),
            fates=fates,
        )
        left = released(left, progress)
        answers = self.joined(left, candidates)
        columns = list(dict.fromkeys([*self.node.schema.names, *left.columns]))
        yield None if answers is None else answers[columns]
        alone = groups.order[self.gives_alone(fates, left=False)]
        if len(alone := np.sort(alone[alone < right.height])):
            yield self.padded(released(taken(right, alone), progress), self.node.left)[columns]
