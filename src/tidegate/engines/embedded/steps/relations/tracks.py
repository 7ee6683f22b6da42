"""The ways in which aggregates follow a group's changes. Each gives a row of totals for a cell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, portions, ranges
from tidegate.columnar.frames import (
    NO_ROW,
    blanks,
    end_to_end,
    filled,
    places_of,
    taken,
    taken_or_null,
    with_arrays,
    without,
)
from tidegate.engines.embedded.aggregation.accumulator import (
    END,
    POSITION,
    START,
    Accumulator,
    Measure,
)
from tidegate.engines.embedded.aggregation.folding import Strand, lifts, state_names
from tidegate.engines.embedded.aggregation.stabbing import fold_lives
from tidegate.engines.embedded.batch import HIDDEN, ROW, WEIGHT
from tidegate.engines.embedded.groups import key_frame
from tidegate.engines.embedded.sorting import sort_order
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.grouping.readings import Readings
from tidegate.engines.embedded.steps.relations.cells import Tally
from tidegate.engines.embedded.steps.relations.changes import Changes, stamped
from tidegate.engines.embedded.steps.relations.copies import Copies
from tidegate.engines.embedded.steps.relations.members import Axis, Members
from tidegate.engines.embedded.steps.relations.pile import Pile
from tidegate.functions.aggregates import folds
from tidegate.functions.aggregates.forms import Folded
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import SortKey

_CELL, _SLOT = HIDDEN + "cell", HIDDEN + "group"
_REST = " rest"
_COPIED_ROWS = 2_000_000


class Track(Protocol):
    def totals(self, changes: Changes, axis: Axis) -> pl.DataFrame: ...

    def forget(self, slots: Ints) -> None:
        """Free what is left of groups that are empty."""


def tracks_for(
    step: Step, measures: Sequence[Measure], sensor: Sequence[str], *, grows: bool
) -> list[Track]:
    """`sensor` are the keys of a series of readings. If the input only `grows`, no row is kept."""
    folded = [each for each in measures if _folds(each)]
    tracks: list[Track] = [
        _Distinct(step, each, grows=grows) for each in folded if each.call.distinct
    ]
    if plain := [each for each in folded if not each.call.distinct]:
        tracks.append(_Folded(step, "folded", plain, sensor, grows=grows))
    if whole := [each for each in measures if not _folds(each)]:
        tracks.append(_Whole(step, whole))
    return tracks


def order_of(measures: Sequence[Measure]) -> dict[SortKey, Expression]:
    """Return the order in which calls want their rows, with the value of each of its columns."""
    order = next((each.call.order for each in measures if each.call.order), ())
    return {
        SortKey(f"{HIDDEN}order {place}", descending, nulls_first): value
        for place, (value, descending, nulls_first) in enumerate(order)
    }


def _folds(measure: Measure) -> bool:
    call = measure.call
    return isinstance(measure.form, Folded) and (call.function.looks_back or not call.order)


class _Folded:
    """A sum of doubles is kept as two, of the high and the low digits.

    Each is then exact for readings of one scale, so that a total depends neither on the order of
    its terms nor on batching, and does not seem to change when an equal row replaces another.
    """

    def __init__(
        self,
        step: Step,
        name: str,
        measures: Sequence[Measure],
        sensor: Sequence[str],
        *,
        grows: bool,
    ) -> None:
        own = [strand for measure in measures for strand in measure.strands]
        self._lifts = lifts(own)
        self._sums = state_names(strand for strand in own if strand.fold is folds.SUM)
        self._strands = own
        self._readings = [
            Readings(step, each, sensor) for each in measures if each.call.function.looks_back
        ]
        self._pile, self._grows = Pile(step, name), grows

    def totals(self, changes: Changes, axis: Axis) -> pl.DataFrame:
        fresh, strands = self._lifted(taken(changes.rows, changes.insertions))
        lower, upper = axis.stays(changes)
        parts, lowers, uppers = [fresh], [lower], [upper]
        if len(leaving := changes.departures):
            groups = axis.groups[leaving]
            parts.append(self._pile.remove(strands, axis.slots[groups], changes.numbers[leaving]))
            lowers.append(axis.firsts[groups])
            uppers.append(axis.places[leaving])
        steady, groups = self._pile.totals(strands, axis.slots)
        if steady is not None:
            parts.append(steady)
            lowers.append(axis.firsts[groups])
            uppers.append(axis.ends[groups])
        lives = end_to_end(parts), strands, np.concatenate(lowers), np.concatenate(uppers)
        totals, cells = fold_lives(*lives)
        of_cells = places_of(cells, int(axis.ends[-1]))
        if self._grows:
            last = of_cells[axis.ends - 1]
            slots, kept = axis.slots[last != NO_ROW], taken(totals, last[last != NO_ROW])
            self._pile.clear(slots)
            self._pile.add(strands, slots, kept, np.zeros_like(slots))
        else:
            staying = np.flatnonzero(changes.endings == NO_ROW)
            inserted = changes.insertions[staying]
            slots, numbers = axis.slots[axis.groups[inserted]], changes.numbers[inserted]
            self._pile.add(strands, slots, taken(fresh, staying), numbers)
        columns = totals.to_dict()
        for name in self._sums:
            if name + _REST in columns:
                columns[name] += columns.pop(name + _REST)
        return taken_or_null(pl.DataFrame(columns), of_cells)

    def forget(self, slots: Ints) -> None:
        self._pile.clear(slots)

    def _lifted(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Strand]]:
        rows = with_arrays(rows, {POSITION: integers(rows[ROW])})
        if self._readings:
            rows = rows.hstack(blanks({START: pl.Int64(), END: pl.Int64()}, rows.height))
            for readings in self._readings:
                rows = readings.with_previous(rows)
        states = rows.with_columns_seq(**self._lifts)[list(self._lifts)].to_dict()
        strands = list(self._strands)
        for name in self._sums:
            if states[name].dtype == pl.Float64:
                high, low = _digits(filled(states[name], 0).to_numpy())
                states |= {name: pl.Series(high), name + _REST: pl.Series(low)}
                strands.append(Strand(folds.SUM, {name + _REST: pl.col(name)}))
        return pl.DataFrame(states), strands


class _Distinct:
    """Follows the values that a group has at least once, as rows of their own."""

    def __init__(self, step: Step, measure: Measure, *, grows: bool) -> None:
        self._value, name = measure.column("0"), f"distinct {measure.name}"
        self._tally = Tally(step, name, lambda copies: copies > 0)
        self._copies = None if grows else Copies(step, name, [_SLOT, self._value])
        once = replace(measure, call=replace(measure.call, distinct=False))
        self._values = _Folded(step, name, [once], (), grows=grows)

    def totals(self, changes: Changes, axis: Axis) -> pl.DataFrame:
        rows = with_arrays(changes.rows[[self._value, ROW]], {_SLOT: axis.slots[axis.groups]})
        keys = key_frame(rows, [_SLOT, self._value])
        turning, signs = self._tally.turns(keys, changes.weights, changes.moments)
        rows = stamped(taken(rows, turning), {WEIGHT: signs})
        if self._copies and rows.height:
            rows = self._copies.matched(rows)
        own = replace(axis, groups=axis.groups[turning], places=axis.places[turning])
        return self._values.totals(Changes(rows), own)

    def forget(self, slots: Ints) -> None:
        self._values.forget(slots)


class _Whole:
    """Copies out all the rows of each cell, for a median or a call with an order of its own."""

    def __init__(self, step: Step, measures: Sequence[Measure]) -> None:
        self._accumulator, self._order = Accumulator(measures), list(order_of(measures))
        columns = [name for name, _ in self._accumulator.arguments]
        self._members = Members(step, "whole", [*columns, *(key.column for key in self._order)])

    def totals(self, changes: Changes, axis: Axis) -> pl.DataFrame:
        lives, count = self._members.lives(changes, axis), int(axis.ends[-1])
        self._members.update(changes, axis)
        order = sort_order(lives.rows, self._order)
        states = with_arrays(taken(lives.rows, order), {POSITION: np.arange(len(order))})
        states = self._accumulator.lift(states, [])
        moves = [np.bincount(each, minlength=count + 1) for each in (lives.lower, lives.upper)]
        parts = []
        for part in portions(np.cumsum(moves[0] - moves[1])[:count], _COPIED_ROWS):
            lower = np.maximum(lives.lower[order], part.start)
            sizes = np.maximum(np.minimum(lives.upper[order], part.stop) - lower, 0)
            copies = with_arrays(taken(states, owners(sizes)), {_CELL: ranges(lower, sizes)})
            parts.append(self._accumulator.total(copies, [_CELL]))
        totals = end_to_end(parts)
        return taken_or_null(without(totals, _CELL), places_of(integers(totals[_CELL]), count))

    def forget(self, slots: Ints) -> None:
        """Its lists empty themselves."""


@np.errstate(all="ignore")
def _digits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    high = values.astype(np.float32).astype(np.float64)
    fits = np.isfinite(high)
    return np.where(fits, high, values), np.where(fits, values - high, 0.0)
