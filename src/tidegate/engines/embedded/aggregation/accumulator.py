"""Computes a set of aggregate calls, for groups and for frames alike."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import first_cause, selected
from tidegate.engines.embedded.aggregation.folding import Strand, fold_groups, fold_ranges, lifts
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.frozen import cached_property, frozen
from tidegate.functions.aggregates import AggregateFunction
from tidegate.functions.aggregates.forms import Folded, Form, Operands, Whole
from tidegate.plan.expressions import AggregateCall, Case, Expression, Literal
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import BOOLEAN

POSITION = HIDDEN + "position"
START = HIDDEN + "start"
END = HIDDEN + "end"
INDEX = HIDDEN + "index"
PEER_INDEX = HIDDEN + "peer index"
_SHARED = {
    "position": POSITION,
    "start": START,
    "end": END,
    "index": INDEX,
    "peer_index": PEER_INDEX,
}


@frozen
class Measure:
    """One aggregate call, and the columns in which it is worked out."""

    name: str
    call: AggregateCall
    zone: str

    def column(self, role: str) -> str:
        return _SHARED.get(role) or f"{HIDDEN}{self.name}/{role}"

    @cached_property
    def form(self) -> Form:
        operands = Operands(self.call, self.zone, lambda role: pl.col(self.column(role)))
        return AggregateFunction.of(self.call).form(operands)

    @cached_property
    def arguments(self) -> dict[str, Expression]:
        """What to evaluate for each row. Where FILTER leaves a row out, all of it is NULL."""
        values = {self.column(str(n)): value for n, value in enumerate(self.call.arguments)}
        if self.form.counts_rows:
            values[self.column("included")] = Literal(True, BOOLEAN)
        if (where := self.call.where) is None:
            return values
        return {
            name: Case(((where, value),), Literal(None, value.type))
            for name, value in values.items()
        }

    @cached_property
    def strands(self) -> list[Strand]:
        parts = self.form.parts if isinstance(self.form, Folded) else ()
        return [
            Strand(fold, {self.column(f"{number}.{n}"): value for n, value in enumerate(values)})
            for number, (fold, *values) in enumerate(parts)
        ]

    @property
    def folds_on_arrival(self) -> bool:
        return self.folds_early and not self.call.distinct

    @property
    def folds_early(self) -> bool:
        """Whether its states can be folded before their window closes."""
        return isinstance(self.form, Folded) and not self.call.function.looks_back

    def keeping_only(self, rows: pl.DataFrame, kept: np.ndarray) -> pl.DataFrame:
        keep = pl.Series(kept)
        return rows.with_columns(pl.when(keep).then(name).alias(name) for name in self.arguments)


class Accumulator:
    """Takes rows through three stages: `lift` each to a state, `total` the states, `finish`.

    States of the same group can be folded together at any time in between, if `can_fold`.
    """

    def __init__(self, measures: Sequence[Measure]) -> None:
        self.measures = measures
        self.arguments = [item for measure in measures for item in measure.arguments.items()]
        self.can_fold = all(measure.folds_early for measure in measures)
        self.needs_position = any(m.call.function.depends_on_order for m in measures)
        eager = [measure for measure in measures if measure.folds_on_arrival]
        deferred = [measure for measure in measures if not measure.folds_on_arrival]
        self._distinct = [measure for measure in measures if measure.call.distinct]
        self.kept_arguments = [name for measure in deferred for name in measure.arguments]
        self._eager_strands = [strand for measure in eager for strand in measure.strands]
        self._lifts = lifts(self._eager_strands)
        self._deferred_lifts = lifts(strand for measure in deferred for strand in measure.strands)
        self._strands = [strand for measure in measures for strand in measure.strands]
        self._wholes = [
            measure.form.total.alias(measure.column("total"))
            for measure in measures
            if isinstance(measure.form, Whole)
        ]
        self._finishes = [_finish(measure) for measure in measures]
        self._causes = {
            measure.name: measure.form.failure(*_states_of(measure))
            for measure in measures
            if isinstance(measure.form, Folded) and measure.form.failure
        }
        self.state_columns = [*self._lifts, *self.kept_arguments]
        if self.needs_position and not self.can_fold:
            self.state_columns.append(POSITION)

    def lift(self, rows: pl.DataFrame, keep: Sequence[str]) -> pl.DataFrame:
        """Turn evaluated arguments into `state_columns`."""
        return selected(rows.with_columns_seq(**self._lifts), [*keep, *self.state_columns])

    def fold(self, states: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
        # A DISTINCT argument is one more key, so each of its values is kept once.
        return fold_groups(states, [*keys, *self.kept_arguments], self._eager_strands)

    def total(self, states: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
        for measure in self._distinct:
            repeats = group_rows(key_frame(states, [*keys, measure.column("0")]))
            first = np.zeros(states.height, bool)
            first[repeats.first_rows] = True
            states = measure.keeping_only(states, first)
        if self._deferred_lifts:
            states = states.with_columns_seq(**self._deferred_lifts)
        return fold_groups(states, keys, self._strands, self._wholes)

    def total_ranges(self, states: pl.DataFrame, lower: Ints, upper: Ints) -> pl.DataFrame:
        """Total `states[lower:upper]` for each pair of bounds, for what folds on arrival."""
        return fold_ranges(states, self._eager_strands, lower, upper)

    def finish(self, totals: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series | None]:
        """Add each measure's column. Return the cause for each row where one fails."""
        causes = totals.select_seq(**self._causes).get_columns() if self._causes else []
        for measure in self.measures:
            if isinstance(measure.form, Whole) and measure.form.in_python:
                values, failures = measure.form.in_python(totals[measure.column("total")])
                totals = totals.with_columns(values.alias(measure.column("total")))
                causes.append(failures)
        return totals.with_columns_seq(self._finishes), first_cause(causes)


def _states_of(measure: Measure) -> list[pl.Expr]:
    return [column for strand in measure.strands for column in strand.columns()]


def _finish(measure: Measure) -> pl.Expr:
    form = measure.form
    if isinstance(form, Folded):
        value = form.finish(*_states_of(measure))
    else:
        value = pl.col(measure.column("total"))
        if isinstance(form, Whole) and form.finish:
            value = form.finish(value)
    return value.cast(polars_type(measure.call.type), strict=False).alias(measure.name)
