"""Steps that follow each instance's readings for a `get`, and pass on what another task needs."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import (
    NO_ROW,
    end_to_end,
    filtered,
    taken,
    with_arrays,
    without,
)
from tidegate.engines.embedded.batch import (
    HIDDEN,
    MET,
    Batch,
    in_order_of,
    interleaved,
    untracked,
    watermarks_met,
)
from tidegate.engines.embedded.grid import Grid
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.state import KeyedStore, TimerIndex
from tidegate.engines.embedded.state.store import SLOT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.contexts.completeness import Complete
from tidegate.engines.embedded.steps.contexts.settling import Queue, Turn
from tidegate.engines.embedded.steps.shares.step import SettlingStep
from tidegate.plan.behaviour import KEY
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.nodes.shares import ROUTE, LastReadings, Moves

_PLACE = HIDDEN + "place"


class MovesStep(SettlingStep):
    def __init__(self, node: Moves, context: Context) -> None:
        super().__init__(node, context)
        assert node.clause.source is not None
        self._complete = Complete(self, node.clause.source)
        self._queue = Queue(self.keeps("waiting", TimerIndex()), TIME)
        self._latest = self.keeps("latest", KeyedStore())

    def given(self, turn: Turn) -> pl.DataFrame | None:
        rows = turn.batches[self._node.clause.given].rows
        rows = self._queue.release(None if rows is None else self._complete(rows), turn)
        if rows is None:
            return None
        newest = self._newest(rows)
        moved = newest.filter(pl.col(ROUTE).is_not_null() & pl.col(ROUTE).ne_missing(pl.col(KEY)))
        leaving = moved.with_columns(pl.lit(None, moved[KEY].dtype).alias(KEY))
        both = end_to_end([leaving, newest.with_columns(pl.col(KEY).alias(ROUTE))])
        both = in_order_of(both, _PLACE)
        return taken(without(rows, KEY, MET), integers(both[_PLACE])).hstack(both[[KEY, ROUTE]])

    def _newest(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Leave out readings older than their instance's last. `ROUTE` is that one's key."""
        groups = group_rows(key_frame(rows, self._node.by))
        slots, new = self._latest.insert(groups.keys)
        places = {SLOT: groups.spread(slots), _PLACE: np.arange(rows.height)}
        known = with_arrays(rows[[TIME, KEY]], places)
        if len(old := slots[~new]):
            places = {SLOT: old, _PLACE: np.full(len(old), NO_ROW)}
            known = end_to_end([with_arrays(self._latest.values.read(old), places), known])
        known = known.filter(pl.col(TIME) == pl.col(TIME).cum_max().over(SLOT))
        last = filtered(known, known[SLOT].is_last_distinct())
        self._latest.values.write(integers(last[SLOT]), last[[TIME, KEY]])
        known = known.with_columns(pl.col(KEY).shift().over(SLOT).alias(ROUTE))
        return filtered(known, known[_PLACE] != NO_ROW)


class LastReadingsStep(Step):
    """A reading at a period's end is seen by that end. One whose end has passed goes on at once."""

    def __init__(self, node: LastReadings, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._grid = node, Grid(node.period, context.zone)
        self._complete = Complete(self, node.source)
        self._waiting = self.keeps("waiting", TimerIndex(self._last_of_each))

    def process(self, *batches: Batch) -> Batch:
        (batch,), late = batches, None
        if batch.rows is not None and (rows := self._complete(batch.rows)).height:
            periods, _ = self._grid.span(integers(rows[self._node.source.time]) - 1)
            due = self._grid.ends(periods) + 1
            passed = due <= watermarks_met(rows)
            late = filtered(rows, passed)
            self._waiting.push(filtered(with_arrays(untracked(rows), {DUE: due}), ~passed))
        if (last := self._waiting.pop(batch.progress.watermark)) is not None:
            last = released(in_order_of(self._last_of_each(last), DUE), batch.progress)
        parts = (emit(self._node, each, batch.progress).rows for each in (last, late))
        return Batch(interleaved(parts), batch.progress)

    def _last_of_each(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = in_order_of(rows, self._node.source.time)
        groups = group_rows(key_frame(rows, [DUE, *self._node.source.keys]))
        return taken(rows, np.sort(groups.order[groups.ends - 1]))
