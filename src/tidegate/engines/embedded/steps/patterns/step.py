"""The step of MATCH_RECOGNIZE: rows wait for the watermark, and are then matched."""

from __future__ import annotations

import numpy as np
import polars as pl

from tidegate.columnar.arrays import (
    Ints,
    distinct,
    integers,
)
from tidegate.columnar.frames import taken
from tidegate.engines.embedded.batch import Batch
from tidegate.engines.embedded.progress import END_OF_TIME, Progress
from tidegate.engines.embedded.sorting import sorted_rows
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.patterns.crowds import OVERLOADED
from tidegate.engines.embedded.steps.patterns.holds import held
from tidegate.engines.embedded.steps.patterns.matcher import CAUSE, START, Matcher
from tidegate.engines.embedded.steps.patterns.partitions import Partitions
from tidegate.engines.embedded.steps.patterns.rounds import Compiled, Round
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.windows import MILLISECOND


class MatchStep(Step):
    def __init__(self, node: Match, context: Context) -> None:
        super().__init__(node, context)
        self.node = node
        self._compiled = Compiled(node, context.zone)
        self._on_arrival = self.evaluator(list(self._compiled.conditions.on_arrival.values()))
        self._read = [name for name in node.input.schema.names if name in node.columns_read]
        self._arrivals = self.keeps("arrivals", TimerIndex())
        self._partitions = Partitions(self._compiled, self)

    def process(self, *batches: Batch) -> Batch:
        (batch,), node = batches, self.node
        progress = batch.progress
        if batch.rows is not None:
            rows = self.evaluate(self._on_arrival, batch.rows, keep=self._read)
            if node.follows_time:
                self._arrivals.push(self.waiting_until_past(rows, node.order[0].column))
            else:
                self._arrivals.push(self.waiting_for_window(rows, None))
        due = self._arrivals.pop(progress.watermark)
        if due is not None and len(node.order) > node.follows_time:
            due = sorted_rows(due, node.order)
        abridged, visit = self._partitions.take(due, progress)
        if abridged:
            self._report_overloads(abridged, progress)
        if visit is None:
            return emit(node, None, self._progress(None, progress))
        self._report_overloads(visit.matcher, progress)
        if failures := visit.matcher.failures():
            self._reject(visit.matcher, failures.rows, failures.causes, progress)
        output = self._output(visit.matcher, progress)
        self._partitions.put_back(visit)
        return emit(node, output, self._progress(visit.matcher, progress))

    def _report_overloads(self, round_: Round, progress: Progress) -> None:
        if round_.crowds.overloaded:
            rows = distinct(np.concatenate(round_.crowds.overloaded))
            self._reject(round_, rows, pl.repeat(OVERLOADED, len(rows), eager=True), progress)

    def _reject(self, round_: Round, rows: Ints, causes: pl.Series, progress: Progress) -> None:
        self.passing(released(taken(round_.stretch.rows, rows), progress), causes)

    def _output(self, matcher: Matcher, progress: Progress) -> pl.DataFrame | None:
        if (rows := matcher.output()) is None:
            return None
        due = integers(rows[DUE])
        rows = taken(rows, np.lexsort((integers(rows[START]), due)))
        rows = released(rows, progress)
        causes = rows[CAUSE]
        return self.passing(rows, causes if causes.count() else None)

    def _progress(self, matcher: Matcher | None, progress: Progress) -> Progress:
        def lifted() -> tuple[Ints, Ints]:
            if matcher is None:
                return np.arange(0), np.arange(0)
            rows = np.flatnonzero(matcher.choice.passed & (matcher.holds < END_OF_TIME))
            return matcher.holds[rows], progress.reached(matcher.choice.moments[rows])

        # Rows at the watermark are still held, and a window closes a millisecond before its end.
        behind = progress.held_back(MILLISECOND)
        return held(behind, self._partitions.least_hold, lifted) if self.node.times else behind
