"""An aggregate of some rows of each match."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask
from tidegate.columnar.frames import NO_ROW, first_cause, gathered_or_null, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import POSITION, Accumulator, Measure
from tidegate.engines.embedded.aggregation.stretches import way_for
from tidegate.engines.embedded.expressions import Evaluator
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.plan.patterns.references import CLASSIFIER, MATCH_NUMBER, Labels, Total

Answers = tuple[pl.Series, pl.Series | None]
"""A value for each row, and the cause for each that failed, if any did."""


class Labelling:
    """The labels of one pattern. One past the last stands for a row that is only watched."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.watched = len(variables)
        self._names = pl.Series(CLASSIFIER.name, [*variables, None], pl.String)

    def among(self, labels: Labels) -> Mask:
        return np.isin(np.arange(self.watched + 1), labels)

    def names(self, labels: Ints) -> pl.Series:
        """A negative label has none."""
        return self._names[np.where(labels < 0, self.watched, labels)]


class RowsAggregate:
    def __init__(self, name: str, total: Total, labelling: Labelling, zone: str) -> None:
        self.name = name
        self.members = labelling.among(total.labels)
        self.measure = Measure(name, total.call, zone)
        self.accumulator = Accumulator([self.measure])
        self.reads_match = not total.columns.isdisjoint([CLASSIFIER.name, MATCH_NUMBER.name])
        self.folds = self.measure.folds_on_arrival and not self.reads_match
        """Whether a thread can carry its state, and not its rows."""
        self._labelling = labelling
        self._columns = sorted(total.columns - {CLASSIFIER.name, MATCH_NUMBER.name})
        self._arguments = Evaluator(self.accumulator.arguments, zone, keep=[POSITION])

    def lifted(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series | None]:
        arguments, causes = self._arguments(rows)
        return self.accumulator.lift(arguments, ()), causes

    def finished(self, totals: pl.DataFrame) -> Answers:
        finished, causes = self.accumulator.finish(totals)
        return finished[self.name], causes

    def of_ranges(
        self, stretch: Stretch, rows: Ints, labels: Ints, numbers: Ints, bounds: tuple[Ints, Ints]
    ) -> Answers:
        """Aggregate `rows[lower:upper]` for each pair of bounds."""
        # A row that is in no range gives the states their types, even if all ranges are empty.
        rows, labels, numbers = (np.append(each, 0) for each in (rows, labels, numbers))
        frame = pl.DataFrame([stretch.column(name, rows) for name in (*self._columns, POSITION)])
        if self.reads_match:
            frame = with_arrays(frame, {MATCH_NUMBER.name: numbers})
            frame = frame.hstack([self._labelling.names(labels)])
        states, causes = self.lifted(frame)
        totals = way_for(self.measure, ascending=False)(self.accumulator, states, *bounds)
        values, failures = self.finished(totals)
        return values, first_cause([_first_between(causes, *bounds), failures])


def _first_between(causes: pl.Series | None, lower: Ints, upper: Ints) -> pl.Series | None:
    if causes is None:
        return None
    failed = np.append(causes.is_not_null().arg_true().to_numpy(), len(causes))
    first = failed[failed.searchsorted(lower)]
    return gathered_or_null(causes, np.where(first < upper, first, NO_ROW))
