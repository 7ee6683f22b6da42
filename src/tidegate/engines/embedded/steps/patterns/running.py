"""The aggregates of conditions, which each thread carries along."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, offsets
from tidegate.columnar.frames import NO_ROW, first_cause, gathered_or_null, taken_or_null
from tidegate.engines.embedded.aggregation.folding import combined
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.steps.patterns.aggregates import Answers, RowsAggregate
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads

_LABEL_BITS = 16
_CODES = pl.List(pl.Int64)


class RunningTotals:
    """A thread carries the state of an aggregate that folds, and the rows of any other."""

    def __init__(self, aggregates: Sequence[RowsAggregate], stretch: Stretch) -> None:
        self._stretch = stretch
        self._aggregates = {aggregate.name: aggregate for aggregate in aggregates}
        self._folded = {
            aggregate.name: aggregate.lifted(stretch.rows)
            for aggregate in aggregates
            if aggregate.folds
        }
        self._strands = [s for name in self._folded for s in self._aggregates[name].measure.strands]
        self._listed = [name for name in self._aggregates if name not in self._folded]

    def empty(self, count: int) -> pl.DataFrame | None:
        nowhere = np.full(count, NO_ROW)
        states = (taken_or_null(states, nowhere) for states, _ in self._folded.values())
        lists = (pl.Series(HIDDEN + name, [[]], _CODES)[nowhere + 1] for name in self._listed)
        columns = [*(column for frame in states for column in frame), *lists]
        return pl.DataFrame(columns) if columns else None

    def added(self, threads: Threads, labels: Ints) -> tuple[Threads, pl.Series | None]:
        """Add the row that each thread stands at. Return the cause wherever that fails."""
        if threads.totals is None:
            return threads, None
        later, causes = [], []
        for name, (states, failures) in self._folded.items():
            rows = np.where(self._aggregates[name].members[labels], threads.rows, NO_ROW)
            later += taken_or_null(states, rows).get_columns()
            if failures is not None:
                causes.append(gathered_or_null(failures, rows))
        columns = (
            list(combined(self._strands, threads.totals, pl.DataFrame(later))) if later else []
        )
        for name in self._listed:
            codes = pl.Series((threads.rows - threads.attempts) << _LABEL_BITS | labels)
            earlier = threads.totals[HIDDEN + name]
            member = pl.Series(self._aggregates[name].members[labels])
            columns.append(earlier.list.concat(codes).zip_with(member, earlier))
        return Threads(threads.cells, pl.DataFrame(columns)), first_cause(causes)

    def value(self, name: str, threads: Threads, numbers: Ints) -> Answers:
        assert threads.totals is not None
        aggregate = self._aggregates[name]
        if name in self._folded:
            return aggregate.finished(threads.totals)
        lists = threads.totals[HIDDEN + name]
        counts, codes = self._sizes(lists), integers(lists.explode().drop_nulls())
        attempts, lower = np.repeat(threads.attempts, counts), offsets(counts)
        rows, labels = attempts + (codes >> _LABEL_BITS), codes & ((1 << _LABEL_BITS) - 1)
        bounds = lower, lower + counts
        return aggregate.of_ranges(self._stretch, rows, labels, numbers[attempts], bounds)

    def digests(self, threads: Threads) -> dict[str, list[Ints]]:
        if (totals := threads.totals) is None:
            return {}
        folded = {
            name: [integers(totals[column].hash()) for column in states.columns]
            for name, (states, _) in self._folded.items()
        }
        listed = {n: [integers(totals[HIDDEN + n].hash()), threads.attempts] for n in self._listed}
        return folded | listed

    def rows_carried(self, threads: Threads) -> Ints | int:
        totals = threads.totals
        return 0 if totals is None else sum(self._sizes(totals[HIDDEN + n]) for n in self._listed)

    def _sizes(self, lists: pl.Series) -> Ints:
        return lists.list.len().to_numpy().astype(np.int64)
