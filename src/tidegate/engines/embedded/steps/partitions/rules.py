"""Rules for some of a stream's keys, and the step that brings their firings together."""

from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, integers
from tidegate.columnar.frames import NO_ROW, with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.rules import firing
from tidegate.engines.embedded.steps.rules.clock import Places, StreamClock, times_in
from tidegate.engines.embedded.steps.rules.lines import Lines
from tidegate.engines.embedded.steps.rules.step import RulesStep
from tidegate.plan.nodes import SortKey
from tidegate.plan.nodes.partitions import BY_ROW, RULE_NUMBER, Firings, KeyedRules

_ORDER = (
    SortKey(EVENT),
    SortKey("time", nulls_first=True),
    *ascending([BY_ROW, RULE_NUMBER]),
    SortKey("key", nulls_first=True),
)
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
        rows, counted = batches[0].rows, batches[1].rows if self._node.counted else None
        if counted is not None:
            clock = StreamClock(latest=self._latest.value, since_latest=self._since_latest.value)
            places = clock.count(times_in(counted, self._node.time_column))
            self._latest.value, self._since_latest.value = clock.latest, clock.since_latest
            rows = None if rows is None else _placed(rows, places, integers(counted[EVENT]))
        rows = None if rows is None else sorted_rows(rows, _ORDER)
        return emit(self._node, rows, batches[0].progress)


def _placed(rows: pl.DataFrame, places: Places, events: Ints) -> pl.DataFrame:
    causing = np.maximum(events.searchsorted(integers(rows[EVENT]), "right") - 1, 0)
    place = pl.format("{}.{}", *map(pl.Series, places.of(causing)))
    cause = pl.col("cause")
    named = pl.when(BY_ROW).then(cause.str.replace(_PLACE, "") + place).otherwise(cause)
    return rows.with_columns(cause=named)
