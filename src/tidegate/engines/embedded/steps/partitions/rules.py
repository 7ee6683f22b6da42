"""Rules for some of a stream's keys, and the step that brings their firings together."""

from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, integers
from tidegate.columnar.frames import NO_ROW, with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.sorting import sorted_rows
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.rules import firing
from tidegate.engines.embedded.steps.rules.clock import Places, StreamClock, times_in
from tidegate.engines.embedded.steps.rules.lines import Lines
from tidegate.engines.embedded.steps.rules.step import RulesStep
from tidegate.plan.nodes import SortKey
from tidegate.plan.nodes.partitions import BY_ROW, FIRING_ORDER, RULE_NUMBER, Firings, KeyedRules

_PLACE = r"-?\d+\.-1$"
"""Ends the cause of a row whose place is not known."""


class KeyedRulesStep(RulesStep):
    """Time begins and ends with the whole stream's rows, and not with its own."""

    def __init__(self, node: KeyedRules, context: Context) -> None:
        super().__init__(node, context)
        self._has_bounds = node.bounds is not None
        self._bounds: pl.DataFrame | None = None
        self.book.lines = _UnplacedLines(node, context.zone)

    def process(self, *batches: Batch) -> Batch:
        self._bounds = batches[-1].rows if self._has_bounds else None
        if self._bounds is not None:
            last = int(times_in(self._bounds, self._node.time_column).max())
            self.book.clock.latest = max(self.book.clock.latest, last)
        return super().process(*batches)

    def _beginning(
        self, clocks: Ints, unfiltered: pl.DataFrame | None, turn: firing.Turn
    ) -> int | None:
        if (rows := self._bounds) is not None:
            times = times_in(rows, self._node.time_column)
            clocks = self.book.clock.clocks(times, rows, turn.progress)
            turn = replace(turn, events=integers(rows[EVENT]))
        return super()._beginning(clocks, unfiltered, turn)


class _UnplacedLines(Lines):
    """Adds what orders a firing, and leaves out the place of the row that caused it."""

    def __init__(self, node: KeyedRules, zone: str) -> None:
        super().__init__(node.triggers, zone)
        self._rule_numbers = np.array(node.numbers)

    def __call__(
        self,
        firings: firing.Firings,
        rows: pl.DataFrame,
        keys: pl.Series,
        held: Mask,
        places: Places | None,
    ) -> pl.DataFrame:
        numbered = firings._replace(event=np.arange(rows.height))
        lines = super().__call__(numbered, rows, keys, held, None)
        own = firings.at(integers(lines.drop_in_place(EVENT)))
        lines = lines.hstack([pl.Series(BY_ROW, own.cause != NO_ROW)])
        return with_arrays(lines, {RULE_NUMBER: self._rule_numbers[own.rule], EVENT: own.event})


class FiringsStep(Step):
    def __init__(self, node: Firings, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._latest = self.keeps("latest", Number(NO_WATERMARK))
        self._since_latest = self.keeps("since latest", Number())

    def process(self, *batches: Batch) -> Batch:
        rows = batches[0].rows
        if self._node.counted:
            events, times, counts = self._places(batches[1].rows)
            rows = None if rows is None else _named(rows, events, times, counts)
        rows = None if rows is None else sorted_rows(rows, [SortKey(EVENT), *FIRING_ORDER])
        return emit(self._node, rows, batches[0].progress)

    def _places(self, rows: pl.DataFrame | None) -> tuple[Ints, Ints, Ints]:
        """Return each row's event and place, after those of the row before, which may still act."""
        clock = StreamClock(latest=self._latest.value, since_latest=self._since_latest.value)
        places = np.array([[0], [clock.latest], [clock.since_latest - 1]])
        if rows is not None:
            own = clock.count(times_in(rows, self._node.time_column)).of(np.arange(rows.height))
            places = np.hstack([places, [integers(rows[EVENT]), *own]])
            self._latest.value, self._since_latest.value = clock.latest, clock.since_latest
        return places[0], places[1], places[2]


def _named(rows: pl.DataFrame, events: Ints, times: Ints, counts: Ints) -> pl.DataFrame:
    causing = events.searchsorted(integers(rows[EVENT]), "right") - 1
    place = pl.format("{}.{}", pl.Series(times[causing]), pl.Series(counts[causing]))
    cause = pl.col("cause")
    named = pl.when(BY_ROW).then(cause.str.replace(_PLACE, "") + place).otherwise(cause)
    return rows.with_columns(cause=named)
