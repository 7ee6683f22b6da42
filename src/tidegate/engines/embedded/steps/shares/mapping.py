"""A map that knows which reading each pair came from, so that pairs can find their order again."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import stacked, taken, with_arrays
from tidegate.engines.embedded.batch import (
    HIDDEN,
    Batch,
    in_order_of,
    tracking_columns,
    watermarks_met,
)
from tidegate.engines.embedded.grid import Grid, placed
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.contexts.completeness import Complete
from tidegate.engines.embedded.steps.contexts.pairs import PAIR, Pairs, with_snapshots
from tidegate.plan.behaviour import KEY, ORIGIN, VALUE, Behaviour
from tidegate.plan.nodes.contexts import TIME, Phases
from tidegate.plan.nodes.shares import MapEach
from tidegate.plan.windows import MILLISECOND

_PLACE = HIDDEN + "place"


class TracedPairs(Pairs):
    """Each pair has the `carried` columns of its reading. They are left unreduced, and in order."""

    def __init__(
        self,
        step: Step,
        phases: Phases,
        behaviour: Behaviour,
        contract: int,
        carried: Sequence[str],
    ) -> None:
        super().__init__(step, phases, behaviour, contract)
        self._carried = list(carried)
        self.reads = (*PAIR, *carried)

    def mapped(
        self, rows: pl.DataFrame, sampled: Sequence[pl.DataFrame], known: Sequence[pl.DataFrame]
    ) -> pl.DataFrame | None:
        if not (rows.height and self._phases.maps):
            return rows[[KEY, VALUE, *self._carried]]
        pairs = with_snapshots(rows[list(PAIR)], sampled)
        pairs = with_arrays(pairs, {ORIGIN: np.arange(rows.height)})
        if not (pairs := self._behaviour.map(self._contract, pairs)).height:
            return None
        # A map over columns cannot say. If it gives as many rows as it takes, this is exact too.
        spaced = np.arange(pairs.height) * rows.height // pairs.height
        origins = integers(pairs[ORIGIN]) if ORIGIN in pairs.columns else spaced
        return pairs[[KEY, VALUE]].hstack(taken(rows[self._carried], origins))

    def reduced(self, portions: Iterable[pl.DataFrame | None], time: int) -> pl.DataFrame:
        pairs = stacked(portions)
        return self._nothing if pairs is None else pairs


class MapEachStep(Step):
    """Readings are mapped together only if they are for the same `every`."""

    def __init__(self, node: MapEach, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._grid = node, Grid(node.every, context.zone)
        self._complete = Complete(self, node.source)
        behaviour = node.implementation.start(context.zone)
        self._pairs = TracedPairs(self, node.phases, behaviour, node.contract, [_PLACE])

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        rows = None if batch.rows is None else self._pairs.keyed(self._complete(batch.rows))
        if rows is None or (pairs := self._mapped(rows)) is None:
            return Batch(None, batch.progress)
        pairs = in_order_of(pairs, _PLACE)
        readings = taken(rows[[TIME, *tracking_columns(rows)]], integers(pairs[_PLACE]))
        return emit(self._node, pairs.hstack(readings), batch.progress)

    def _mapped(self, rows: pl.DataFrame) -> pl.DataFrame | None:
        own = placed(rows[TIME], self._node.source.closes)
        counted = np.maximum(own, watermarks_met(rows) + MILLISECOND)
        groups = group_rows(pl.DataFrame([self._grid.span(each)[0] for each in (own, counted)]))
        rows = with_arrays(rows, {_PLACE: np.arange(rows.height)})
        portions = np.split(groups.order, groups.starts[1:]) if rows.height else []
        return stacked(self._pairs.mapped(taken(rows, each), (), ()) for each in portions)
